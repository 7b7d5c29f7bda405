"""Expert iteration as the learner of a run. Each update plays new games, so it needs no state."""

import random
from collections.abc import Mapping
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from gaps_env.deals import FIRST_TRAINING_DEAL, MAX_DEAL, hash_words
from gaps_env.ids import options_of
from gaps_env.puzzles import one_round

from ...networks.building import check_options
from ...networks.devices import choose_device
from ...networks.inference import module_guide
from ...networks.soap import Soap
from ...networks.storage import Stored
from ...settings import Settings
from .lessons import Lessons, Teacher, joined, take_lessons
from .objective import IMITATION_WEIGHT, LOSSES, RANKING_WEIGHT, losses_of
from .search_teacher import search_teacher
from .self_teacher import BACKUPS, self_teacher

if TYPE_CHECKING:
    from ...training.team import Member, Team

_MAX_GRADIENT = 5.0


class ExpertLearner:
    """A step is one lesson: a few boards that the teacher held at one depth."""

    fewest_rows = 16

    def __init__(self, settings: Settings, network: type[nn.Module]) -> None:
        check_options(network, settings)
        with torch.random.fork_rng([]):
            torch.manual_seed(hash_words("model", settings.seed) >> 32)
            self.network = network(settings.rules, **settings.network_options)
        self.network.to(choose_device(settings.device))
        optimizer = Soap if settings.optimizer == "soap" else torch.optim.Adam
        self.optimizer: Optimizer = optimizer(self.network.parameters(), lr=settings.learning_rate)
        self.settings, self.steps, self.recent_win_rate = settings, 0, 0.0
        self._updates = 0

    def update(self, team: "Team", share_done: float) -> dict[str, float]:
        settings = self.settings
        rate = self.optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - share_done)
        deals = self._draw_deals()
        jobs = [(self._updates, deals[own]) for own in team.shares(len(deals))]
        lessons, wins, *losses = np.sum(team.run(_learn, jobs), 0)
        # Games that teach nothing count too, or a budget of steps might never be spent.
        self.steps, self._updates = self.steps + (int(lessons) or len(deals)), self._updates + 1
        self.recent_win_rate = float(wins / len(deals))
        means = zip(LOSSES, np.divide(losses, max(1, lessons) * settings.epochs), strict=True)
        return {f"train/{name}": value for name, value in means} | {
            "train/learning_rate": rate,
            "train/n_updates": self._updates,
            "rollout/games": len(deals),
            "rollout/success_rate": self.recent_win_rate,
        }

    def _draw_deals(self) -> list[int]:
        settings = self.settings
        numbers = options_of(settings.env, rules=settings.rules, deals=settings.deals).numbers
        numbers = numbers or range(FIRST_TRAINING_DEAL, MAX_DEAL)
        rng = np.random.default_rng(hash_words("deals", settings.seed, self._updates))
        return [numbers[index] for index in rng.integers(len(numbers), size=settings.envs).tolist()]

    def state(self) -> tuple[dict[str, Any], dict[str, Mapping[str, torch.Tensor]]]:
        return {"updates": self._updates}, {}

    def restore(self, checkpoint: Stored) -> None:
        self.steps, self._updates = checkpoint.facts["steps"], checkpoint.facts["updates"]


def _learn(member: "Member", job: tuple[int, list[int]]) -> list[float]:
    """One member's part of an update. Return its lessons, its wins and its sums of the losses."""
    (update, deals), settings = job, member.settings
    seed = hash_words("update", settings.seed, update, member.rank) >> 32
    for seed_generator in (random.seed, np.random.seed, torch.manual_seed):  # for users' networks
        seed_generator(seed)
    rng = np.random.default_rng(seed)
    puzzles = rng.random(len(deals)) < settings.puzzle_share
    teacher, parts, wins = _teacher_for(member), list[Lessons](), 0
    for rules, own in ((settings.rules, ~puzzles), (one_round(settings.rules.ranks), puzzles)):
        if own.any():
            part, won = take_lessons(teacher, [*compress(deals, own)], rules, settings.reward, rng)
            parts, wins = [*parts, part], wins + won
    lessons = joined(parts)
    return [len(lessons.boards), wins, *_fit(member, lessons, rng)]


def _teacher_for(member: "Member") -> Teacher:
    settings = member.settings
    if settings.teacher == "search":
        return partial(search_teacher, settings.teacher_width or 256, settings.rollout_steps)
    guide = module_guide(member.network.eval(), settings.rules)
    backup = BACKUPS[settings.teacher]
    backup = backup._replace(width=settings.teacher_width or backup.width)
    if settings.teacher_doubt is not None:
        backup = backup._replace(doubts=(backup.doubts[0], settings.teacher_doubt))
    return partial(self_teacher, backup, guide, settings.reward, settings.rollout_steps)


def _fit(member: "Member", lessons: Lessons, rng: np.random.Generator) -> np.ndarray:
    """Each member's lessons make up its part of every minibatch."""
    settings, own, sums = member.settings, len(lessons.boards), np.zeros(len(LOSSES))
    total = max(1, member.sum(np.array([own])).item())
    batches = max(1, round(total / settings.batch_size))
    member.network.train()
    for _ in range(settings.epochs):
        for part in np.array_split(rng.permutation(own), batches):
            if len(part):
                losses = losses_of(member.network, settings, lessons.take(part))
                weights = losses.new_tensor(
                    [RANKING_WEIGHT, IMITATION_WEIGHT, settings.value_weight]
                )
                (losses @ weights * batches / total).backward()
                sums += losses.tolist()
            member.descend(_MAX_GRADIENT)
    return sums
