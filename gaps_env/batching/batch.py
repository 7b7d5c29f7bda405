"""Many games in arrays: the checked layer under every env and the evaluator."""

import math
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from ..cards import GAP
from ..checks import InputError, check_int, check_keys
from ..deals import check_deal, ordered_deals, stream_seed
from ..engine import episodes as engine
from ..engine.episodes import GIVEN_BOARD, NEXT_DEAL, Outputs
from ..engine.observations import PLANES, REDEALS_PLANE
from ..engine.play import PLAYING, blank_games, copy_games
from ..game import Game
from ..options import STEP_LIMIT, EnvOptions, RewardName
from ..rules import MAX_REDEALS
from .positions import games_from_cards
from .recycling import Recycler
from .threads import Crew

MAX_ENVS = 2**20
MAX_THREADS = 256
_NO_LIMIT = 2**63 - 1
_SAVED_FIELDS = ("seed", "draws", "cursor", "deal", "steps", "ended")
_NO_POSITION = np.zeros(0, np.uint8)


class Batch:
    """`size` games under one set of options. Every array that it returns is new."""

    def __init__(
        self,
        size: int,
        options: EnvOptions,
        *,
        step_limit: int | None = STEP_LIMIT,
        autoreset: bool = False,
        skip_forced: bool = False,
        threads: int = 1,
    ) -> None:
        self.size = check_int("num_envs", size, 1, MAX_ENVS)
        self.options = options
        self.observation_space = observation_space(options)
        self.shape = self.observation_space.shape
        self.num_actions = options.rules.num_actions
        self.games = blank_games(options.rules, self.size)
        self.episodes = np.zeros(self.size, engine.EPISODE)
        self.episodes["seed"] = np.frombuffer(secrets.token_bytes(8 * self.size), np.uint64)
        self.episodes["cursor"] = np.arange(self.size)
        self.started = False
        self._observations = Recycler(self.size, math.prod(self.shape))
        self._crew = Crew(check_int("threads", threads, 1, MAX_THREADS), self.size)

        self.settings = settings = np.zeros(1, engine.SETTINGS)
        settings["gamma"] = options.gamma
        settings["illegal_penalty"] = options.illegal_penalty
        settings["reward"] = get_args(RewardName).index(options.reward)
        settings["as_planes"] = options.observation == "planes"
        settings["autoreset"] = autoreset
        settings["skip_forced"] = skip_forced
        if step_limit is None or step_limit == -1:  # as in `gym.make`
            step_limit = _NO_LIMIT
        settings["step_limit"] = check_int("max_episode_steps", step_limit, 1, _NO_LIMIT)
        deals = ordered_deals(options.deals) or []
        settings["deal_count"] = len(deals)
        if isinstance(deals, range):
            settings["first_deal"], settings["deal_step"] = deals.start, deals.step
        self._listed = np.array([] if isinstance(deals, range) else deals, np.int64)

    def reset(
        self,
        chosen: np.ndarray,
        seeds: Sequence[int | None] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """Start new games at the `chosen` indices. `seeds` has an entry for every game."""
        if len(chosen) < self.size:
            self.require_started()
        deals, position = self._read_reset_options(options or {})
        if seeds is not None:
            seeded = [index for index in chosen.tolist() if seeds[index] is not None]
            words = [stream_seed(seeds[index]) for index in seeded]
            self.episodes["seed"][seeded] = np.array(words, np.uint64)
            self.episodes["draws"][seeded] = 0
            self.episodes["cursor"][seeded] = seeded
        deals = np.full(len(chosen), NEXT_DEAL) if deals is None else deals[chosen]
        engine.reset_many(
            self.games, self.episodes, self.settings, self._listed, chosen, deals, position
        )
        self.started = True

    def _read_reset_options(
        self, options: Mapping[str, Any]
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """A deal for every game (None if the stream gives them), and any given position."""
        if not isinstance(options, Mapping):
            raise InputError(f"options must be a dict, not a {type(options).__name__}")
        check_keys("reset option", options, ("deal", "board", "redeals_left"))
        if "board" in options:
            if "deal" in options:
                raise InputError("give the reset option 'deal' or 'board', not both")
            game = Game.from_text(options["board"], self.options.rules, options.get("redeals_left"))
            return np.full(self.size, GIVEN_BOARD), game.cards
        if "redeals_left" in options:
            raise InputError("the reset option 'redeals_left' needs a 'board'")
        if "deal" not in options:
            return None, _NO_POSITION
        deals = options["deal"]
        if isinstance(deals, np.ndarray):
            deals = deals.tolist()
        if not isinstance(deals, list | tuple | range):
            return np.full(self.size, check_deal(deals)), _NO_POSITION
        if len(deals) != self.size:
            raise InputError(f"'deal' lists {len(deals)} deals for {self.size} envs")
        return np.array([check_deal(deal) for deal in deals]), _NO_POSITION

    def step(self, actions: Any) -> Outputs:
        """Check all the actions, then step all the games."""
        self.require_started()
        actions = self._check_actions(actions)
        arrays = self._new_arrays()
        arguments = (self.games, self.episodes, self.settings, self._listed, actions, arrays)
        self._crew.run(engine.step_many, arguments)
        return Outputs(*arrays)

    def _check_actions(self, given: Any) -> np.ndarray:
        actions = np.asarray(given)
        if actions.shape != (self.size,) or actions.dtype.kind not in "iu":
            raise InputError(
                f"actions must be integers of shape ({self.size},), "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        # Any other dtype or layout would have the kernel compiled again.
        is_plain = actions.dtype == np.int64 and actions.flags.carray
        plain = actions if is_plain else np.array(actions, np.int64)
        checked = np.empty(self.size, np.uint8)
        if not engine.copy_actions(plain, checked, self.num_actions):
            env = int(np.argmax((plain < 0) | (plain >= self.num_actions)))
            check_int(f"the action of env {env}", int(actions[env]), 0, self.num_actions - 1)
        if self.options.illegal == "raise":
            env = engine.first_illegal(self.games, self.episodes, self.settings, checked)
            if env >= 0:
                raise InputError(f"env {env}: {self.game(env).why_illegal(int(checked[env]))}")
        return checked

    def report(self, chosen: np.ndarray | None = None, out: Outputs | None = None) -> Outputs:
        """Describe the chosen games (by default all), in `out` or in new arrays."""
        self.require_started()
        if out is None:
            out = Outputs(*self._new_arrays())
            for of_last_step in (out.rewards, out.terminated, out.truncated, out.illegal):
                of_last_step.fill(0)
        chosen = np.arange(self.size) if chosen is None else chosen
        engine.report_many(self.games, self.episodes, self.settings, chosen, out)
        return out

    def _new_arrays(self) -> tuple[np.ndarray, ...]:
        """Unfilled arrays for the fields of `Outputs`."""
        size, empty = self.size, np.empty
        return (
            self._observations.new(),
            empty((size, self.num_actions), np.int8),
            empty(size),
            empty(size, np.bool_),
            empty(size, np.bool_),
            empty(size, np.bool_),
            empty(size, np.bool_),
            empty(size, np.int64),
            empty(size, np.int64),
            empty(size, np.int64),
        )

    def observations(self, out: Outputs) -> np.ndarray:
        return out.observations.reshape(self.size, *self.shape)

    @property
    def over(self) -> np.ndarray:
        return self.games["status"] != PLAYING

    def snapshot(self) -> dict[str, np.ndarray]:
        """The games and their streams of deals, in a form that does not depend on the engine's."""
        cells = self.games["board"]["cells"].reshape(self.size, 4, -1)
        cards = cells[:, :, : self.options.rules.ranks].reshape(self.size, -1)
        arrays = {name: self.episodes[name].astype(np.int64) for name in _SAVED_FIELDS}
        arrays["key"] = self.games["key"].astype(np.int64)
        arrays["cards"] = np.column_stack([cards, self.games["redeals_left"]]).astype(np.uint8)
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        games = games_from_cards(arrays["cards"], self.options.rules)
        if len(games) != self.size:
            raise InputError(f"the snapshot holds {len(games)} games, not {self.size}")
        games["key"] = arrays["key"]
        for name in _SAVED_FIELDS:
            self.episodes[name] = arrays[name]
        self.games, self.started = games, True

    def game(self, index: int) -> Game:
        """A copy of one game as it stands, without its past."""
        self.require_started()
        return Game(self.options.rules, copy_games(self.games[index : index + 1]))

    def require_started(self) -> None:
        if not self.started:
            raise ResetNeeded("reset the whole env before anything else")

    def close(self) -> None:
        self._crew.close()


def observation_space(options: EnvOptions) -> spaces.Box:
    """The bounds allow for the most redeals, so that only `ranks` changes the space."""
    ranks = options.rules.ranks
    if options.observation == "planes":
        high = np.ones((PLANES, 4, ranks), np.uint8)
        high[REDEALS_PLANE] = MAX_REDEALS
    else:
        high = np.array([GAP] * (4 * ranks) + [MAX_REDEALS], np.uint8)
    return spaces.Box(np.zeros_like(high), high, dtype=np.uint8)


def info_of(out: Outputs) -> dict[str, np.ndarray]:
    return {
        "action_mask": out.masks,
        "locked": out.locked,
        "redeals_left": out.redeals_left,
        "is_success": out.won,
        "illegal_action": out.illegal,
        "deal": out.deals,
    }
