"""Jobs on a Ray cluster. Inputs and results travel through Ray, so workers need no shared disk."""

import logging
import os
import signal
import socket
from collections.abc import Callable, Generator, Sequence
from importlib import import_module
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from gaps_env import InputError

from ..core.versions import code_digest
from .failures import Failure
from .packing import PackedWork, pack

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_AUTH_MODE", "token")

import ray

_RETRIES = 10  # of a job whose worker or node dies
_opened: dict[Any, PackedWork] = {}  # in a worker: the latest packed, by its reference


def run_on_cluster(
    work: Callable[[Any], Any], jobs: Sequence[Any], address: str
) -> Generator[tuple[int, Any], None, None]:
    if not ray.is_initialized():
        _connect(address)
    remote = ray.remote(num_cpus=1, max_retries=_RETRIES)(_checked_job(code_digest()))
    packed = [
        ray.put(PackedWork(work, same_disk=False))
    ]  # in a list, or Ray fetches it for each job
    waiting = iter(enumerate(jobs))
    running: dict[Any, int] = {}
    try:
        while True:
            room = 2 * max(1, int(ray.cluster_resources().get("CPU", 1))) - len(running)
            for index, job in islice(waiting, max(room, 0)):
                running[remote.remote(packed, pack(job, same_disk=False))] = index
            if not running:
                return
            for finished in ray.wait(list(running))[0]:
                yield running.pop(finished), _outcome_of(finished)
    finally:
        for unfinished in running:
            ray.cancel(unfinished, force=True)


def _connect(address: str) -> None:
    _check_reachable(address)
    our_handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ray.exceptions.RayError, RuntimeError) as error:  # no token; another Ray or Python
        raise ConnectionError(f"cannot join the Ray cluster at {address}: {error}") from None
    if callable(our_handler) and signal.getsignal(signal.SIGTERM) is not our_handler:  # Ray's now
        signal.signal(signal.SIGTERM, our_handler)


def _checked_job(drivers_digest: str) -> Callable[[list[Any], bytes], Any]:
    """A closure travels by value, so it also runs where gaps-env is another commit, or absent.

    It returns the name of such a machine, or else the job's outcome.
    """
    package = __name__.partition(".")[0]

    def job(packed: list[Any], job: bytes) -> Any:
        try:
            digest = import_module(f"{package}.core.versions").code_digest()
        except ImportError:
            digest = None
        if digest != drivers_digest:
            return socket.gethostname(), None
        return None, import_module(f"{package}.jobs.cluster").do_job(packed[0], job)

    return job


def do_job(packed: Any, job: bytes) -> Any:
    # Ray's handler raises SystemExit, which would pass for the job's own failure.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if packed not in _opened:
        _opened.clear()
        _opened[packed] = ray.get(packed)
    return _opened[packed].do(job)


def _outcome_of(reference: Any) -> Any:
    try:
        odd_machine, outcome = ray.get(reference)
    except ray.exceptions.RayError as error:
        return Failure(ChildProcessError(f"the Ray cluster could not finish a job: {error}"))
    if odd_machine is not None:
        raise InputError(
            f"the worker on {odd_machine} does not have the same gaps-env as this machine; "
            "install the same commit on every machine"
        )
    return outcome


def _check_reachable(address: str) -> None:
    """Ray retries a wrong address for many minutes, and starts a cluster if it is given none."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(f"the Ray address must be HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        raise ConnectionError(f"no Ray cluster answers at {address} ({error})") from None
