"""Processes that work in step, and can sum arrays between them.

They meet over pipes and sum in shared memory, so nothing listens on any port, and a dead process
shows at once as a closed pipe.
"""

import multiprocessing
import os
import pickle
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.reduction import ForkingPickler
from multiprocessing.util import Finalize
from typing import Any

import numpy as np
from loky.backend import get_context

from ..core.signals import STOP_SIGNALS
from ..jobs.cores import ONE_THREAD, follow_parent
from ..jobs.failures import Failure
from ..jobs.packing import PackedWork

_SLOT_BYTES = 1 << 19  # longer arrays pass in pieces, as containers have little shared memory
_AWAKE_SECONDS = 0.005
_give_way = getattr(os, "sched_yield", lambda: time.sleep(0))
Work = Callable[["Peer", Any], Any]
_peer: "Peer"  # in a worker


class Peer:
    """One of `size` processes. That of rank 0 leads: it has a pipe to each of the others."""

    def __init__(self, rank: int = 0, size: int = 1, slots: Any = None) -> None:
        self.rank, self.size, self._slots = rank, size, slots
        self.pipes: list[Any] = []
        self._turn = 0

    def sum(self, values: np.ndarray) -> None:
        """Replace a vector by the sum of everyone's, which is the same to the last bit for all."""
        if self.size == 1:
            return
        slots = np.frombuffer(self._slots.memory, values.dtype).reshape(2, self.size, -1)
        for start in range(0, len(values), slots.shape[2]):
            piece = values[start : start + slots.shape[2]]
            self._turn ^= 1  # a slow peer may still be reading the slots of the last turn
            rows = slots[self._turn, :, : len(piece)]
            rows[self.rank] = piece
            self._meet()
            rows.sum(0, out=piece)

    def map(self, work: Work, jobs: Sequence[Any]) -> list[Any]:
        """As the leader: do the first job with `work`, while each worker does another."""
        self._send(jobs[1:])
        return [work(self, jobs[0]), *self._receive()]

    def _meet(self) -> None:
        if self.rank == 0:
            self._receive()
        self._send([None] * len(self.pipes))
        if self.rank != 0:
            self._receive()

    def _send(self, messages: Sequence[Any]) -> None:
        for pipe, message in zip(self.pipes, messages, strict=True):
            with suppress(ConnectionError):  # the next `_receive` tells what became of it
                pipe.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def _receive(self) -> list[Any]:
        messages = []
        for pipe in self.pipes:
            try:
                _await(pipe)
                messages.append(pipe.recv())
            except (EOFError, OSError):
                raise ChildProcessError("a training process died, perhaps out of memory") from None
            if isinstance(messages[-1], Failure):
                raise messages[-1].error
        return messages


def _await(pipe: Any) -> None:
    """Stay awake for a moment. A process that sleeps is slow to wake, and may lose its core."""
    end = time.perf_counter() + _AWAKE_SECONDS
    while time.perf_counter() < end and not pipe.poll():
        _give_way()  # on a busy machine, the process that we wait for may need this very core


class _Slots:
    """Shared memory with no name, which the system frees however its users end."""

    def __init__(self, memory: Any) -> None:
        self.memory = memory

    def __reduce__(self) -> tuple[Any, ...]:  # loky's pickler cannot hand it to a child
        return _slots_from, (bytes(ForkingPickler.dumps(self.memory)),)


def _slots_from(pickled: bytes) -> _Slots:
    return _Slots(pickle.loads(pickled))


@contextmanager
def leading(size: int, work: Work) -> Iterator[Peer]:
    """Start `size - 1` workers, each with a copy of `work`. None outlives this process."""
    packed = PackedWork(partial(_as_peer, work), same_disk=True)
    slots = _Slots(multiprocessing.RawArray("B", 2 * size * _SLOT_BYTES))
    leader = Peer(0, size, slots)
    lifeline, our_end = multiprocessing.Pipe(duplex=False)
    with lifeline, our_end, ExitStack() as cleanup:
        # Also at Python's exit, which waits for its children. A close would not reach the workers
        # if this process had forked meanwhile.
        dismiss = Finalize(None, our_end.send, (None,), exitpriority=0)
        try:
            for rank in range(1, size):
                ours, theirs = multiprocessing.Pipe()
                leader.pipes.append(cleanup.enter_context(ours))
                arguments = Peer(rank, size, slots), theirs, lifeline
                worker = get_context("loky").Process(target=_serve, args=arguments, env=ONE_THREAD)
                with theirs:
                    worker.start()
                cleanup.callback(worker.join)
            leader._send([packed] * (size - 1))
            yield leader
        finally:
            dismiss()


def _serve(peer: Peer, pipe: Any, lifeline: Any) -> None:
    global _peer
    _peer, peer.pipes = peer, [pipe]
    follow_parent(lifeline)
    for number in STOP_SIGNALS:  # they reach a whole group, and the leader needs us to save
        signal.signal(number, signal.SIG_IGN)
    with suppress(EOFError, OSError):
        packed = pipe.recv()
        while True:
            _await(pipe)
            pipe.send(packed.do(pipe.recv_bytes()))


def _as_peer(work: Work, job: Any) -> Any:
    return work(_peer, job)
