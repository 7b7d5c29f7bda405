"""One game behind the Gymnasium API."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from .batching.batch import Batch
from .batching.positions import features_of
from .checks import InputError, check_index, check_int
from .engine.episodes import GIVEN_BOARD, LOOK, NEXT_DEAL, step_one
from .engine.rounds import copy_games
from .game import Game
from .options import EnvOptions
from .specs import PortableSpec, first_seed
from .viewer import METADATA, Viewer

Outcome = tuple[np.ndarray, float, bool, bool, dict[str, Any]]
_ONLY_GAME = np.zeros(1, np.int64)
_BYTE, _SIGNED_BYTE = np.dtype(np.uint8), np.dtype(np.int8)


class GapsEnv(PortableSpec, gymnasium.Env[np.ndarray, Any]):
    """Gaps solitaire as a Gymnasium env. Unlike `gym.make`, it puts no limit on steps.

    Args:
        render_mode: `"ansi"`, `"rgb_array"` or `"human"`. By default nothing is drawn.
        **keywords: Any field of `Rules`, such as `ranks=7`, or of `EnvOptions`, such as
            `observation="cards"` or `reward="sparse"`. The defaults are those of `Gaps-v1`.
    """

    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **keywords: Any) -> None:
        options = EnvOptions.from_keywords({"stop_loops": True} | keywords)
        self.rules = options.rules
        self.render_mode = render_mode
        self._viewer = Viewer(render_mode)
        self.metadata = dict(self.metadata)
        self._batch = Batch(1, options, step_limit=None)  # `gym.make` adds the TimeLimit
        self.observation_space = self._batch.observation_space
        self.action_space = gymnasium.spaces.Discrete(self._batch.num_actions)
        self._num_actions = self.rules.num_actions
        self._shape = (4 * self.rules.ranks + 1,) if self._batch.has_slots else self._batch.shape
        self._raises = options.illegal == "raise"
        self._skips = options.skip_forced
        self._game: Game | None = None
        self._deal = GIVEN_BOARD

    @property
    def game(self) -> Game:
        """The game in progress. Plan on its `copy()`, which knows no future shuffle."""
        if self._game is None:
            raise ResetNeeded("reset the env before anything else")
        return self._game

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start a game.

        Args:
            seed: Starts the stream of deals afresh. By default the stream goes on.
            options: `{"deal": number}` starts that deal. `{"board": text}` starts a written
                board, and may come with `"redeals_left"`. By default the stream gives the game.

        Returns:
            The observation and `info`. `planes` is `uint8 (19, 4, ranks)`, `cards` is
            `uint8 (4 * ranks + 1,)`, and `features` is `float32 (783,)`. `info` has `action_mask`,
            which is `int8 (actions,)`, `locked`, `redeals_left`, `is_success`, `illegal_action`
            and `deal`.
        """
        batch = self._batch
        if seed is not None:
            seed = check_int("seed", seed, 0)
        as_it_ended = copy_games(batch.games), batch.trails.copy()
        stream = first_seed(self) if seed is None and not batch.started else seed
        if options or len(batch.starts):
            batch.reset(_ONLY_GAME, [stream], options, seed)
            observation, *_, info = self._advance(LOOK)[0]
        else:
            if stream is not None:
                batch.seed(_ONLY_GAME, [stream], seed)
            observation, *_, info = self._advance(NEXT_DEAL)[0]
            batch.started = True
        if self._game is not None:  # whoever holds the last episode's Game keeps it
            self._game._state, self._game._trail = as_it_ended
        super().reset(seed=seed)
        self._deal = info["deal"] = batch.episodes["deal"].item()
        self._game = Game(
            self.rules, batch.games, None if self._deal < 0 else self._deal, batch.trails
        )
        if self.render_mode == "human":
            self.render()
        return observation, info

    def step(self, action: Any) -> Outcome:
        """Play an action.

        Args:
            action: An integer of the action space. One that is masked out changes nothing and
                sets `info["illegal_action"]`, unless the env was made with `illegal="raise"`.

        Returns:
            The observation, the reward, `terminated`, `truncated` and `info`. The observation and
            `info` are as in `reset`. Only the `TimeLimit` of `gym.make` truncates.
        """
        game, batch = self._game or self.game, self._batch
        if type(action) is not int or not 0 <= action < batch.num_actions:
            action = check_index("an action", action, 0, batch.num_actions - 1)
        if batch.has_slots:
            action = game.slot_actions[action]
        elif self._raises and not game.over and action not in game.legal_actions():
            raise InputError(game.why_illegal(action))
        before = game.copy(exact=True) if self._skips else None
        paid = batch.pay(np.array([action], np.uint8)) if batch.has_reward_function else None
        outcome, played = self._advance(action)
        if played:
            game._actions += (action,) if before is None else _with_forced_moves(before, action)
        if paid is not None:
            observation, _, terminated, truncated, info = outcome
            reward = paid.item() - self.options.illegal_penalty * info["illegal_action"]
            outcome = observation, reward, terminated, truncated, info
        if self.render_mode == "human":
            self.render()
        return outcome

    def _advance(self, action: int) -> tuple[Outcome, bool]:
        """Also return whether a move was played."""
        batch = self._batch
        observation, mask = np.empty(self._shape, _BYTE), np.empty(self._num_actions, _SIGNED_BYTE)
        reward, played, terminated, illegal, won, locked, redeals_left = step_one(
            batch.games,
            batch.trails,
            batch.episodes,
            batch.settings,
            batch.listed,
            action,
            observation,
            mask,
        )
        if batch.has_slots:
            (observation,), (mask,) = features_of(batch.games)
        info = {
            "action_mask": mask,
            "locked": locked,
            "redeals_left": redeals_left,
            "is_success": won,
            "illegal_action": illegal,
            "deal": self._deal,
        }
        return (observation, reward, terminated, False, info), played

    def action_masks(self) -> np.ndarray:
        """`int8 (actions,)`: `info["action_mask"]`, under the name that sb3-contrib looks for."""
        return self._batch.masks()[0]

    def render(self) -> Any:
        """The board as text for `ansi`, as `uint8 (height, width, 3)` for `rgb_array`, or None."""
        return self._viewer.render(self.game, self.metadata["render_fps"])

    def close(self) -> None:
        """Close the window, if there is one."""
        self._viewer.close()


def _with_forced_moves(game: Game, action: int) -> list[int]:
    """The actions that `skip_forced` makes of one."""
    played = len(game.history)
    game.play(action)
    while len(legal := game.legal_actions()) == 1:
        game.play(legal[0])
    return list(game.history[played:])
