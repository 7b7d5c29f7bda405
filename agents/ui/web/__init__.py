"""The page of `gaps play --web`, and replays as HTML. Only `server` needs the `web` extra."""
