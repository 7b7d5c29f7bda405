"""TD(lambda) on afterstates, the boards after each move, as a `Learner` of your own.

    gaps train --out runs/td --algorithm examples/td_afterstates.py:TD
    gaps evaluate runs/td

It learns one thing from the planes: how well a game will end from a board. To play, it makes each
legal move, and picks the best board that results. docs/results.md has its win rate.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

import gaps_agents
from gaps_env import Simulator

LOCKED_PLANE = 17
SCALE = 4  # log-odds for a unit of value
CONSOLATION = 0.03  # times the share of locked cards, it is the outcome of a lost game


class TD(gaps_agents.Learner):
    class Settings(gaps_agents.Learner.Settings):
        network = "graph"
        layers = 4
        envs = 256
        learning_rate = 0.008
        rollout_steps: int = 16
        """Moves in each game between updates."""
        batch_size: int = 256
        """Moves in a minibatch."""
        td_lambda: float = 0.7
        """How much a target leans on the moves that followed, against the best next board."""
        residual_weight: float = 32
        """Weight of the difference between a board and its best next board, which should be 0."""
        early_weight: float = 4
        """Weight of the boards with a redeal left, whose values differ little."""

    max_grad_norm = 1.0

    def update(self) -> int:
        """Play a rollout, and fit the boards before and after its moves to their lambda-returns."""
        moves = self.play()
        steps = self.settings.envs * self.settings.rollout_steps
        minibatches = max(1, steps // 2 // self.settings.batch_size)
        for chosen in np.array_split(self.rng.permutation(len(moves[0])), minibatches):
            self.step(self.loss(*(column[chosen] for column in moves)))
        return self.envs.num_envs * self.settings.rollout_steps

    def loss(self, boards: np.ndarray, returns: np.ndarray, is_fill: np.ndarray) -> Tensor:
        """`boards` and `returns` have two entries for each move: before it, and after."""
        log_odds = self.log_odds(np.concatenate(boards)).view(-1, 2).cpu()
        weights = torch.tensor(np.where(boards[..., -1] > 0, self.settings.early_weight, 1))
        value_loss = binary_cross_entropy_with_logits(log_odds, torch.tensor(returns), weights)
        residuals = log_odds.sigmoid().diff()[:, 0] * torch.tensor(is_fill)  # a redeal is chance
        self.log("train/value_loss", value_loss)
        return value_loss + self.settings.residual_weight * residuals.square().mean()

    @torch.no_grad()
    def play(self) -> list[np.ndarray]:
        """The arguments of `loss`, for every second move, so that each board comes once."""
        steps = []
        for _ in range(self.settings.rollout_steps):
            cards = self.envs.cards()
            actions, best = self.choose(cards, self.envs.action_masks())
            after, _, terminated, truncated, info = self.envs.step(actions)
            outcomes = np.full(len(cards), np.nan, np.float32)
            if len(ended := np.flatnonzero(terminated | truncated)):
                after[ended] = np.stack(info["final_obs"][ended])
                won = info["final_info"]["is_success"][ended]
                outcomes[ended] = np.where(won, 1, CONSOLATION * self.locked(after[ended]))
            steps.append((cards, after, best, outcomes))

        moves = []
        returns = self.log_odds(self.envs.cards()).sigmoid().cpu().numpy()
        for cards, after, best, outcomes in reversed(steps):
            future = np.where(np.isnan(outcomes), returns, outcomes)
            is_fill = best > 0
            returns = np.where(is_fill, best + self.settings.td_lambda * (future - best), future)
            moves.append((np.stack([cards, after], 1), np.stack([returns, future], 1), is_fill))
        return [np.concatenate(column) for column in zip(*moves[::2], strict=True)]

    def choose(self, cards: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best fill of each game and its chance to win, or else the redeal and 0."""
        rules = self.settings.rules
        children = Simulator(rules).expand(cards)
        log_odds = self.log_odds(children.cards, children.locked / rules.num_cards)
        chances = np.zeros(masks.shape, np.float32)
        chances[children.parents, children.actions] = log_odds.sigmoid().cpu().numpy()
        chances *= masks
        best = chances.max(1)
        return np.where(best > 0, chances.argmax(1), rules.redeal_action), best

    def log_odds(self, cards: np.ndarray, locked: np.ndarray | None = None) -> Tensor:
        """A network's value is the reward to come, so a board is worth that and what is locked."""
        values = self.values(cards)
        locked = self.locked(cards) if locked is None else locked
        return SCALE * (values + torch.tensor(locked).to(values) - 0.5)

    def locked(self, cards: np.ndarray) -> np.ndarray:
        """The share of the cards that are locked."""
        rules = self.settings.rules
        return Simulator(rules).observe(cards)[:, LOCKED_PLANE].sum((1, 2)) / rules.num_cards

    @staticmethod
    def max_processes(settings: Any) -> int:
        return min(settings.envs, settings.batch_size) // 64
