"""The windows of `gaps play` and `gaps replay`."""

import gaps_env.rendering  # noqa: F401  It names a missing extra, and keeps pygame quiet.
