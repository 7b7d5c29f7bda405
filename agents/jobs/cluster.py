"""Jobs on a Ray cluster. Inputs and results travel through Ray, so workers need no shared disk."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import cloudpickle

from gaps_env.checks import InputError

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import ray

_RETRIES = 10  # of a job whose worker or node dies


def run_on_cluster(
    work: Callable[[Any], Any], jobs: Sequence[Any], address: str
) -> Iterator[tuple[int, Any]]:
    if not ray.is_initialized():
        _connect(address)
    remote = ray.remote(num_cpus=1, max_retries=_RETRIES)(_run_job)
    shared_work, our_version = ray.put(cloudpickle.dumps(work)), version("gaps-env")
    waiting = iter(enumerate(jobs))
    running: dict[Any, int] = {}
    try:
        while True:
            room = 2 * max(1, int(ray.cluster_resources().get("CPU", 1))) - len(running)
            for index, job in islice(waiting, max(room, 0)):
                running[remote.remote(our_version, shared_work, cloudpickle.dumps(job))] = index
            if not running:
                return
            for finished in ray.wait(list(running))[0]:
                yield running.pop(finished), _result_of(finished)
    finally:
        for unfinished in running:
            ray.cancel(unfinished, force=True)


def _connect(address: str) -> None:
    _check_reachable(address)
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except ray.exceptions.RayError as error:  # such as a missing token
        raise ConnectionError(f"cannot join the Ray cluster at {address}: {error}") from None


def _run_job(drivers_version: str, work: bytes, job: bytes) -> Any:
    if version("gaps-env") != drivers_version:
        raise InputError(f"a worker has gaps-env {version('gaps-env')}, not {drivers_version}")
    return cloudpickle.loads(work)(cloudpickle.loads(job))


def _result_of(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None  # the same error as a local run would give
    except ray.exceptions.RayError as error:
        raise ChildProcessError(f"the Ray cluster could not finish a job: {error}") from None


def _check_reachable(address: str) -> None:
    """Ray retries a wrong address for many minutes, and starts a cluster if it is given none."""
    if address == "auto":
        return
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not parts.hostname or not parts.port:
        raise InputError(f"the Ray address must be HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except OSError as error:
        raise ConnectionError(f"no Ray cluster answers at {address} ({error})") from None
