"""A trained network as an agent: one forward pass a move."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from gaps_env import Game, Rules
from gaps_env.checks import InputError, check_bool
from gaps_env.deals import FIRST_TRAINING_DEAL

from ..baselines import pick
from ..interface import SeededAgent, Turns
from .building import NETWORKS, NetworkChoice, copy_weights, stored_network_class
from .devices import choose_device, torch_threads
from .storage import Stored, load_policy

# Sums round differently in batches of different sizes. With doubles, rounded to this many places,
# that no longer decides between equally good moves.
_LOGIT_DECIMALS = 6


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
        super().__init__()
        self._stored = source if isinstance(source, Stored) else load_policy(source)
        self.settings = self._stored.settings
        self._network_class = stored_network_class(self.settings, network)
        self._sample = check_bool("sample", sample)
        self._device = choose_device(device)
        self._networks: dict[Rules, nn.Module] = {}
        self.prepare(self.settings.rules)

    def prepare(self, rules: Rules) -> nn.Module:
        """The network for these rules. It is an error if the weights cannot fit them."""
        if rules not in self._networks:
            with torch.random.fork_rng([]):  # building must not disturb the caller's randomness
                network = self._network_class(rules, **self.settings.network_options)
            copy_weights(self._stored, network, rules)
            network = network.to(self._device, torch.float64).eval()
            if self._network_class not in NETWORKS.values():
                _try_out(network, rules, self._device)
            self._networks[rules] = network
        return self._networks[rules]

    def reset_batch(self, seeds: Sequence[int]) -> None:
        super().reset_batch(seeds)
        self._twos_tried: dict[tuple[int, bytes], list[int]] = {}

    def act_batch(self, turns: Turns) -> np.ndarray:
        logits = np.where(turns.masks, 0.0, -np.inf)
        has_choice = turns.masks.sum(1) > 1
        if has_choice.any():
            logits[has_choice] += self._forward(turns.cards[has_choice], turns.rules)[0]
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

    def _choose(self, logits: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        return pick(_softmax(logits), fractions) if self._sample else logits.argmax(1)

    def explain(self, game: Game) -> tuple[dict[int, float], float]:
        """The probability of each legal action, and the value: the reward still expected."""
        turns = Turns.of(game)
        logits, values = self._forward(turns.cards, turns.rules)
        chances = _softmax(np.where(turns.masks, logits, -np.inf))[0]
        return {action: float(chances[action]) for action in game.legal_actions()}, values.item()

    @torch.inference_mode()
    def _forward(self, cards: np.ndarray, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
        with torch_threads(1):
            logits, values = self.prepare(rules)(torch.from_numpy(cards).to(self._device))
        return logits.cpu().numpy().round(_LOGIT_DECIMALS), values.cpu().numpy()


@torch.inference_mode()
def _try_out(network: nn.Module, rules: Rules, device: torch.device) -> None:
    """Name the usual mistakes in a user's network, before they show up far from their cause."""
    cards = Game.deal(FIRST_TRAINING_DEAL, rules).cards
    name = type(network).__name__
    try:
        with torch_threads(1):
            outputs = network(torch.from_numpy(np.stack([cards, cards])).to(device))
    except RuntimeError as error:
        if "Double" not in str(error):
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
