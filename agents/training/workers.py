"""The other processes of a run: those that it starts on this machine, or those of torchrun."""

import atexit
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import cloudpickle
import loky
import torch
from torch import distributed

from ..core.copies import modules_behind
from ..core.plugins import provide_sources, users_sources
from ..jobs.cores import ONE_THREAD
from ..jobs.failures import Failure, attempt
from ..jobs.running import count_workers
from ..learners.base import Context
from ..learners.group import DIED, Group
from ..networks.devices import choose_device, keep_freed_memory
from .replica import Replica

_MOST_DEFAULT_CORES = 8
_PATIENCE = timedelta(days=7)  # `on_update` may take any time, and a death shows at once
# A worker leaves to the leader each signal that the leader handles, from its very first line.
_WORKER = """
import json, signal, sys
ignored, sys.path[:], *arguments = json.loads(sys.argv[1])
for number in ignored:
    signal.signal(number, signal.SIG_IGN)
from gaps_agents.training.workers import serve
serve(*arguments)
"""
_packing = threading.Lock()


def default_cores() -> int:
    physical = loky.cpu_count(only_physical_cores=True)
    return int(min(count_workers(None), physical, _MOST_DEFAULT_CORES))


def pack_context(context: Context) -> bytes:
    """The user's classes go as they are now, and not as a fresh import would make them."""
    with _packing:
        names = modules_behind(context.codes) - cloudpickle.list_registry_pickle_by_value()
        modules = [sys.modules[name] for name in names]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickled = cloudpickle.dumps(replace(context, group=Group()))
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
    return pickle.dumps((users_sources(), torch.get_default_dtype(), pickled))


def unpack_context(packed: bytes, group: Group) -> Context:
    sources, dtype, pickled = pickle.loads(packed)
    provide_sources(sources)
    torch.set_default_dtype(dtype)
    return replace(pickle.loads(pickled), group=group)


def local_group(context: Context) -> Group:
    """As many processes as the settings allow and the learner can keep busy. None starts yet."""
    settings = context.settings
    size = min(settings.threads, settings.envs, context.algorithm.function.max_processes(settings))
    if size <= 1 or choose_device(settings.device).type != "cpu":
        return Group()
    outcome = attempt(pack_context, context)
    if isinstance(outcome, Failure):
        warnings.warn(
            f"training on one core, as no worker can get a copy of your code: {outcome.error}",
            stacklevel=1,
        )
        return Group()
    return Group(0, size)


class Workers:
    """The followers of a local group. They talk over loopback, and none outlives the leader."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._processes: list[subprocess.Popen[bytes]] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        group = self._context.group
        if group.size == 1 or group.backend is not None:
            yield
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            try:
                self._start(Path(folder))
                yield
            except ChildProcessError:
                for failure in Path(folder).glob("failure-*"):
                    raise pickle.loads(failure.read_bytes()).error  # noqa: B904  It has its cause.
                raise
            finally:
                while self._processes:
                    with self._processes.pop() as process:
                        process.kill()
                group.backend = None

    def wake(self) -> None:
        """One that was suspended would keep the run from saving."""
        for process in self._processes if sys.platform != "win32" else ():
            process.send_signal(signal.SIGCONT)

    def _start(self, folder: Path) -> None:
        group = self._context.group
        (folder / "context").write_bytes(pack_context(self._context))
        handled = [one for one in signal.valid_signals() if callable(signal.getsignal(one))]
        ignored = [one for one in handled if one != getattr(signal, "SIGCHLD", None)]
        for rank in range(1, group.size):
            arguments = json.dumps([ignored, sys.path, str(folder), rank, group.size], default=str)
            command = [sys.executable, "-P", "-u", "-c", _WORKER, arguments]
            # In a group of its own, it misses what a terminal or a scheduler sends to ours.
            self._processes.append(
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, env=os.environ | ONE_THREAD, process_group=0
                )
            )
        while len(list(folder.glob("ready-*"))) < group.size - 1:
            if any(process.poll() is not None for process in self._processes):
                raise ChildProcessError(DIED)
            time.sleep(0.01)
        group.backend = _loopback_backend(folder, group)


def serve(place: str, rank: int, size: int) -> None:
    """The life of a local worker."""
    folder = Path(place)

    def quit_with_the_leader() -> None:
        os.read(0, 1)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    def work(group: Group) -> None:
        with warnings.catch_warnings(action="ignore"):  # the leader has shown them
            replica = Replica(unpack_context((folder / "context").read_bytes(), group))
        (folder / f"ready-{rank}").touch()
        group.backend = _loopback_backend(folder, group)
        keep_freed_memory()
        replica.follow()

    threading.Thread(target=quit_with_the_leader, daemon=True).start()
    group = Group(rank, size)
    failure = attempt(work, group)
    if isinstance(failure.error, ChildProcessError):  # another process has died
        time.sleep(1)  # if that was the leader, the thread clears up
    else:
        (folder / f"failure-{rank}").write_bytes(pickle.dumps(failure))
    os._exit(1)


def _loopback_backend(folder: Path, group: Group) -> Any:
    """By itself, gloo would listen on the address of the host's name."""
    gloo: Any = distributed.ProcessGroupGloo
    options = gloo._Options()
    options._devices = [gloo.create_device(hostname="127.0.0.1")]
    options._timeout = _PATIENCE
    store = distributed.FileStore(str(folder / "store"), group.size)
    return gloo(store, group.rank, group.size, options)


def torchrun_group(device: str) -> Group | None:
    """The processes that torchrun has started, if it has."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        return None
    if not distributed.is_initialized():
        backend = "gloo"
        if choose_device(device).type == "cuda":
            backend = "cpu:gloo,cuda:nccl"
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        distributed.init_process_group(backend, timeout=_PATIENCE)
        atexit.register(
            lambda: distributed.is_initialized() and distributed.destroy_process_group()
        )
    return Group(distributed.get_rank(), distributed.get_world_size(), distributed.group.WORLD)
