"""The game as pure JAX functions, in the shape of Pgx's envs: a second copy of the rules.

Everything is written for one game; `jax.vmap` makes a batch. A board is `uint8 (4 * ranks,)`, with
cards numbered as in the `cards` observation. It is flat because XLA does not vectorise short rows.
"""

import dataclasses
from collections.abc import Callable
from functools import partial, wraps
from importlib.util import find_spec
from typing import Any, Self, get_args

import numpy as np

from .cards import GAP, RANK_NAMES
from .checks import InputError, check_choice, check_index, check_int, check_real
from .engine import numbering
from .extras import require_extra
from .options import STEP_LIMIT
from .rewards import RewardName
from .rules import Rules, check_rules

require_extra("jax")

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
from jax import Array  # noqa: E402

_SUIT = len(RANK_NAMES)  # a card is suit * _SUIT + height, and a 2 has height 0
_GAP_SUIT = GAP // _SUIT  # by that sum, a gap is the 2 of a fifth suit
_TWOS = np.arange(0, GAP, _SUIT, dtype=np.uint8)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """One game. It holds no key, so a planner cannot read future shuffles from it."""

    cards: Array
    """`uint8 (4 * ranks + 1,)`: the cells, and then the redeals left."""
    observation: Array
    """`uint8 (19, 4, ranks)`: the planes."""
    legal_action_mask: Array
    """`bool (actions,)`: a won or lost game marks the redeal."""
    rewards: Array
    """`float32 (1,)`: for the step that led here."""
    terminated: Array
    """`bool ()`: whether the game is won or lost."""
    truncated: Array
    """`bool ()`: whether it has taken 1,000 steps."""
    current_player: Array
    """`int32 ()`: always 0."""
    _step_count: Array  # int32
    _shuttles: Array  # int32: in this round

    def replace(self, **changes: Any) -> Self:
        """Copy the state, with some fields changed.

        Args:
            **changes: The new value of each field to change, by its name.

        Returns:
            The new state.
        """
        return dataclasses.replace(self, **changes)


if find_spec("flax"):
    from flax import serialization

    serialization.register_serialization_state(
        State,
        lambda state: dict(vars(state)),
        lambda state, fields: state.replace(
            **{name: jnp.asarray(fields[name]) for name in vars(state)}
        ),
    )


class Gaps:
    """`Gaps-v0` with `end_when_hopeless=False`, and with at most 64 shuttles in a round.

    Each method is for one game, and `jax.vmap` makes a batch.

    Args:
        rules: The variant to play. By default the standard game.
        reward: `"locked"`, which is the default, `"potential"` or `"sparse"`.
        gamma: The discount in the reward `potential`, by default 0.99.
    """

    num_players = 1
    """For code that is written for Pgx."""
    id = "gaps"
    """Likewise."""
    version = "v0"
    """It changes with the observations, masks or rewards."""

    def __init__(
        self, rules: Rules | None = None, reward: RewardName = "locked", gamma: float = 0.99
    ) -> None:
        given = Rules() if rules is None else check_rules(rules)
        self.rules = dataclasses.replace(given, end_when_hopeless=False)
        self.num_actions = given.num_actions
        self.observation_shape = (numbering.PLANES, 4, given.ranks)
        self._reward = check_choice("reward", reward, get_args(RewardName))
        self._gamma = check_real("gamma", gamma, 0, 1)

    def init(self, key: Array) -> State:
        """Deal a new game.

        Args:
            key: A JAX random key, which fixes the layout.

        Returns:
            The game's first state.
        """
        return _init(self.rules, key)

    def from_cards(self, cards: Any) -> State:
        """Start a game at a given position.

        Args:
            cards: A `cards` observation, `uint8 (4 * ranks + 1,)`, such as a row of
                `Simulator.deal`. Its values are not checked under `jit` or `vmap`.

        Returns:
            The game's first state.
        """
        _check_cards(self.rules, cards)
        return _from_cards(self.rules, jnp.asarray(cards, jnp.uint8))

    def observe(self, state: State, player_id: Any = None) -> Array:
        """Read a state's observation, as in Pgx.

        Args:
            state: A state of this env.
            player_id: Ignored, since there is one player.

        Returns:
            The planes, as `uint8 (19, 4, ranks)`.
        """
        return state.observation

    def step(self, state: State, action: Any, key: Array | None = None) -> State:
        """Play an action. A finished game stays as it is, and pays 0.

        Args:
            state: The state to play from.
            action: An integer of shape `()`. One that is masked out changes nothing.
            key: A JAX random key for the shuffle of a redeal. Only rules with `redeals=0` can do
                without it.

        Returns:
            The next state, whose `rewards` are for this step.
        """
        _check_integers("an action", action, ())
        if not isinstance(action, Array):  # to read one of JAX's would stall the device
            action = check_index("an action", action, 0, self.rules.redeal_action)
        _check_integers("a state's cards", state.cards, (4 * self.rules.ranks + 1,))
        if key is None and self.rules.redeals:
            raise InputError("a redeal is a matter of chance, so these rules need a key for step")
        return _step(self.rules, self._reward, self._gamma, state, action, key)


