"""A training run, from its first step or from its last checkpoint."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import FloatSchedule, set_random_seed

from gaps_env.checks import InputError
from gaps_env.deals import hash_words

from ..evaluation.play import evaluate
from ..jobs.locking import exclusive
from ..networks import storage
from ..networks.agent import NetworkAgent
from ..networks.building import NetworkChoice, copy_weights, network_class, stored_network_class
from ..networks.devices import torch_threads
from ..ppo.model import make_model, network_of
from ..ppo.vec_env import GapsVecEnv
from ..settings import Settings
from . import runs
from .events import EventLog
from .runs import Measurement

CHANGEABLE_ON_RESUME = ("minutes", "steps", "device", "threads", "test_games", "checkpoint_seconds")


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, after a checkpoint was saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


class Run:
    """Make one with `Run.start` or `Run.resume`, then call `train`."""

    folder: Path

    def __init__(self, settings: Settings, network: type[torch.nn.Module]) -> None:
        self.settings, self._network_class = settings, network
        self.model = make_model(settings, network)
        self.model.set_logger(Logger(None, []))
        self.env = cast(GapsVecEnv, self.model.env)
        self.model._last_obs = self.env.reset()
        self.model._last_episode_starts = np.ones(settings.envs, np.bool_)
        self.seconds = 0.0
        self.curve: list[Measurement] = []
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
            runs.require_unused(Path(folder))
        if start is None and settings.init_from is not None:
            start = storage.load_policy(settings.init_from)
        if start is not None:
            settings = settings.changed(start.settings.network_options | settings.network_options)
        run = cls(settings, network_class(network or settings.network))
        if start is not None:
            copy_weights(start, network_of(run.model), settings.rules)
        run._agent()  # refuses a network that could not be validated
        run.folder = runs.create_run(None if folder is None else Path(folder), settings)
        return run

    @classmethod
    def resume(cls, folder: Path, network: NetworkChoice | None = None, **changes: Any) -> "Run":
        """Go on from the last checkpoint. `minutes` or `steps` set a new total for the run."""
        folder = Path(folder)
        for name in changes:
            if name not in CHANGEABLE_ON_RESUME:
                raise InputError(
                    f"a resumed run keeps its {name}; only {', '.join(CHANGEABLE_ON_RESUME)} may "
                    "change. To train its weights in another way, use --init-from"
                )
        settings, path = runs.settings_of(folder), folder / runs.CHECKPOINT_FILE
        checkpoint = storage.load(path) if path.exists() else None
        if checkpoint is None and (folder / runs.CURVE_FILE).exists():
            raise InputError(f"{folder} holds no {path.name}; use --init-from to train it further")
        settings = (settings if checkpoint is None else checkpoint.settings).changed(changes)
        run = cls(settings, stored_network_class(settings, network))
        run.folder = folder
        if checkpoint is not None:
            run._restore(checkpoint)
            if run.share_done == 1 and changes.keys() & {"minutes", "steps"}:
                raise InputError(
                    f"minutes and steps are the run's total, and it has already had "
                    f"{run.seconds / 60:.1f} minutes and {run.steps:,} steps"
                )
        elif settings.init_from is not None:  # it was stopped before its first checkpoint
            start = storage.load_policy(settings.init_from)
            copy_weights(start, network_of(run.model), settings.rules)
        return run

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    @property
    def share_done(self) -> float:
        return self.settings.share_done(self.steps, self.seconds)

    @property
    def best(self) -> Measurement:
        """That of the weights which the run keeps as its policy."""
        return max(reversed(self.curve), key=lambda point: point.wins)

    @property
    def recent_win_rate(self) -> float:
        """Of the latest training games, in which actions are sampled."""
        return float(np.mean(self.model.ep_success_buffer or [0]))

    def train(self, on_update: Callable[["Run"], None] = lambda run: None) -> None:
        settings = self.settings
        with (
            _exclusive(self.folder),
            torch_threads(settings.threads),
            _deferred_signals() as signals,
        ):
            self._require_latest_checkpoint()
            runs.save_settings(self.folder, settings)
            self._log = EventLog(self.folder / "tensorboard", self.steps)
            if not self.curve:
                self._validate()
            self._save_checkpoint()
            started, saved_at = time.monotonic() - self.seconds, self.seconds
            while self.share_done < 1 and not signals:
                self._update()
                self.seconds = time.monotonic() - started
                last = self.curve[-1]
                measured = settings.share_done(last.steps, last.seconds) * settings.validations
                is_due = int(self.share_done * settings.validations) > int(measured)
                if is_due:
                    self._validate()
                if is_due or signals or self.seconds - saved_at >= settings.checkpoint_seconds:
                    self._save_checkpoint()
                    saved_at = self.seconds
                on_update(self)
            if signals:
                self._save_checkpoint()
                raise Interrupted(signals[0])

    def _require_latest_checkpoint(self) -> None:
        """Between `resume` and `train` the folder is not locked, so another run may go on."""
        path = self.folder / runs.CHECKPOINT_FILE
        if path.exists() and storage.load(path).facts["steps"] != self._saved_steps:
            raise InputError(f"{self.folder} has been trained further meanwhile; resume it again")

    def _update(self) -> None:
        """One rollout and one PPO update."""
        settings, model = self.settings, self.model
        # With a seed for each update, a checkpoint needs no generator's state.
        set_random_seed(hash_words("update", settings.seed, self.steps) >> 32)
        model.lr_schedule = FloatSchedule(settings.learning_rate * (1 - self.share_done))
        model.learn(settings.rollout_size, log_interval=10**9, reset_num_timesteps=False)
        if not all(weights.isfinite().all() for weights in model.policy.parameters()):
            raise FloatingPointError(
                f"the weights became NaN at step {self.steps:,}; {self.folder} keeps the last good "
                "checkpoint. Try a lower --learning-rate"
            )
        scalars = dict(model.logger.name_to_value)
        if model.ep_info_buffer:
            scalars["rollout/success_rate"] = self.recent_win_rate
            scalars["rollout/ep_rew_mean"] = np.mean([game["r"] for game in model.ep_info_buffer])
            scalars["rollout/ep_len_mean"] = np.mean([game["l"] for game in model.ep_info_buffer])
        self._log.write(self.steps, scalars)

    def _agent(self) -> NetworkAgent:
        weights = network_of(self.model).state_dict(prefix="network.")
        return NetworkAgent(storage.Stored(self.settings, {}, weights), network=self._network_class)

    def _validate(self) -> None:
        """Measure the weights on validation deals, and keep them if none did better."""
        settings = self.settings
        results = evaluate(
            self._agent(), settings.validation_games, deals="validation", rules=settings.rules
        )
        self.curve.append(Measurement(self.steps, self.seconds, results.wins, len(results.games)))
        self._log.write(self.steps, {"validation/win_rate": results.win_rate})
        if self.best is self.curve[-1]:
            weights, facts = network_of(self.model).state_dict(), asdict(self.best)
            storage.save(self.folder / storage.POLICY_FILE, settings, facts, network=weights)

    def _save_checkpoint(self) -> None:
        optimizer = self.model.policy.optimizer.state_dict()["state"]
        games = self.env.batch.snapshot() | {"returns": self.env.returns}
        storage.save(
            self.folder / runs.CHECKPOINT_FILE,
            self.settings,
            {
                "steps": self.steps,
                "seconds": self.seconds,
                "updates": self.model._n_updates,
                "curve": [asdict(point) for point in self.curve],
            },
            network=network_of(self.model).state_dict(),
            optimizer={f"{i}.{k}": v for i, state in optimizer.items() for k, v in state.items()},
            games={name: torch.from_numpy(array) for name, array in games.items()},
        )
        self._saved_steps = self.steps
        runs.save_curve(self.folder, self.curve)

    def _restore(self, checkpoint: storage.Stored) -> None:
        model, facts = self.model, checkpoint.facts
        copy_weights(checkpoint, network_of(model), self.settings.rules)
        try:
            optimizer = model.policy.optimizer.state_dict()
            for key, tensor in checkpoint.part("optimizer").items():
                index, name = key.split(".")
                optimizer["state"].setdefault(int(index), {})[name] = tensor
            model.policy.optimizer.load_state_dict(optimizer)
            games = {name: tensor.numpy() for name, tensor in checkpoint.part("games").items()}
            self.env.returns[:] = games.pop("returns")
            self.env.batch.restore(games)
            model.num_timesteps, model._n_updates = facts["steps"], facts["updates"]
            self.seconds, self._saved_steps = facts["seconds"], facts["steps"]
            self.curve = [Measurement(**point) for point in facts["curve"]]
        except KeyError as error:
            raise InputError(f"the checkpoint in {self.folder} lacks {error}") from None
        model._last_obs = self.env.batch.report().observations


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    with exclusive(folder / ".lock", folder):
        for left_by_a_kill in folder.glob(".*.partial"):
            left_by_a_kill.unlink()
        yield


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM, so that the update in progress can finish. A second one acts."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if received and time.monotonic() > first_at[0] + 1:  # `make` and `timeout` send it twice
            raise KeyboardInterrupt
        first_at.append(time.monotonic())
        received.append(number)

    first_at: list[float] = []
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
