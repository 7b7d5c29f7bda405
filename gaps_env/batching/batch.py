"""Many games in arrays: the checked layer under every env and the evaluator."""

import secrets
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from ..cards import GAP
from ..checks import InputError, check_int
from ..deals import first_entry, stream_seed
from ..engine import episodes as engine
from ..engine.episodes import NEXT_DEAL, Outputs
from ..engine.loops import blank_trails
from ..engine.numbering import MAX_REDEALS, PLANES, REDEALS_PLANE, SHUTTLE_LIMIT
from ..engine.rounds import PLAYING, blank_games, copy_games
from ..features import slots
from ..game import Game
from ..options import STEP_LIMIT, EnvOptions
from ..rewards import Step, engine_reward, rewards_of
from .positions import games_from_cards, masks_of, slot_masks_of
from .recycling import Recycler
from .starts import check_starts, read_reset_options
from .threads import CALLERS_SHARE, run_on_threads

MAX_ENVS = 2**20
MAX_THREADS = 256
_NO_LIMIT = 2**63 - 1
_SAVED_FIELDS = ("seed", "draws", "cursor", "deal", "steps", "ended")
# Of the fields of `Outputs` that follow the observations.
_DTYPES = [*map(np.dtype, [np.int8, np.float64, *[np.bool_] * 4, *[np.int64] * 3])]
_BOOL, _UINT8, _INT64 = map(np.dtype, (np.bool_, np.uint8, np.int64))
_FEATURE_BOUND = 1000  # far above what the longest chain could give


class _Lock:
    """A lock that survives copying and pickling."""

    def __init__(self) -> None:
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Lock, ()