def _with_usual_promotion(function: Callable[..., State]) -> Callable[..., State]:
    """The rules mix bytes and booleans freely, whatever the caller's own code may do."""

    @wraps(function)
    def traced(*arguments: Any) -> State:
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            return function(*arguments)

    return traced


@partial(jax.jit, static_argnums=0)
@_with_usual_promotion
def _init(rules: Rules, key: Array) -> State:
    board = _deal(rules.ranks, "random", _TWOS, np.zeros(4, np.uint8), key)
    return _state(rules, board, jnp.uint8(rules.redeals), shuttles=jnp.int32(0))


@partial(jax.jit, static_argnums=0)
@_with_usual_promotion
def _from_cards(rules: Rules, cards: Array) -> State:
    return _state(rules, cards[:-1], cards[-1], shuttles=jnp.int32(0))


@partial(jax.jit, static_argnums=(0, 1, 2))
@_with_usual_promotion
def _step(rules: Rules, reward: str, gamma: float, old: State, action: Array, key: Array) -> State:
    board, redeals_left = old.cards[:-1], old.cards[-1]
    runs, was_finished = _runs(rules, board), old.terminated | old.truncated
    is_legal = old.legal_action_mask.at[action].get(mode="fill", fill_value=False) & (action >= 0)
    is_played = is_legal & ~was_finished & ~_is_over(rules, old, runs)
    is_redeal = is_played & (action == rules.redeal_action)
    is_fill = is_played & ~is_redeal

    filled, card = _fill(rules, board, action)
    after = jnp.where(is_fill, filled, board)
    shuttles = old._shuttles + (is_fill & ((board[:: rules.ranks] == card) & (runs > 0)).any())
    if rules.redeals:
        dealt = _deal(rules.ranks, rules.redeal_gaps, board[:: rules.ranks], runs, key)
        after, shuttles = jnp.where(is_redeal, dealt, after), jnp.where(is_redeal, 0, shuttles)
    new, new_runs = _state(rules, after, redeals_left - is_redeal, shuttles), _runs(rules, after)

    is_over, is_won = _is_over(rules, new, new_runs), new_runs.sum() == rules.num_cards
    before, now = jnp.float32(runs.sum()), jnp.float32(new_runs.sum())
    shaping = {"locked": now - before, "potential": gamma * now * ~is_over - before, "sparse": 0}
    # Dividing last keeps a reward of 0 or 1 exact.
    pay = jnp.float32(is_won * rules.num_cards + shaping[reward]) / rules.num_cards
    steps = old._step_count + ~was_finished
    return new.replace(
        rewards=jnp.where(was_finished, 0, pay)[None],
        terminated=old.terminated | is_over,
        truncated=old.truncated | (steps >= STEP_LIMIT),
        _step_count=steps,
    )


