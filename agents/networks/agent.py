"""A trained network as an agent: one forward pass a move."""

import copy
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from gaps_env import Game, Rules
from gaps_env.checks import InputError, check_bool
from gaps_env.compiled import check_cards, games_from_cards, masks_of
from gaps_env.rules import check_rules

from ..core.baselines import pick
from ..core.interface import Guide, SeededAgent, Tally, Training, Turns
from ..core.run_folder import changed_files
from ..core.setup import Setup
from ..settings import PPOSettings, Settings
from .building import NETWORKS, NetworkChoice, build_network, copy_weights, stored_network
from .devices import choose_device, seeded
from .inference import infer, module_guide
from .storage import SHIPPED, Stored, load_policy, weights_file

# Rounding varies with the size of a batch, and must not decide between equally good moves.
_TIE = 1e-4


class NetworkAgent(SeededAgent):
    """Plays the most likely action, or with `sample` draws one from the policy."""

    def __init__(
        self,
        source: str | Path | Stored = "ppo",
        *,
        sample: bool = False,
        device: str = "cpu",
        network: NetworkChoice | None = None,
        weights: str = "best",
        network_keywords: dict[str, Any] | None = None,
    ) -> None:
        self.counters = Tally("evaluations")
        super().__init__()
        self._stored = source if isinstance(source, Stored) else load_policy(source, weights)
        self.settings = self._stored.settings
        is_shipped = isinstance(source, str | Path) and SHIPPED in weights_file(source).parents
        self.setup = None if is_shipped else Setup(self.settings.env, self.settings.rules)
        self._code = stored_network(self.settings, network, network_keywords)
        self.training = None if is_shipped else self._training(source)
        self._sample = check_bool("sample", sample)
        self._device = choose_device(device)
        self._networks: dict[Rules, nn.Module] = {}
        self.prepare(self.settings.rules)

    def _training(self, source: str | Path | Stored) -> Training:
        *parents, own = lineage = self._stored.lineage
        held_out = {
            name for run in lineage for name in Settings.from_data(run["settings"]).held_out_sets
        }
        caveats = [f"trained on {' and '.join(sorted(held_out))} deals"] if held_out else []
        if not isinstance(source, Stored):
            folder = weights_file(source).parent
            changed = changed_files(folder, self._code.files())
            caveats += [f"{name} changed since training" for name in changed]
            if caveats:
                warnings.warn(f"{source}: {'; '.join(caveats)}", stacklevel=1)
        beam = None if own["steps"] is None else self.settings.beam
        return Training(
            own["steps"], sum(run["steps"] or 0 for run in parents), tuple(caveats), beam
        )

    def prepare(self, rules: Rules) -> nn.Module:
        """The network for these rules. It is an error if the weights cannot fit them."""
        if check_rules(rules) not in self._networks:
            with seeded(0):
                network = build_network(self._code, self.settings, rules)
            copy_weights(self._stored, network, rules)
            self._networks[rules] = network.to(self._device).eval()
        return self._networks[rules]

    def guide(self, rules: Rules) -> Guide:
        """The function that a beam asks."""
        network = self.prepare(rules)
        is_ours = type(network) in NETWORKS.values() and self._device.type == "cpu"
        if is_ours and not getattr(network, "repeats_in_float32", False):
            # A beam compares thousands of values, so float32's rounding would change its lines.
            network = copy.deepcopy(network).double()
        return module_guide(network, rules)

    def reset_batch(self, seeds: Sequence[int]) -> None:
        """Start games."""
        super().reset_batch(seeds)
        self.counters.start_batch(len(seeds))

    def act_batch(self, turns: Turns) -> np.ndarray:
        """`int64 (turns,)`: an action for each."""
        turns = turns.checked(self._batch_size)
        logits = np.where(turns.masks, 0.0, -np.inf)
        asked = np.flatnonzero(turns.masks.sum(1) > 1)
        self.counters.add("evaluations", turns.games[asked])
        logits[asked] += infer(self.prepare(turns.rules), turns.rules, turns.cards[asked])[0]
        if self._sample:
            return pick(_softmax(logits), self.random_fractions(turns))
        return (logits >= logits.max(1, keepdims=True) - _TIE).argmax(1)

    def explain(self, game: Game) -> tuple[dict[int, float], float | None]:
        """The probability of each legal action, and the reward still expected, if it knows that."""
        turns = Turns.of(game)
        chances, values = self.policy_and_value(turns.cards, turns.rules, turns.masks)
        # Only PPO is known to learn the reward. Other learners' values may be log-odds.
        value = values.item() if isinstance(self.settings, PPOSettings) else None
        return {action: float(chances[0, action]) for action in game.legal_actions()}, value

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
        logits, values = infer(self.prepare(rules), rules, cards)
        return _softmax(np.where(masks, logits, -np.inf)), np.where(games["moves"] != 0, values, 0)


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)
