"""A training run, from its first step or from its last checkpoint."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gaps_env.checks import InputError
from gaps_env.ids import options_of

from ..core import run_folder
from ..core.interface import Agent
from ..core.run_folder import Measurement
from ..core.signals import pass_on, stop_signals
from ..learners.base import Context, Learner
from ..learners.ppo import PPO
from ..networks import storage
from ..networks.agent import NetworkAgent
from ..networks.devices import keep_freed_memory
from .events import EventLog
from .replica import Outcome, Replica
from .validation import best_of, validate, with_its_beam
from .workers import Workers

_RECENT_GAMES = 2000
_OF_RECENT_GAMES = "rollout/ep_rew_mean", "rollout/ep_len_mean", "rollout/success_rate"


class Run:
    """A run of training, as `gaps_agents.train` returns it and gives it to `on_update`."""

    folder: Path
    """Where its files are, as an absolute path."""

    def __init__(
        self, context: Context, folder: Path, checkpoint: storage.Stored | None = None
    ) -> None:
        self.context = context
        self.folder = folder.absolute()
        self.replica = Replica(context)
        self.settings = settings = context.settings
        """What it was asked to do, with a field for each flag of `gaps train`."""
        self.learner: Learner = self.replica.learner
        """That of the first process. Its `network` has the latest weights."""
        self.seconds = 0.0
        self.curve: list[Measurement] = []
        self.report: dict[str, Any] | None = None
        """The closing comparison, as in `results.json`, once `gaps_agents.train` has made it."""
        self.metrics: dict[str, float] = {}
        """The latest update's losses and counters, under the names that training.md lists."""
        self.parents = context.initial.lineage if context.initial else []
        """The settings and steps of each run that it was started from, the earliest first."""
        self.best_weights: dict[str, torch.Tensor] = {}
        numbers = options_of(settings.env, rules=settings.rules, deals="validation").numbers or []
        self._validation_deals = numbers[: settings.validation_games]
        self._recent_games: deque[tuple[float, int, bool]] = deque(maxlen=_RECENT_GAMES)
        self._saved_best: Measurement | None = None
        self._saved_steps: int | None = None  # of the checkpoint that this run last read or wrote
        self._is_stopping = False
        self._has_new_starts = False
        self._model: Any = None
        if checkpoint is not None:
            self._restore(checkpoint)

    @property
    def steps(self) -> int:
        """Decisions or lessons learned from, across resumes."""
        return self.learner.steps

    @property
    def share_done(self) -> float:
        """How much of the budget is spent, from 0 to 1."""
        return self.settings.progress(self.steps, self.seconds)

    @property
    def best(self) -> Measurement:
        """The measurement of the weights that the run keeps as its policy."""
        return best_of(self.curve, len(self._validation_deals))

    @property
    def recent_win_rate(self) -> float:
        """Of the latest training games: PPO's, in which actions are sampled, or the teacher's."""
        return self.metrics.get("rollout/success_rate", 0.0)

    @property
    def starts(self) -> np.ndarray | None:
        """`uint8 (boards, 4 * ranks + 1)`, from which new games are drawn, or None for the deals.

        `on_update` may set it. Games in progress go on, and validation always starts at its deals.
        """
        return self.replica.games.starts

    @starts.setter
    def starts(self, starts: np.ndarray | None) -> None:
        if not np.array_equal(np.asarray(starts), np.asarray(self.starts)):
            self.replica.start_from(starts)
            self._has_new_starts = True

    def stop(self) -> None:
        """Save and return from `train`, once this update is over. The same call later goes on."""
        self._is_stopping = True

    def agent(self) -> Agent:
        """The run's policy, which is its best weights so far, with any beam that validated them."""
        stored = self._as_stored(self.best_weights, self.best.steps)
        return with_its_beam(NetworkAgent(stored, network=self.context.network.bound))

    @property
    def model(self) -> Any:
        """For a run of PPO, a copy of its latest weights as a `MaskablePPO`.

        Nothing that is done to the copy changes the run. For that, subclass `PPO`.
        """
        if not isinstance(self.learner, PPO):
            raise InputError("only a run of PPO has an SB3 model; its network is learner.network")
        if self._model is None:
            from ..ppo.model import model_of

            stored = self._as_stored(self.learner.network.state_dict(), self.steps)
            self._model = model_of(
                stored, None, self.context.network.bound, self.context.reward.bound
            )
            self._model.num_timesteps = self.steps
        return self._model

    @property
    def env(self) -> Any:
        """For a run of PPO, the `GapsVecEnv` of `model`."""
        return self.model.env

    def _as_stored(self, weights: dict[str, torch.Tensor], steps: int) -> storage.Stored:
        return storage.Stored(
            self.settings,
            {"steps": steps, "parents": self.parents},
            {f"network.{key}": one for key, one in weights.items()},
        )

    def train(self, on_update: Callable[["Run"], object] | None = None) -> None:
        """Go on until the budget is spent, or `on_update` calls `stop`."""
        if on_update is not None and not callable(on_update):
            raise InputError(f"on_update must be a function of the run, not {on_update!r}")
        workers = Workers(self.context)
        self._is_stopping = False
        with run_folder.held(self.folder), stop_signals(1, workers.wake) as signals:
            checkpoint = self._latest_checkpoint()
            if self.share_done < 1:
                (self.folder / run_folder.RESULTS_FILE).unlink(missing_ok=True)
                try:
                    with workers.running():
                        if checkpoint is not None:
                            self.replica.everywhere("restore", checkpoint)
                        self._train(on_update or (lambda run: None), signals)
                except ChildProcessError as error:
                    error.args = (f"{error}; {self.folder} keeps its last checkpoint",)
                    raise
        if signals:
            pass_on(signals[0])

    def _latest_checkpoint(self) -> storage.Stored | None:
        """It also writes the run's present settings, and mends the files that follow from it."""
        path = self.folder / run_folder.CHECKPOINT_FILE
        checkpoint = storage.load(path) if path.exists() else None
        if checkpoint is not None:
            # The folder was not locked since the run was opened, so another may have gone on.
            if checkpoint.facts["steps"] != self._saved_steps:
                raise InputError(
                    f"{self.folder} has been trained further meanwhile; resume it again"
                )
            if checkpoint.settings != self.settings:
                parts = {key.partition(".")[0] for key in checkpoint.tensors}
                storage.save(
                    path,
                    self.settings,
                    checkpoint.facts,
                    **{name: checkpoint.part(name) for name in parts},
                )
            self._save_policy_and_curve()
        run_folder.save_settings(self.folder, self.settings)
        return checkpoint

    def _train(self, on_update: Callable[["Run"], object], signals: list[int]) -> None:
        settings = self.settings
        keep_freed_memory()
        log = EventLog(self.folder / "tensorboard", self.steps)
        if not self.curve:
            log.write(self.steps, self._validate())
            self._save_checkpoint()
        started = time.monotonic() - self.seconds
        saved_at = self.seconds
        while self.share_done < 1 and not signals and not self._is_stopping:
            metrics = self._update(signals)
            self.seconds = time.monotonic() - started
            metrics |= {"run/steps": self.steps, "run/seconds": self.seconds}
            measured = settings.progress(self.curve[-1].steps, self.curve[-1].seconds)
            is_due = int(self.share_done * settings.validations) > int(
                measured * settings.validations
            )
            if is_due:
                metrics |= self._validate()
            self.metrics = {name: float(value) for name, value in metrics.items()}
            log.write(self.steps, self.metrics)
            if is_due or self.seconds - saved_at >= settings.checkpoint_seconds:
                self._save_checkpoint()
                saved_at = self.seconds
            self._call_back(on_update)
        if self._saved_steps != self.steps:
            self._save_checkpoint()

    def _call_back(self, on_update: Callable[["Run"], object]) -> None:
        try:
            on_update(self)
        except BaseException:
            self._save_checkpoint()
            raise
        if self._has_new_starts:
            self._has_new_starts = False
            self.replica.everywhere("start_from", self.starts)
            if self._saved_steps == self.steps:  # a resume would not ask `on_update` again
                self._save_checkpoint()

    def _update(self, signals: list[int]) -> dict[str, float]:
        started = time.perf_counter()
        self._model = None
        outcomes: list[Outcome] = self.replica.everywhere("update", self.share_done)
        steps = sum(outcome.steps for outcome in outcomes)
        self.learner.steps += steps
        speed = steps / (time.perf_counter() - started)
        if not all(weights.isfinite().all() for weights in self.learner.network.parameters()):
            raise FloatingPointError(
                f"the weights became NaN at step {self.steps:,}; {self.folder} keeps the last good "
                "checkpoint. Try a lower --learning-rate"
            )
        signals += [number for outcome in outcomes for number in outcome.signals]
        endings = [ending for outcome in outcomes for ending in outcome.endings]
        self._recent_games.extend(endings)
        metrics = {"run/steps_per_second": speed, "rollout/games": len(endings)}
        if self._recent_games:
            metrics |= zip(_OF_RECENT_GAMES, np.mean(self._recent_games, 0), strict=True)
        for name in dict.fromkeys(name for outcome in outcomes for name in outcome.logs):
            metrics[name] = float(np.mean([one.logs[name] for one in outcomes if name in one.logs]))
        return metrics

    def _validate(self) -> dict[str, float]:
        """Measure the weights on validation deals, and keep them if they are now the best."""
        wins, games = validate(
            lambda deals: sum(self.replica.everywhere("wins", deals)),
            self.settings,
            self._validation_deals,
        )
        self.curve.append(Measurement(self.steps, self.seconds, wins, games))
        if self.best is self.curve[-1]:
            self.best_weights = storage.plain_copies(self.learner.network.state_dict())
        return {"validation/win_rate": wins / games, "validation/games": games}

    def _save_checkpoint(self) -> None:
        facts, parts = self.replica.checkpoint()
        facts |= {
            "parents": self.parents,
            "seconds": self.seconds,
            "curve": [*map(asdict, self.curve)],
        }
        path = self.folder / run_folder.CHECKPOINT_FILE
        storage.save(path, self.settings, facts, best=self.best_weights, **parts)
        self._saved_steps = self.steps
        self._save_policy_and_curve()  # after the checkpoint, from which a resume mends them

    def _save_policy_and_curve(self) -> None:
        if self._saved_best != self.best:
            path = self.folder / run_folder.POLICY_FILE
            facts = asdict(self.best) | {"parents": self.parents}
            storage.save(path, self.settings, facts, network=self.best_weights)
            self._saved_best = self.best
        run_folder.save_curve(self.folder, self.curve)

    def _restore(self, checkpoint: storage.Stored) -> None:
        facts = checkpoint.facts
        try:
            self.seconds = facts["seconds"]
            self.parents = facts.get("parents", [])
            self._saved_steps = facts["steps"]
            self.curve = [Measurement(**point) for point in facts["curve"]]
        except KeyError as error:
            raise InputError(f"the checkpoint in {self.folder} lacks {error}") from None
        self.replica.restore(checkpoint)
        self.best_weights = checkpoint.part("best") or self._best_weights_beside(checkpoint)

    def _best_weights_beside(self, checkpoint: storage.Stored) -> dict[str, torch.Tensor]:
        """For a checkpoint that holds only the latest weights."""
        if self.best.steps == self.steps:
            return checkpoint.part("network")
        policy = storage.load(self.folder / run_folder.POLICY_FILE)
        if not policy.facts.items() >= asdict(self.best).items():
            raise InputError(
                f"{self.folder / run_folder.POLICY_FILE} is not this run's best policy, and the "
                "checkpoint has no copy; use --init-from "
                f"{self.folder / run_folder.CHECKPOINT_FILE}"
            )
        return policy.part("network")
