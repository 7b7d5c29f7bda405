"""A training run, from its first step or from its last checkpoint."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gaps_env.checks import InputError, check_int
from gaps_env.deals import hash_words
from gaps_env.ids import options_of

from ..core import run_folder
from ..core.interface import Agent
from ..core.run_folder import Measurement
from ..core.signals import pass_on, stop_signals
from ..learners.base import Context, Learner
from ..learners.envs import TrainingEnvs
from ..learners.ppo import PPO
from ..networks import storage
from ..networks.agent import NetworkAgent
from ..networks.building import is_finite, uncompiled
from ..networks.devices import keep_freed_memory, repeatable_threads, seeded, torch_threads
from ..settings import OF_THE_MACHINE
from .checkpoints import gather_state, restore_state
from .events import EventLog
from .validation import best_of, validate, with_its_beam

Callback = Callable[["Run"], object]

_RECENT_GAMES = 2000
_OF_RECENT_GAMES = "rollout/ep_rew_mean", "rollout/ep_len_mean", "rollout/success_rate"


class Run:
    """A run of training, as `gaps_agents.train` returns it and gives it to `on_update`.

    With several processes, each has its own, and they all go through the same loop.
    """

    folder: Path
    """The folder with the run's files, as an absolute path."""

    def __init__(
        self, context: Context, folder: Path, checkpoint: storage.Stored | None = None
    ) -> None:
        self.context = context
        self.folder = folder.absolute()
        self.rank = context.group.rank
        """Which process this is, from 0. Only the first reads and writes the folder."""
        self.world_size = context.group.size
        """The number of processes."""
        self.settings = settings = context.settings
        """What it was asked to do, with a field for each flag of `gaps train`."""
        with self._lending_generators(hash_words("model", settings.seed)):
            learner = context.algorithm.bound(context)
        self.learner: Learner = learner
        """This process's learner. Its `network` has the latest weights."""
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
        self._saved_steps = 0  # Those of the checkpoint that this run last read or wrote.
        self._saved_settings = settings
        self._is_stopping = False
        self._model: Any = None
        if checkpoint is not None:
            self._restore(checkpoint)

    @property
    def steps(self) -> int:
        """The steps that the run has trained on, across resumes."""
        return self.learner.steps

    @property
    def share_done(self) -> float:
        """How much of the budget is spent, from 0 to 1."""
        return self.settings.progress(self.steps, self.seconds)

    @property
    def best(self) -> Measurement:
        """The validation result of the weights that the run keeps as its policy."""
        return best_of(self.curve, len(self._validation_deals))

    @property
    def recent_win_rate(self) -> float:
        """The share of the last 2,000 training games that were won, or 0 before any has ended.

        PPO samples its actions in those games. In expert iteration, the teacher plays them.
        """
        return self.metrics.get("rollout/success_rate", 0.0)

    @property
    def starts(self) -> np.ndarray | None:
        """`uint8 (boards, 4 * ranks + 1)`, from which new games are drawn, or None for the deals.

        `on_update` may set it. Games in progress go on, and validation always starts at its deals.
        """
        return self.learner.envs.starts

    @starts.setter
    def starts(self, starts: np.ndarray | None) -> None:
        if not np.array_equal(np.asarray(starts), np.asarray(self.starts)):
            self.learner.envs.starts = starts

    def stop(self) -> None:
        """Save and return from `train` in every process, once this update is over."""
        self._is_stopping = True

    def agent(self) -> Agent:
        """Return an agent with the best weights so far, and with the run's `beam` if it has one."""
        return self._agent_with(self.best_weights, self.best.steps)

    def _agent_with(self, weights: dict[str, torch.Tensor], steps: int) -> Agent:
        stored = self._as_stored(weights, steps)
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

            stored = self._as_stored(self._network.state_dict(), self.steps)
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
            {f"network.{key}": tensor for key, tensor in weights.items()},
        )

    @property
    def _network(self) -> torch.nn.Module:
        return uncompiled(self.learner.network)

    def train(self, on_update: Callback | None = None, on_progress: Callback | None = None) -> None:
        """Go on until the budget is spent, or until `stop` is called.

        Args:
            on_update: Called with the run after each update. It may steer the run.
            on_progress: Called likewise, but it only watches, so a resume does not need it.
        """
        group = self.context.group
        self._is_stopping = False
        with stop_signals(deferred=1) as signals, group.failing_together(), ExitStack() as lock:
            if self.rank == 0:
                lock.enter_context(run_folder.held(self.folder))
                self._require_latest_checkpoint()
            has_callback = any(group.all_gather("the start of training", on_update is not None))
            if has_callback and self.share_done < 1 and "on_update" not in self.settings.objects:
                self.settings = replace(
                    self.settings, objects=(*self.settings.objects, "on_update")
                )
            log = self._begin()
            started = time.monotonic() - self.seconds
            saved_at = self.seconds

            while self.share_done < 1 and not self._is_stopping:
                self._update(started)
                is_validated = self._is_validation_due()
                if is_validated:
                    self.metrics |= self._validate()
                if log is not None:
                    log.write(self.steps, self.metrics)
                is_saved = (
                    is_validated or self.seconds - saved_at >= self.settings.checkpoint_seconds
                )
                if is_saved:
                    self._save_checkpoint()
                    saved_at = self.seconds
                error = self._call_back([on_update, on_progress], signals)
                # A resume does not call `on_update` for this update, so what it did is saved too.
                needs_saving = has_callback if is_saved else self._is_stopping
                if needs_saving:
                    self._save_checkpoint()
                if error is not None:
                    raise error
        if signals:
            pass_on(signals[0])

    def _require_latest_checkpoint(self) -> None:
        """The folder was not locked since the run was opened, so another may have gone on."""
        path = self.folder / run_folder.CHECKPOINT_FILE
        if path.exists() and storage.read_metadata(path)["steps"] != self._saved_steps:
            raise InputError(f"{self.folder} has been trained further meanwhile; resume it again")

    def _begin(self) -> EventLog | None:
        """Make the folder agree with the run, and return the log, if this process writes one."""
        keep_freed_memory()
        self._agree_on_weights()
        log = None
        if self.rank == 0 and self.share_done < 1:
            (self.folder / run_folder.RESULTS_FILE).unlink(missing_ok=True)
            log = EventLog(self.folder / "tensorboard", self.steps)
        is_new = not self.curve
        if is_new:
            metrics = self._validate()
            if log is not None:
                log.write(self.steps, metrics)
        # Processes may differ in their threads, and so in whether their settings have changed.
        has_new_settings = self.settings != self._saved_settings
        if is_new or any(self.context.group.all_gather("a first save", has_new_settings)):
            self._save_checkpoint()
        elif self.rank == 0:
            self._save_other_files()
        return log

    def _update(self, run_started: float) -> None:
        """Let the learner update once, and gather the figures of all processes in `metrics`."""
        learner = self.learner
        started = time.monotonic()
        self._model = None
        learner.logs.clear()
        learner.progress = self.share_done
        with self._seeded("update"):
            self._set_learning_rates()
            steps = learner.update()
        steps = check_int(f"the steps that {type(learner).__name__}.update returns", steps, 1)

        endings = learner.envs.take_endings() if isinstance(learner.envs, TrainingEnvs) else []
        logs = {name: float(np.mean(values)) for name, values in learner.logs.items()}
        now = time.monotonic()
        own = steps, endings, logs, (now - started, now - run_started)
        everyone = self.context.group.all_gather("the end of an update", own)
        all_steps, all_endings, all_logs, clocks = zip(*everyone, strict=True)
        duration, self.seconds = clocks[0]
        learner.steps += sum(all_steps)
        learner.updates += 1
        self._agree_on_weights()
        self._require_finite_weights()

        for endings in all_endings:
            self._recent_games.extend(endings)
        metrics = {
            "run/steps": self.steps,
            "run/seconds": self.seconds,
            "run/steps_per_second": sum(all_steps) / max(duration, 1e-9),
            "rollout/games": sum(map(len, all_endings)),
        }
        if self._recent_games:
            metrics |= zip(_OF_RECENT_GAMES, np.mean(self._recent_games, 0), strict=True)
        for name in dict.fromkeys(name for logs in all_logs for name in logs):
            metrics[name] = np.mean([logs[name] for logs in all_logs if name in logs])
        self.metrics = {name: float(value) for name, value in metrics.items()}

    def _set_learning_rates(self) -> None:
        """As with torch's schedulers, the groups keep the ratios of their `initial_lr`."""
        learner = self.learner
        rate = learner.learning_rate(learner.progress)
        learner.log("train/learning_rate", rate)
        groups = learner.optimizer.param_groups
        initial_rates = [float(group.setdefault("initial_lr", group["lr"])) for group in groups]
        main_rate = self.settings.learning_rate
        if main_rate not in initial_rates:
            main_rate = max(initial_rates)
        for group, initial_rate in zip(groups, initial_rates, strict=True):
            group["lr"] = rate if initial_rate == main_rate else rate * initial_rate / main_rate

    @contextmanager
    def _seeded(self, purpose: str) -> Iterator[None]:
        """With a seed for each update and process, a checkpoint needs no generator's state."""
        words = [self.settings.seed, self.steps]
        if self.rank > 0:
            words.append(self.rank)
        seed = hash_words(purpose, *words) >> 32
        self.learner.rng = np.random.default_rng(seed)
        self.learner.generator = torch.Generator().manual_seed(seed)
        with self._lending_generators(hash_words("global", seed)):
            yield

    @contextmanager
    def _lending_generators(self, word: int) -> Iterator[None]:
        settings = self.context.settings
        on_threads = repeatable_threads if settings.device == "cpu" else torch_threads
        with seeded(word >> 32), on_threads(settings.threads or 1):
            yield

    def _agree_on_weights(self) -> None:
        """Buffers, such as batch statistics, would differ. So would weights on other CPUs."""
        if self.world_size > 1:
            tensors = self._network.state_dict() | self.learner.named_parameters()
            self.context.group.copy_from_first([tensors[name] for name in sorted(tensors)])

    def _require_finite_weights(self) -> None:
        if not is_finite(self._network):
            raise FloatingPointError(
                f"the weights became NaN at step {self.steps:,}; the last good checkpoint stays. "
                "Try a lower --learning-rate"
            )

    def _is_validation_due(self) -> bool:
        settings = self.settings
        measured = settings.progress(self.curve[-1].steps, self.curve[-1].seconds)
        return int(self.share_done * settings.validations) > int(measured * settings.validations)

    def _validate(self) -> dict[str, float]:
        """Measure the weights on validation deals, and keep them if they are now the best."""
        weights = {
            key: tensor.to("cpu", copy=True) for key, tensor in self._network.state_dict().items()
        }
        with self._seeded("validation"):
            agent = self._agent_with(weights, self.steps)
            wins, games = validate(agent, self.settings, self._validation_deals, self.context.group)
        self.curve.append(Measurement(self.steps, self.seconds, wins, games))
        if self.best is self.curve[-1]:
            self.best_weights = weights
        return {"validation/win_rate": wins / games, "validation/games": float(games)}

    def _call_back(
        self, callbacks: list[Callback | None], signals: list[int]
    ) -> BaseException | None:
        """Return what a callback raised. That, `stop` or a signal in any process stops them all."""
        error = None
        try:
            for callback in filter(None, callbacks):
                callback(self)
        except BaseException as raised:
            error = raised
        own = self._is_stopping or error is not None, list(signals)
        everyone = self.context.group.all_gather("the end of on_update", own)
        if not signals:
            signals += [number for _, numbers in everyone for number in numbers]
        self._is_stopping = any(is_stopping or numbers for is_stopping, numbers in everyone)
        return error

    def _save_checkpoint(self) -> None:
        group = self.context.group
        self._require_finite_weights()
        envs = self.learner.envs
        own = envs.held_out_starts if isinstance(envs, TrainingEnvs) else set()
        held_out = set(self.settings.held_out_starts).union(*group.all_gather("its starts", own))
        self.settings = replace(self.settings, held_out_starts=tuple(sorted(held_out)))
        metadata, parts = gather_state(self.learner, group)
        if self.rank == 0:
            metadata |= {
                "parents": self.parents,
                "seconds": self.seconds,
                "curve": [*map(asdict, self.curve)],
                "recent_games": list(self._recent_games),
            }
            path = self.folder / run_folder.CHECKPOINT_FILE
            storage.save(path, self.settings, metadata, best=self.best_weights, **parts)
            self._saved_steps = self.steps
            self._save_other_files()
        self._saved_settings = self.settings

    def _save_other_files(self) -> None:
        """They all follow from the checkpoint, so a resume mends them."""
        path = self.folder / run_folder.POLICY_FILE
        metadata = asdict(self.best) | {"parents": self.parents}
        storage.save(path, self.settings, metadata, network=self.best_weights)
        run_folder.save_settings(self.folder, self.settings)
        run_folder.save_curve(self.folder, self.curve)

    def _restore(self, checkpoint: storage.Stored) -> None:
        metadata = checkpoint.metadata
        stored = checkpoint.settings
        try:
            self.seconds = metadata["seconds"]
            self._saved_steps = metadata["steps"]
            self.curve = [Measurement(**point) for point in metadata["curve"]]
        except KeyError as error:
            raise InputError(f"the checkpoint in {self.folder} lacks {error}") from None
        self.parents = metadata.get("parents", [])
        self._recent_games.extend(map(tuple, metadata.get("recent_games", [])))
        group = self.context.group
        restore_state(self.learner, group, checkpoint)
        self.best_weights = checkpoint.part("best") or group.from_first(
            "the best weights", lambda: self._best_weights_beside(checkpoint)
        )
        self._saved_settings = stored.sized()
        if self.share_done == 1:  # It trains no more, so it keeps the record of where it did.
            machine = {name: getattr(stored, name) for name in OF_THE_MACHINE}
            self.settings = replace(self.settings, objects=stored.objects, **machine)
        elif stored.processes != self.world_size and self.rank == 0:
            warnings.warn(
                f"this run had processes={stored.processes}, and goes on with {self.world_size}",
                stacklevel=1,
            )

    def _best_weights_beside(self, checkpoint: storage.Stored) -> dict[str, torch.Tensor]:
        """For a checkpoint that holds only the latest weights."""
        if self.best.steps == self.steps:
            return checkpoint.part("network")
        policy = storage.load(self.folder / run_folder.POLICY_FILE)
        if not policy.metadata.items() >= asdict(self.best).items():
            raise InputError(
                f"{self.folder / run_folder.POLICY_FILE} is not this run's best policy, and the "
                "checkpoint has no copy; use --init-from "
                f"{self.folder / run_folder.CHECKPOINT_FILE}"
            )
        return policy.part("network")
