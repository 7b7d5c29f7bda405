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
    """A trained network as an agent, which `load` returns for weights with no beam.

    It plays the most likely action, or draws one if it was loaded with `sample=True`.
    """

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
        """Build the network for some rules, once, and give it the stored weights.

        Args:
            rules: The rules to play under.

        Returns:
            The network, in evaluation mode.

        Raises:
            InputError: If the weights do not fit these rules.
        """
        if check_rules(rules) not in self._networks:
            with seeded(0):
                network = build_network(self._code, self.settings, rules)
            copy_weights(self._stored, network, rules)
            self._networks[rules] = network.to(self._device).eval()
        return self._networks[rules]

    def guide(self, rules: Rules) -> Guide:
        """Offer the network as the guide of a beam search.

        Args:
            rules: The rules to play under.

        Returns:
            A function from `cards` and masks to logits and values, as `with_beam` describes.
        """
        network = self.prepare(rules)
        is_ours = type(network) in NETWORKS.values() and self._device.type == "cpu"
        if is_ours and not getattr(network, "repeats_in_float32", False):
            # A beam compares thousands of values, so float32's rounding would change its lines.
            network = copy.deepcopy(network).double()
        return module_guide(network, rules)

    def reset_batch(self, seeds: Sequence[int]) -> None:
        """Get ready for a new batch of games.

        Args:
            seeds: A seed for each game, from which its actions are sampled.
        """
        super().reset_batch(seeds)
        self.counters.start_batch(len(seeds))

    def act_batch(self, turns: Turns) -> np.ndarray:
        """Choose an action in each of several games. A forced move does not ask the network.

        Args:
            turns: The positions of the games that wait for an action.

        Returns:
            `int64 (turns,)`, a legal action for each.
        """
        turns = turns.checked(self._batch_size)
        logits = np.where(turns.masks, 0.0, -np.inf)
        asked = np.flatnonzero(turns.masks.sum(1) > 1)
        self.counters.add("evaluations", turns.games[asked])
        logits[asked] += infer(self.prepare(turns.rules), turns.rules, turns.cards[asked])[0]
        if self._sample:
            return pick(_softmax(logits), self.random_fractions(turns))
        return (logits >= logits.max(1, keepdims=True) - _TIE).argmax(1)

    def explain(self, game: Game) -> tuple[dict[int, float], float | None]:
        """Say what the network makes of a position, for hints and replays.

        Args:
            game: An unfinished game.

        Returns:
            The probability of each legal action, and the reward that is still expected. The latter
            is None unless PPO trained the network.
        """
        turns = Turns.of(game)
        chances, values = self.policy_and_value(turns.cards, turns.rules, turns.masks)
        # Only PPO is known to learn the reward. Other learners' values may be log-odds.
        value = values.item() if isinstance(self.settings, PPOSettings) else None
        return {action: float(chances[0, action]) for action in game.legal_actions()}, value

    def policy_and_value(
        self, cards: np.ndarray, rules: Rules | None = None, masks: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ask the network about a batch of boards.

        Args:
            cards: `cards` observations, `uint8 (batch, 4 * ranks + 1)`.
            rules: The rules to play under. By default those of the training.
            masks: `int8 (batch, actions)`. By default those of `Gaps-v0`, which allow loops.

        Returns:
            The probabilities, `float64 (batch, actions)`, and the values, `float64 (batch,)`. A
            finished game has nothing left to earn, so its value is 0.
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