class Batch:
    """`size` games under one set of options. Every array that it returns is new.

    Threads take turns at it. With `count_forced`, moves that `skip_forced` plays count as steps.
    """

    def __init__(
        self,
        size: int,
        options: EnvOptions,
        *,
        step_limit: int | None = STEP_LIMIT,
        autoreset: bool = False,
        count_forced: bool = True,
        threads: int = 1,
    ) -> None:
        self.size = check_int("num_envs", size, 1, MAX_ENVS)
        self.options = options
        self.observation_space = observation_space(options)
        self.shape = self.observation_space.shape
        self.has_slots = options.observation == "features"
        self.has_reward_function = callable(options.reward)
        self.num_actions = slots.SLOTS if self.has_slots else options.rules.num_actions
        self.games = blank_games(options.rules, self.size, options.stop_loops)
        self.trails = blank_trails(self.size if options.stop_loops else 0)
        self.episodes = np.zeros(self.size, engine.EPISODE)
        self.episodes["seed"] = np.frombuffer(secrets.token_bytes(8 * self.size), np.uint64)
        self.episodes["cursor"] = np.arange(self.size)
        self.started = False
        self._observations = Recycler(self.size, self.observation_space.low.nbytes)
        self._shapes = [(self.size, self.num_actions)] + [self.size] * (len(_DTYPES) - 1)
        self._turn = _Lock()
        threads = check_int("threads", threads, 1, MAX_THREADS)
        self._helpers = min(threads - 1, (self.size - 1) // CALLERS_SHARE)

        self.settings = settings = np.zeros(1, engine.SETTINGS)
        settings["gamma"] = options.gamma
        settings["illegal_penalty"] = options.illegal_penalty
        settings["reward"] = engine_reward(options.reward)
        settings["as_planes"] = options.observation == "planes"
        settings["autoreset"] = autoreset
        settings["skip_forced"], settings["count_forced"] = options.skip_forced, count_forced
        settings["shuffle_deals"] = options.shuffle_deals or options.draws_winnable
        if step_limit is None or step_limit == -1:  # as in `gym.make`
            step_limit = _NO_LIMIT
        settings["step_limit"] = check_int("max_episode_steps", step_limit, 1, _NO_LIMIT)
        deals = options.numbers or []
        settings["deal_count"] = len(deals)
        if isinstance(deals, range):
            settings["first_deal"], settings["deal_step"] = deals.start, deals.step
        self.listed = np.array([] if isinstance(deals, range) else deals, np.int64)
        self.starts = check_starts(options.starts, options.rules)

    def reset(
        self,
        chosen: np.ndarray,
        seeds: Sequence[int | None] | None = None,
        options: Mapping[str, Any] | None = None,
        users_seed: int | None = None,
    ) -> None:
        """Start new games at the `chosen` indices. `seeds` has an entry for every game."""
        if len(chosen) < self.size:
            self.require_started()
        deals, positions = read_reset_options(options or {}, self.size, self.options.rules)
        with self._turn.lock:
            if seeds is not None:
                self.seed(chosen, seeds, users_seed)
            deals = np.full(len(chosen), NEXT_DEAL) if deals is None else deals[chosen]
            positions = positions[chosen] if len(positions) else positions
            sources = self.listed, self.starts
            engine.reset_many(
                self.games, self.episodes, self.settings, sources, chosen, deals, positions
            )
            self.started = True

    def seed(self, chosen: np.ndarray, seeds: Sequence[int | None], users_seed: int | None) -> None:
        """Start the chosen games' streams afresh. `users_seed` says where in an ordered set."""
        seeded = [index for index in chosen.tolist() if seeds[index] is not None]
        words = [stream_seed(seeds[index]) for index in seeded]
        self.episodes["seed"][seeded] = np.array(words, np.uint64)
        self.episodes["draws"][seeded] = 0
        count = self.settings["deal_count"].item()
        start = first_entry(users_seed, count) if users_seed and count else 0
        self.episodes["cursor"][seeded] = start + np.array(seeded, np.int64)

    def step(self, actions: Any) -> Outputs:
        """Check all the actions, then step all the games."""
        self.require_started()
        with self._turn.lock:
            actions = self._check_actions(actions)
            arrays = self._new_arrays()
            paid = self.pay(actions) if self.has_reward_function else None
            state = (
                self.games,
                self.trails,
                self.episodes,
                self.settings,
                (self.listed, self.starts),
            )
            arguments = *state, actions, self._for_engine(arrays)
            run_on_threads(engine.step_many, arguments, self._helpers)
            out = Outputs._make(arrays)
            if self.has_slots:
                self._write_features(np.arange(self.size), out)
            if paid is not None:
                out.rewards[:] = paid - self.options.illegal_penalty * out.illegal
        return out

    def pay(self, actions: np.ndarray) -> np.ndarray:
        """What the user's function pays each game for all the moves of its next step."""
        rules = self.options.rules
        # Forced moves seldom need a second try, and other steps make one move at most.
        rows = 4 * self.size if self.options.skip_forced else self.size
        while True:
            # With one env, unpacking or slicing these arrays would cost more than the move.
            shape = rows, 4 * rules.ranks + 1
            owners = np.empty(rows, _INT64)
            columns: Sequence[np.ndarray] = (
                np.empty(shape, _UINT8),
                np.empty(rows, _INT64),
                np.empty(shape, _UINT8),
                np.empty(rows, _BOOL),
                np.empty(rows, _BOOL),
                np.empty(rows),
            )
            count = engine.list_moves(
                self.games,
                self.trails.copy(),
                self.episodes,
                self.settings,
                actions,
                (owners, *columns),
            )
            if count <= rows:
                break
            rows = count
        if count < rows:
            columns = [column[:count] for column in columns]
        cards, played, next_cards, terminated, won, rewards = columns
        step = Step(cards, played, next_cards, terminated, won, rules, rewards)
        return np.bincount(owners[:count], rewards_of(self.options.reward, step), self.size)

    def allow_loops(self) -> None:
        """Play without `stop_loops`. Call it before the first game."""
        self.options = replace(self.options, stop_loops=False)
        self.games["stop_loops"] = False
        self.trails = blank_trails(0)

    def cards(self) -> np.ndarray:
        """The boards, as `uint8 (size, 4 * ranks + 1)`."""
        ranks = self.options.rules.ranks
        cells = self.games["board"]["cells"].reshape(self.size, 4, -1)[:, :, :ranks]
        cards = np.empty((self.size, 4 * ranks + 1), np.uint8)
        cards[:, :-1] = cells.reshape(self.size, -1)
        cards[:, -1] = self.games["redeals_left"]
        return cards

    def restart(self, ended: np.ndarray, out: Outputs) -> None:
        """Start the next games at these indices, and describe them in the last step's `out`."""
        self.reset(ended)
        self.report(ended, out)
        out.illegal[ended] = False

    def _for_engine(self, arrays: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        """With slots, the engine's own observation and mask go to waste."""
        if not self.has_slots:
            return arrays
        rules = self.options.rules
        cards = np.empty((self.size, 4 * rules.ranks + 1), np.uint8)
        return (cards, np.empty((self.size, rules.num_actions), np.int8), *arrays[2:])

    def _write_features(self, chosen: np.ndarray, out: Outputs) -> None:
        arguments = self.games, chosen, out.observations, out.masks
        run_on_threads(slots.write_features, arguments, self._helpers)

    def _check_actions(self, given: Any) -> np.ndarray:
        actions = np.asarray(given)
        if actions.shape != (self.size,) or actions.dtype.kind not in "iu":
            raise InputError(
                f"actions must be integers of shape ({self.size},), "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        # Any other dtype or layout would have the kernel compiled again.
        is_plain = actions.dtype == _INT64 and actions.flags.carray
        plain = actions if is_plain else np.array(actions, np.int64)
        checked = np.empty(self.size, np.uint8)
        if not engine.copy_actions(plain, checked, self.num_actions):
            env = int(np.argmax((plain < 0) | (plain >= self.num_actions)))
            check_int(f"the action of env {env}", int(actions[env]), 0, self.num_actions - 1)
        if self.has_slots:
            slots.read_slots(self.games, checked[:, None], checked[:, None])
        elif self.options.illegal == "raise":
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
        with self._turn.lock:
            plain = Outputs(*self._for_engine(out))
            engine.report_many(self.games, self.episodes, self.settings, chosen, plain)
            if self.has_slots:
                self._write_features(chosen, out)
        return out

    def masks(self) -> np.ndarray:
        """As in `report`, but without the work of the observations."""
        self.require_started()
        with self._turn.lock:
            return (
                slot_masks_of(self.games)
                if self.has_slots
                else masks_of(self.games, self.options.rules)
            )

    def _new_arrays(self) -> tuple[np.ndarray, ...]:
        """Unfilled arrays for the fields of `Outputs`."""
        observations = self._observations.new()
        return (
            observations.view(np.float32) if self.has_slots else observations,
            *map(np.empty, self._shapes, _DTYPES),
        )

    def observations(self, out: Outputs) -> np.ndarray:
        """The flat observations of `out`, with the shape of the space after their first axis."""
        return out.observations.reshape(self.size, *self.shape)

    @property
    def over(self) -> np.ndarray:
        """`bool (size,)`: which games are won or lost."""
        return self.games["status"] != PLAYING

    def snapshot(self) -> dict[str, np.ndarray]:
        """The games and their streams of deals, in a form that does not depend on the engine's."""
        arrays = {name: self.episodes[name].astype(np.int64) for name in _SAVED_FIELDS}
        arrays["key"] = self.games["key"].astype(np.int64)
        arrays["cards"] = self.cards()
        if self.options.stop_loops:
            arrays |= {"shuttles": self.games["shuttles"].copy(), "trails": self.trails.copy()}
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Restore what `snapshot` returned."""
        games = blank_games(self.options.rules, self.size, self.options.stop_loops)
        if self.options.stop_loops:
            games["shuttles"] = np.clip(arrays["shuttles"], 0, SHUTTLE_LIMIT)
            self.trails[:] = arrays["trails"]
        games_from_cards(arrays["cards"], self.options.rules, games)
        games["key"] = arrays["key"]
        for name in _SAVED_FIELDS:
            self.episodes[name] = arrays[name]
        self.games, self.started = games, True

    def game(self, index: int) -> Game:
        """A copy of one game as it stands, without its past."""
        self.require_started()
        with self._turn.lock:
            state, trail = (
                copy_games(self.games[index : index + 1]),
                self.trails[index : index + 1].copy(),
            )
        return Game(self.options.rules, state, None, trail)

    def require_started(self) -> None:
        """Raise Gymnasium's `ResetNeeded` before the first reset."""
        if not self.started:
            raise ResetNeeded("reset the whole env before anything else")


def observation_space(options: EnvOptions) -> spaces.Box:
    """The bounds allow for the most redeals, so that only `ranks` changes the space."""
    ranks = options.rules.ranks
    if options.observation == "features":
        return spaces.Box(-_FEATURE_BOUND, _FEATURE_BOUND, (slots.FEATURES,), np.float32)
    if options.observation == "planes":
        high = np.ones((PLANES, 4, ranks), np.uint8)
        high[REDEALS_PLANE] = MAX_REDEALS
    else:
        high = np.array([GAP] * (4 * ranks) + [MAX_REDEALS], np.uint8)
    return spaces.Box(np.zeros_like(high), high, dtype=np.uint8)


def info_of(out: Outputs) -> dict[str, np.ndarray]:
    """The entries of an env's `info`, each with a row for each game."""
    return {
        "action_mask": out.masks,
        "locked": out.locked,
        "redeals_left": out.redeals_left,
        "is_success": out.won,
        "illegal_action": out.illegal,
        "deal": out.deals,
    }


class HasStarts:
    """An env on a `Batch`, whose starts may be changed at any time."""

    _batch: Batch

    @property
    def options(self) -> EnvOptions:
        """The checked keywords that it was made with."""
        return self._batch.options

    @property
    def starts(self) -> np.ndarray | None:
        """`uint8 (boards, 4 * ranks + 1)`, from which new games are drawn; None means deals."""
        return self._batch.starts.copy() if len(self._batch.starts) else None

    @starts.setter
    def starts(self, starts: np.ndarray | None) -> None:
        self._batch.starts = check_starts(starts, self.options.rules)
