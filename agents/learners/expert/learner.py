"""Expert iteration as the learner of a run."""

from functools import partial
from typing import Any

import numpy as np
import torch

from gaps_env.puzzles import one_round

from ...networks.inference import module_guide
from ...settings import ExpertSettings
from ..base import Learner
from .lessons import Lessons, Teacher, joined, take_lessons
from .objective import IMITATION_WEIGHT, LOSSES, RANKING_WEIGHT, losses_of
from .search_teacher import search_teacher
from .self_teacher import BACKUPS, self_teacher


class ExpertIteration(Learner):
    """A step is one lesson: a few boards that the teacher held at one depth."""

    Settings = ExpertSettings
    max_grad_norm = 5.0

    def update(self) -> int:
        lessons = self._play(self.envs.reset()[0])
        self._fit(lessons)
        self.log("train/n_updates", self.updates + 1)
        # Games that teach nothing count too, or a budget of steps might never be spent.
        return len(lessons.boards) or self.envs.num_envs

    def _play(self, starts: np.ndarray) -> Lessons:
        settings = self.settings
        is_puzzle = self.rng.random(len(starts)) < settings.puzzle_share
        starts[is_puzzle, -1] = 0  # the redeals left
        kinds = (
            (settings.rules, starts[~is_puzzle]),
            (one_round(settings.rules.ranks), starts[is_puzzle]),
        )
        played = [
            take_lessons(self._teacher(), cards, rules, settings.reward, self.rng)
            for rules, cards in kinds
            if len(cards)
        ]
        self.log("rollout/games", settings.envs)
        self.log("rollout/success_rate", sum(wins for _, wins in played) / len(starts))
        return joined([lessons for lessons, _ in played])

    def _teacher(self) -> Teacher:
        settings = self.settings
        if settings.teacher == "search":
            return partial(search_teacher, settings.teacher_width or 256, settings.rollout_steps)
        guide = module_guide(self.network.eval(), settings.rules)
        backup = BACKUPS[settings.teacher]
        backup = backup._replace(width=settings.teacher_width or backup.width)
        if settings.teacher_doubt is not None:
            backup = backup._replace(doubts=(backup.doubts[0], settings.teacher_doubt))
        return partial(self_teacher, backup, guide, settings.reward, settings.rollout_steps)

    def _fit(self, lessons: Lessons) -> None:
        """Each process's lessons make up its part of every minibatch."""
        settings = self.settings
        own = len(lessons.boards)
        total = max(1, int(self.all_reduce(torch.tensor([own]))))
        batches = max(1, round(total / settings.batch_size))
        weights = [RANKING_WEIGHT, IMITATION_WEIGHT, settings.value_weight]
        self.network.train()
        for _ in range(settings.epochs):
            for part in np.array_split(self.rng.permutation(own), batches):
                if not len(part):
                    self.step(None)
                    continue
                losses = losses_of(self, lessons.take(part)) * (self.world_size * batches / total)
                self.step(losses @ losses.new_tensor(weights))
                for name, loss in zip(LOSSES, losses.tolist(), strict=True):
                    self.log(f"train/{name}", loss)

    @staticmethod
    def max_processes(settings: Any) -> int:
        return min(settings.envs, settings.batch_size) // 16
