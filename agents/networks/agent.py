"""A trained network as an agent: one forward pass a move."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from gaps_env import Game, Rules
from gaps_env.checks import InputError, check_bool
from gaps_env.compiled import check_cards, games_from_cards, masks_of
from gaps_env.deals import FIRST_TRAINING_DEAL
from gaps_env.rules import check_rules

from ..core.baselines import pick
from ..core.interface import Guide, SeededAgent, Tally, Turns
from ..settings import Settings
from .building import NETWORKS, NetworkChoice, copy_weights, stored_network_class
from .devices import choose_device, torch_threads
from .guide import module_guide
from .inputs import input_for
from .storage import Stored, load_policy

# Sums round differently in batches of different sizes. With doubles, rounded to this many places,
# that no longer decides between equally good moves.
_LOGIT_DECIMALS = 6
_CLOSE = 1e-3  # logits that are further apart have the same order in float32, which is faster
_CHUNK = 512  # positions in one pass, which bounds the memory


class NetworkAgent(SeededAgent):
    """Plays the most likely action, or with `sample` draws one from the policy.

    Every cycle of boards includes a move to the first column. The agent never makes the same such
    move from the same position twice, so it cannot shuttle 2s for ever.
    """

    def __init__(
        self,
        source: str | Path | Stored = "ppo",
        *,
        sample: bool = False,
        device: str = "cpu",
        network: NetworkChoice | None = None,
    ) -> None:
        self.counters = Tally("evaluations")
        super().__init__()
        self._stored = source if isinstance(source, Stored) else load_policy(source)
        self.settings = self._stored.settings
        self._network_class = stored_network_class(self.settings, network)
        self._sample = check_bool("sample", sample)
        self._device = choose_device(device)
        self._networks: dict[tuple[Rules, torch.dtype], nn.Module] = {}
        self.prepare(self.settings.rules)

    def prepare(self, rules: Rules) -> nn.Module:
        """The network for these rules. It is an error if the weights cannot fit them."""
        return self._network(check_rules(rules), torch.float64)

    def guide(self, rules: Rules) -> Guide:
        """The function that a beam asks."""
        network = self.prepare(rules)
        if not hasattr(network, "values_only"):
            return lambda cards, masks: self._forward(cards, rules)
        if getattr(network, "repeats_in_float32", False) and self._device.type == "cpu":
            network = self._network(rules, torch.float32)
        return module_guide(network, rules)

    def _network(self, rules: Rules, dtype: torch.dtype) -> nn.Module:
        if (rules, dtype) not in self._networks:
            if dtype == torch.float64:
                network = self._build(rules)
            else:
                network = copy.deepcopy(self.prepare(rules)).to(dtype)
            self._networks[rules, dtype] = network
        return self._networks[rules, dtype]

    def _build(self, rules: Rules) -> nn.Module:
        with torch.random.fork_rng([]):  # building must not disturb the caller's randomness
            network = self._network_class(rules, **self.settings.network_options)
        copy_weights(self._stored, network, rules)
        network = network.to(self._device, torch.float64).eval()
        if self._network_class not in NETWORKS.values():
            _try_out(network, rules, self._device)
        return network

    def reset_batch(self, seeds: Sequence[int]) -> None:
        """Start games, and forget which 2s were tried."""
        super().reset_batch(seeds)
        self.counters.start_batch(len(seeds))
        self._twos_tried: dict[tuple[int, bytes], list[int]] = {}

    def act_batch(self, turns: Turns) -> np.ndarray:
        """`int64 (turns,)`: an action for each."""
        turns = turns.checked()
        logits = np.where(turns.masks, 0.0, -np.inf)
        has_choice = turns.masks.sum(1) > 1
        if has_choice.any():
            self.counters.add("evaluations", turns.games[has_choice])
            logits[has_choice] += self._logits(
                turns.cards[has_choice], turns.masks[has_choice], turns.rules
            )
        fractions = self.random_fractions(turns)
        actions = self._choose(logits, fractions)
        moves_a_two = np.isin(actions, turns.rules.first_column_actions) & has_choice
        for turn in np.flatnonzero(moves_a_two):
            tried = self._twos_tried.setdefault(
                (turns.games[turn], turns.cards[turn].tobytes()), []
            )
            if tried:
                if len(tried) < turns.masks[turn].sum():
                    logits[turn, tried] = -np.inf
                actions[turn] = self._choose(logits[turn, None], fractions[turn, None])[0]
            tried.append(actions[turn])
        return actions

    def _logits(self, cards: np.ndarray, masks: np.ndarray, rules: Rules) -> np.ndarray:
        """Logits that lead to the same choices as those in doubles."""
        if self._sample:
            return self._forward(cards, rules)[0]
        logits = self._forward(cards, rules, torch.float32)[0]
        legal = np.sort(np.where(masks, logits, np.nan))
        is_close = (np.diff(legal) <= _CLOSE * (1 + abs(legal[:, 1:]))).any(1)
        if is_close.any():
            logits[is_close] = self._forward(cards[is_close], rules)[0]
        return logits

    def _choose(self, logits: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        return pick(_softmax(logits), fractions) if self._sample else logits.argmax(1)

    def explain(self, game: Game) -> tuple[dict[int, float], float | None]:
        """The probability of each legal action, and the reward still expected, if it knows that."""
        turns = Turns.of(game)
        chances, values = self.policy_and_value(turns.cards, turns.rules, turns.masks)
        value = None if self.settings.algorithm == "expert" else values.item()  # it learns log-odds
        return {action: float(chances[0, action]) for action in game.legal_actions()}, value

    def avoided_actions(self, game: Game) -> list[int]:
        """What the guard against loops would rule out, if `act` were given this position now."""
        tried, legal = self._twos_tried.get((0, game.cards.tobytes()), []), game.legal_actions()
        return [action for action in legal if action in tried] if len(tried) < len(legal) else []

    def policy_and_value(
        self, cards: np.ndarray, rules: Rules | None = None, masks: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities, `float64 (batch, actions)`, and values, `float64 (batch,)`, for `cards`.

        By default the rules are those of the training, and the masks are `Gaps-v0`'s.
        A finished game has nothing left to earn, so its value is 0.
        """
        rules = self.settings.rules if rules is None else rules
        cards = check_cards(cards, rules)
        games = games_from_cards(cards, rules)
        masks = masks_of(games, rules) if masks is None else np.asarray(masks)
        if masks.shape != (len(cards), rules.num_actions) or not masks.any(1).all():
            raise InputError(
                f"masks must have the shape {len(cards), rules.num_actions}, and no empty row"
            )
        logits, values = self._forward(cards, rules)
        return _softmax(np.where(masks, logits, -np.inf)), np.where(games["moves"] != 0, values, 0)

    @torch.inference_mode()
    def _forward(
        self, cards: np.ndarray, rules: Rules, dtype: torch.dtype = torch.float64
    ) -> tuple[np.ndarray, np.ndarray]:
        network = self._network(rules, dtype)
        logits, values = np.empty((len(cards), rules.num_actions)), np.empty(len(cards))
        with torch_threads(1):
            for start in range(0, len(cards), _CHUNK):
                chunk = slice(start, start + _CHUNK)
                outputs = network(
                    input_for(network, torch.from_numpy(cards[chunk]), rules).to(self._device)
                )
                logits[chunk] = outputs[0].cpu().numpy()
                values[chunk] = outputs[1].cpu().numpy().ravel()
        return logits.round(_LOGIT_DECIMALS), values


def agent_of(network: nn.Module, settings: Settings, device: str = "cpu") -> NetworkAgent:
    """One with a copy of a network's present weights."""
    weights = network.state_dict(prefix="network.")
    return NetworkAgent(Stored(settings, {}, weights), device=device, network=type(network))


@torch.inference_mode()
def _try_out(network: nn.Module, rules: Rules, device: torch.device) -> None:
    """Name the usual mistakes in a user's network, before they show up far from their cause."""
    cards = Game.deal(FIRST_TRAINING_DEAL, rules).cards
    name = type(network).__name__
    try:
        with torch_threads(1):
            outputs = network(
                input_for(network, torch.from_numpy(np.stack([cards, cards])), rules).to(device)
            )
    except RuntimeError as error:
        if "Double" not in str(error) and "double" not in str(error):
            raise
        raise InputError(
            f"agents run {name} in float64; convert its inputs with .to(weight), not .float()"
        ) from None
    is_pair = isinstance(outputs, tuple | list) and len(outputs) == 2
    if not is_pair or outputs[0].shape != (2, rules.num_actions) or outputs[1].numel() != 2:
        raise InputError(
            f"{name} must return logits of shape (batch, {rules.num_actions}) and values of shape "
            "(batch,)"
        )


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)
