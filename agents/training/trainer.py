"""A training run, from its first step or from its last checkpoint."""

import copy
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from gaps_env import Simulator
from gaps_env.checks import InputError
from gaps_env.deals import FIRST_TRAINING_DEAL, ORDERED_SETS, ordered_deals
from gaps_env.ids import options_of

from ..core import run_folder
from ..core.run_folder import Measurement
from ..core.signals import Interrupted, stop_signals
from ..evaluation.choosing import spell_out_deals
from ..learners.expert.learner import ExpertLearner
from ..networks import storage
from ..networks.agent import NetworkAgent
from ..networks.building import NetworkChoice, copy_weights, network_class, stored_network_class
from ..networks.devices import keep_freed_memory
from ..networks.inference import infer
from ..ppo.learner import PpoLearner
from ..settings import Settings
from .events import EventLog
from .learner import Learner
from .team import Team, assembled
from .validation import best_of, validate

CHANGEABLE_ON_RESUME = ("minutes", "steps", "device", "threads", "test_games", "checkpoint_seconds")
_LEARNERS: dict[str, Callable[[Settings, type[torch.nn.Module]], Learner]] = {
    "ppo": PpoLearner,
    "expert": ExpertLearner,
}


class Run:
    """A run of training, as `gaps_agents.train` returns it and gives it to `on_update`."""

    folder: Path
    """Where its files are."""

    def __init__(self, settings: Settings, network: type[torch.nn.Module]) -> None:
        self.settings, self._network_class = settings, network
        self.learner = _LEARNERS[settings.algorithm](settings, network)
        self.seconds = 0.0
        self.curve: list[Measurement] = []
        self.report: dict[str, Any] | None = None
        """The closing comparison, as in `results.json`, once `gaps_agents.train` has made it."""
        self.metrics: dict[str, float] = {}
        """The latest update's losses and counters, under the names that training.md lists."""
        numbers = options_of(settings.env, rules=settings.rules, deals="validation").numbers or []
        self._validation_deals = numbers[: settings.validation_games]
        self._saved_best: Measurement | None = None
        self._best_weights: dict[str, torch.Tensor] = {}
        self._saved_steps: int | None = None  # of the checkpoint that this run last read or wrote

    @classmethod
    def start(
        cls,
        settings: Settings,
        folder: Path | None = None,
        network: NetworkChoice | None = None,
        start: storage.Stored | None = None,
    ) -> "Run":
        """A new run. `network` and `start` stand in for what the settings name, already loaded.

        The folder is made last, so that bad settings leave nothing behind.
        """
        if folder is not None:
            run_folder.require_unused(Path(folder))
        if start is None and settings.init_from is not None:
            start = storage.load_policy(settings.init_from)
        if start is not None:
            settings = settings.changed(start.settings.network_options | settings.network_options)
        settings = settings.sized().changed(
            {"deals": spell_out_deals(settings.deals, settings.rules)}
        )
        _warn_of_held_out_deals(settings)
        if settings.unused:
            warnings.warn(
                f"{settings.algorithm} ignores {', '.join(settings.unused)}", stacklevel=2
            )
        run = cls(settings, network_class(network or settings.network))
        if start is not None:
            copy_weights(start, run.learner.network, settings.rules)
        boards = Simulator(settings.rules).deal([FIRST_TRAINING_DEAL] * 2)
        infer(run.learner.network, settings.rules, boards)  # refuses outputs of the wrong shape
        run.folder = run_folder.create_run(None if folder is None else Path(folder), settings)
        return run

    @classmethod
    def resume(cls, folder: Path, network: NetworkChoice | None = None, **changes: Any) -> "Run":
        """Go on from the last checkpoint. `minutes` or `steps` set a new total for the run."""
        folder = Path(folder)
        settings, path = run_folder.settings_of(folder), folder / run_folder.CHECKPOINT_FILE
        for name in changes.keys() - CHANGEABLE_ON_RESUME:
            if settings.changed({name: changes[name]}) != settings:
                raise InputError(
                    f"a resumed run keeps its {name}; only {', '.join(CHANGEABLE_ON_RESUME)} may "
                    "change. To train its weights in another way, use --init-from"
                )
        changes = {name: changes[name] for name in CHANGEABLE_ON_RESUME if name in changes}
        checkpoint = storage.load(path) if path.exists() else None
        if checkpoint is None and (folder / run_folder.CURVE_FILE).exists():
            raise InputError(f"{folder} holds no {path.name}; use --init-from to train it further")
        edited = settings.changed(changes)
        settings = edited if checkpoint is None else checkpoint.settings.changed(changes)
        if settings != edited:
            warnings.warn(
                f"edits to {run_folder.SETTINGS_FILE} do not count; give flags", stacklevel=2
            )
        run = cls(settings, stored_network_class(settings, network))
        run.folder = folder
        if checkpoint is not None:
            run._restore(checkpoint)
            totals = {(one.minutes, one.steps) for one in (settings, checkpoint.settings)}
            if run.share_done == 1 and len(totals) > 1:
                raise InputError(
                    f"minutes and steps are the run's total, and it has already had "
                    f"{run.seconds / 60:.1f} minutes and {run.steps:,} steps"
                )
        elif settings.init_from is not None:  # it was stopped before its first checkpoint
            start = storage.load_policy(settings.init_from)
            copy_weights(start, run.learner.network, settings.rules)
        return run

    @property
    def steps(self) -> int:
        """Decisions or lessons learned from, across resumes."""
        return self.learner.steps

    @property
    def model(self) -> Any:
        """For a run of PPO, its `MaskablePPO`."""
        if not isinstance(self.learner, PpoLearner):
            raise InputError("only a run of PPO has an SB3 model; its network is learner.network")
        return self.learner.model

    @property
    def env(self) -> Any:
        """For a run of PPO, its `GapsVecEnv`."""
        return self.model.env

    @property
    def share_done(self) -> float:
        """How much of the budget is spent, from 0 to 1."""
        return self.settings.share_done(self.steps, self.seconds)

    @property
    def best(self) -> Measurement:
        """The measurement of the weights that the run keeps as its policy."""
        return best_of(self.curve, len(self._validation_deals))

    @property
    def recent_win_rate(self) -> float:
        """Of the latest training games: PPO's, in which actions are sampled, or the teacher's."""
        return self.learner.recent_win_rate

    def train(self, on_update: Callable[["Run"], None] | None = lambda run: None) -> None:
        """Go on until the budget is spent."""
        if on_update is not None and not callable(on_update):
            raise InputError(f"on_update must be a function of the run, not {on_update!r}")
        parts = self.learner.network, self.learner.optimizer, self.learner.fewest_rows
        with run_folder.held(self.folder), stop_signals(deferred=1) as signals:
            keep_freed_memory()
            self._require_latest_checkpoint()
            run_folder.save_settings(self.folder, self.settings)
            self._log = EventLog(self.folder / "tensorboard", self.steps)
            if self.curve:
                self._save_checkpoint()
            if self.share_done < 1:
                (self.folder / run_folder.RESULTS_FILE).unlink(missing_ok=True)
                try:
                    with assembled(self.settings, *parts) as team:
                        self._train(team, on_update or (lambda run: None), signals)
                except ChildProcessError as error:
                    if not signals:  # which can kill a worker that is only just starting
                        error.args = (f"{error}; {self.folder} keeps its last checkpoint",)
                        raise
            if signals:
                raise Interrupted(signals[0])

    def _train(self, team: Team, on_update: Callable[["Run"], None], signals: list[int]) -> None:
        settings = self.settings
        if not self.curve:
            self._log.write(self.steps, self._validate(team))
            self._save_checkpoint()
        started, saved_at = time.monotonic() - self.seconds, self.seconds
        while self.share_done < 1 and not signals:
            metrics = self._update(team)
            self.seconds, last = time.monotonic() - started, self.curve[-1]
            metrics |= {"run/steps": self.steps, "run/seconds": self.seconds}
            measured = settings.share_done(last.steps, last.seconds) * settings.validations
            is_due = int(self.share_done * settings.validations) > int(measured)
            if is_due:
                metrics |= self._validate(team)
            self.metrics = {name: float(value) for name, value in metrics.items()}
            self._log.write(self.steps, self.metrics)
            if is_due or signals or self.seconds - saved_at >= settings.checkpoint_seconds:
                self._save_checkpoint()
                saved_at = self.seconds
            try:
                on_update(self)
            except BaseException:
                self._save_checkpoint()
                raise
        if signals:
            self._save_checkpoint()

    def _require_latest_checkpoint(self) -> None:
        """Between `resume` and `train` the folder is not locked, so another run may go on."""
        path = self.folder / run_folder.CHECKPOINT_FILE
        if path.exists() and storage.load(path).facts["steps"] != self._saved_steps:
            raise InputError(f"{self.folder} has been trained further meanwhile; resume it again")

    def _update(self, team: Team) -> dict[str, float]:
        steps, started = self.steps, time.perf_counter()
        metrics = self.learner.update(team, self.share_done)
        if not all(weights.isfinite().all() for weights in self.learner.network.parameters()):
            raise FloatingPointError(
                f"the weights became NaN at step {self.steps:,}; {self.folder} keeps the last good "
                "checkpoint. Try a lower --learning-rate"
            )
        speed = (self.steps - steps) / (time.perf_counter() - started)
        return metrics | {"run/steps_per_second": speed}

    def agent(self) -> NetworkAgent:
        """The run's policy, which is its best weights so far."""
        return NetworkAgent(self.folder / run_folder.POLICY_FILE, network=self._network_class)

    def _validate(self, team: Team) -> dict[str, float]:
        """Measure the weights on validation deals, and keep them if they are now the best."""
        wins, games = validate(team, self.settings, self._validation_deals)
        self.curve.append(Measurement(self.steps, self.seconds, wins, games))
        if self.best is self.curve[-1]:
            self._best_weights = copy.deepcopy(self.learner.network.state_dict())
        return {"validation/win_rate": wins / games, "validation/games": games}

    def _save_checkpoint(self) -> None:
        facts, parts = self.learner.state()
        facts |= {"steps": self.steps, "seconds": self.seconds, "curve": [*map(asdict, self.curve)]}
        parts |= {"network": self.learner.network.state_dict(), "best": self._best_weights}
        states = self.learner.optimizer.state_dict()["state"]
        parts["optimizer"] = {f"{i}.{k}": v for i, own in states.items() for k, v in own.items()}
        storage.save(self.folder / run_folder.CHECKPOINT_FILE, self.settings, facts, **parts)
        self._saved_steps = self.steps
        if self._saved_best != self.best:  # after the checkpoint, from which a resume mends it
            path = self.folder / run_folder.POLICY_FILE
            storage.save(path, self.settings, asdict(self.best), network=self._best_weights)
            self._saved_best = self.best
        run_folder.save_curve(self.folder, self.curve)

    def _restore(self, checkpoint: storage.Stored) -> None:
        facts = checkpoint.facts
        copy_weights(checkpoint, self.learner.network, self.settings.rules)
        optimizer = self.learner.optimizer.state_dict()
        for key, tensor in checkpoint.part("optimizer").items():
            index, name = key.split(".")
            optimizer["state"].setdefault(int(index), {})[name] = tensor
        self.learner.optimizer.load_state_dict(optimizer)
        try:
            self.learner.restore(checkpoint)
            self.seconds, self._saved_steps = facts["seconds"], facts["steps"]
            self.curve = [Measurement(**point) for point in facts["curve"]]
        except KeyError as error:
            raise InputError(f"the checkpoint in {self.folder} lacks {error}") from None
        self._best_weights = checkpoint.part("best") or self._best_weights_beside(checkpoint)

    def _best_weights_beside(self, checkpoint: storage.Stored) -> dict[str, torch.Tensor]:
        """For a checkpoint that holds only the latest weights."""
        if self.best.steps == self.steps:
            return checkpoint.part("network")
        policy = storage.load(self.folder / run_folder.POLICY_FILE)
        if policy.facts != asdict(self.best):
            raise InputError(
                f"{self.folder / run_folder.POLICY_FILE} is not this run's best policy, and the "
                "checkpoint has no copy; use --init-from "
                f"{self.folder / run_folder.CHECKPOINT_FILE}"
            )
        return policy.part("network")


def _warn_of_held_out_deals(settings: Settings) -> None:
    deals = ordered_deals(settings.deals)
    ends = (deals[0], deals[-1]) if isinstance(deals, range) else deals
    if ends and min(ends) < ORDERED_SETS["validation"].stop:
        warnings.warn(
            "this run trains on test or validation deals, which taints its figures", stacklevel=3
        )