def _state(rules: Rules, board: Array, redeals_left: Array, shuttles: Array) -> State:
    suits, heights = board // _SUIT, board % _SUIT
    runs = _runs(rules, board)
    fills = _legal_fills(rules, suits.reshape(4, -1), heights.reshape(4, -1), runs, shuttles)
    may_redeal = ~fills.any() | (rules.redeal_anytime & (redeals_left > 0))
    return State(
        # Not `board`, which XLA would work out again here, as it would for each of its readers.
        cards=jnp.append(suits * _SUIT + heights, redeals_left),
        observation=_planes(rules.ranks, suits, heights, runs, redeals_left),
        legal_action_mask=jnp.append(fills, may_redeal),
        rewards=jnp.zeros(1, jnp.float32),
        terminated=jnp.bool_(False),
        truncated=jnp.bool_(False),
        current_player=jnp.int32(0),
        _step_count=jnp.int32(0),
        _shuttles=shuttles,
    )


def _runs(rules: Rules, board: Array) -> Array:
    """How many cards are locked in each row: a 2 in the first column, and its suit in order."""
    suits, heights = (board // _SUIT).reshape(4, -1), (board % _SUIT).reshape(4, -1)
    columns = _count(rules.ranks)
    row_suits = _count(4)[:, None] if rules.fixed_suits else suits[:, :1]
    is_in_place = (suits == row_suits) & (suits != _GAP_SUIT) & (heights == columns)
    return jnp.where(is_in_place, rules.ranks - 1, columns).min(1)


def _legal_fills(rules: Rules, suits: Array, heights: Array, runs: Array, shuttles: Array) -> Array:
    """In the order of the actions: for each row its four 2s, and then its other columns."""
    is_gap = suits == _GAP_SUIT
    is_locked = ((suits[:, :1] == _count(4)) & (runs[:, None] > 0)).any(0)
    may_shuttle = rules.twos_move & (shuttles < numbering.SHUTTLE_LIMIT)
    takes_two = is_gap[:, :1] & (~is_locked | may_shuttle)
    if rules.fixed_suits:
        takes_two &= np.eye(4, dtype=bool)
    highest_mover = rules.ranks - (2 if rules.kings_move else 3)
    takes_next = is_gap[:, 1:] & (~is_gap & (heights < highest_mover))[:, :-1]
    return jnp.concatenate([takes_two, takes_next], 1).ravel()


def _is_over(rules: Rules, state: State, runs: Array) -> Array:
    is_lost = state.legal_action_mask[-1] & (state.cards[-1] == 0)
    return is_lost | (runs.sum() == rules.num_cards)


def _fill(rules: Rules, board: Array, action: Array) -> tuple[Array, Array]:
    """The board after a fill, and the card that moved."""
    meanings = [numbering.read_fill(rules.ranks, each) for each in range(rules.redeal_action)]
    row, column, suit = jnp.array(meanings, jnp.uint8)[action]
    target = row * rules.ranks + column
    card = jnp.where(column == 0, suit * _SUIT, board[target - 1] + 1)
    is_target = _count(len(board)) == target
    return jnp.where(is_target, card, jnp.where(board == card, GAP, board)), card


def _deal(ranks: int, gaps: str, firsts: Any, runs: Any, key: Array) -> Array:
    """Keep the runs, which start with the cards `firsts`, and deal all other cards anew."""
    columns = _columns(ranks)
    room = ranks if gaps == "random" else ranks - 1  # a random gap is an Ace, dealt as any card
    # Number the cells to be dealt, row by row, and let each draw a place in the sorted pile.
    row_ends = jnp.cumsum(room - runs, dtype=jnp.uint8)
    places = row_ends.repeat(ranks) - room + columns - (gaps == "after_run")
    places = _shuffle(places, row_ends[-1], 4 * room, key)
    # That pile holds what is left of each suit, from the lowest card up, and any Ace last.
    locked = ((firsts[:, None] == _TWOS) * runs[:, None]).sum(0, dtype=jnp.uint8)
    suit_ends = jnp.cumsum(room - locked, dtype=jnp.uint8)
    cards = jnp.full_like(places, GAP)
    for suit in reversed(range(4)):
        height = places + room - suit_ends[suit]
        card = jnp.where(height == ranks - 1, GAP, _TWOS[suit] + height)
        cards = jnp.where(places < suit_ends[suit], card, cards)
    if gaps != "random":
        gap_columns = runs.repeat(ranks) if gaps == "after_run" else ranks - 1
        cards = jnp.where(columns == gap_columns, GAP, cards)
    return jnp.where(columns < runs.repeat(ranks), firsts.repeat(ranks) + columns, cards)


def _shuffle(places: Array, count: Array, most: int, key: Array) -> Array:
    """Where Fisher and Yates's shuffle of `count` things, `most` at most, takes these places.

    Under `vmap` every step pays for its shuffles, and a sort would cost more than all the rest.
    """
    turns = _count(most)
    # Random bits are dear too. A word is a fraction, and what one draw leaves of it makes another.
    # 26 of its bits make a draw, so each outcome's chance is right to a part in a million.
    words = jax.random.bits(key, (most // 2,), jnp.uint32)
    fractions = jnp.append(words, words * (turns[: most // 2] + 1))
    drawn = jnp.uint8((fractions >> 6) * (turns + 1) >> 26)

    def swap(places: Array, pair: tuple[Array, Array]) -> tuple[Array, None]:
        one, other = pair
        return jnp.where(places == one, other, jnp.where(places == other, one, places)), None

    places = places + 0 * drawn[0]  # under `shard_map`, a carry must vary as the key does
    return jax.lax.scan(swap, places, (turns, jnp.where(turns < count, drawn, turns)), unroll=4)[0]


def _planes(ranks: int, suits: Array, heights: Array, runs: Array, redeals_left: Array) -> Array:
    """A loop over flat planes. One formula would be fused into its reader, and go byte by byte."""
    is_locked = _columns(ranks) < runs.repeat(ranks)

    def plane(number: Array) -> Array:
        of_ranks = (number == heights) & (suits != _GAP_SUIT)
        of_suits_and_gaps = number == suits + numbering.FIRST_SUIT_PLANE
        marks = of_ranks | of_suits_and_gaps | (number == numbering.LOCKED_PLANE) & is_locked
        return jnp.where(number == numbering.REDEALS_PLANE, redeals_left, marks)

    return jax.lax.map(plane, _count(numbering.PLANES)).reshape(numbering.PLANES, 4, -1)


def _columns(ranks: int) -> np.ndarray:
    return np.tile(_count(ranks), 4)


def _count(stop: int) -> np.ndarray:
    return np.arange(stop, dtype=np.uint8)


def _check_integers(name: str, given: Any, shape: tuple[int, ...]) -> None:
    array = given if isinstance(given, Array) else np.asarray(given)
    if array.shape != shape or not jnp.issubdtype(array.dtype, jnp.integer):
        raise InputError(
            f"{name} must be integers of shape {shape}, not {array.dtype} of shape {array.shape}; "
            "this env plays one game, and jax.vmap makes a batch"
        )


def _check_cards(rules: Rules, cards: Any) -> None:
    _check_integers("cards", cards, (4 * rules.ranks + 1,))
    if isinstance(cards, jax.core.Tracer):  # under jit or vmap there are no values to check
        return
    *cells, redeals_left = np.asarray(cards).tolist()
    deck = [card for card in range(GAP) if card % _SUIT < rules.ranks - 1] + 4 * [GAP]
    if sorted(cells) != deck:
        raise InputError(f"cards must hold each card of {rules.ranks} ranks once, and four gaps")
    check_int("the redeals left, which cards end with,", redeals_left, 0, rules.redeals)
