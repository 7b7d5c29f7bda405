"""How work travels to a worker: once, and with the source of the user's own modules."""

import gc
import io
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import cloudpickle

from gaps_env import InputError

from ..core.plugins import provide_sources, users_sources
from .failures import attempt


class BuiltByWorkers:
    """An object that each worker makes for itself. It arrives as what `make()` returns there."""

    def __init__(self, made: Any, make: Callable[[], Any]) -> None:
        self.made, self._make = made, make

    def __reduce__(self) -> tuple[Any, ...]:
        return self._make, ()


class PackedWork:
    """The work that all jobs share. A worker opens it at its first job, and keeps it."""

    def __init__(self, work: Callable[[Any], Any], *, same_disk: bool) -> None:
        self._sources = users_sources()
        self._pickled = pack(work, same_disk=same_disk)

    def do(self, job: bytes) -> Any:
        """In a worker: the job's result, or its `Failure`."""
        try:
            return attempt(lambda job: self._work(pickle.loads(job)), job)
        except KeyboardInterrupt:  # a signal to this worker alone: as it dies, its job is redone
            os._exit(1)
        finally:
            with suppress(OSError):
                sys.stdout.flush()

    @cached_property
    def _work(self) -> Callable[[Any], Any]:
        provide_sources(self._sources)
        work = pickle.loads(self._pickled)
        gc.freeze()  # loky collects garbage every second, which is slow among torch's objects
        return work


def pack(thing: Any, *, same_disk: bool) -> bytes:
    output = io.BytesIO()
    try:
        (cloudpickle.Pickler if same_disk else _PicklerForOtherMachines)(output).dump(thing)
    except (TypeError, ValueError, RuntimeError, pickle.PicklingError) as error:
        raise InputError(
            f"the work cannot be copied to workers ({error}). Use one worker, or give the agent as "
            'NamedAgent("file.py:Class"), which each worker builds for itself'
        ) from error
    return output.getvalue()


class _PicklerForOtherMachines(cloudpickle.Pickler):
    """Making an object may need files that a machine lacks, so a copy goes along if it can."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, BuiltByWorkers):
            with suppress(Exception):
                return _make_or_copy, (thing._make, cloudpickle.dumps(thing.made))
        return super().reducer_override(thing)


def _make_or_copy(make: Callable[[], Any], copy: bytes) -> Any:
    try:
        return make()
    except OSError:
        return pickle.loads(copy)
