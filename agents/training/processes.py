"""Starting a run's processes with torch's launcher, and joining those that torchrun started."""

import logging
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import loky
import psutil
import torch
from torch import distributed
from torch.multiprocessing.spawn import ProcessExitedException, start_processes

from ..core.signals import stop_signals
from ..jobs.cores import safe_path
from ..learners.group import DIED, PATIENCE, Group
from ..networks.devices import choose_device

_MOST_DEFAULT_THREADS = 8
_SECONDS_TO_END = 3  # Once one process has ended, the others have nothing left to save.


def is_launched() -> bool:
    """Whether this is one of the processes of torchrun, or of `launch`."""
    return distributed.is_torchelastic_launched()


def count_threads(asked: int | None) -> int:
    """For each process. More threads than cores would only wait for each other."""
    neighbours = int(os.environ["LOCAL_WORLD_SIZE"]) if is_launched() else 1
    physical = min(loky.cpu_count(only_physical_cores=True), _MOST_DEFAULT_THREADS)
    return max(min(asked or physical // neighbours, loky.cpu_count() // neighbours), 1)


def take_device(name: str) -> torch.device:
    """`cuda` means another GPU in each process of a machine, while there are enough."""
    if name in ("auto", "cuda") and is_launched() and torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return choose_device(name)


def join_group() -> Group:
    """The processes that were launched with this one. Alone, it needs no gloo."""
    if not is_launched() or os.environ["WORLD_SIZE"] == "1":
        return Group()
    if not distributed.is_initialized():
        store, rank, size = next(distributed.rendezvous("env://"))
        # After a restart, the store still holds the addresses of the processes that died.
        restart = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        store = distributed.PrefixStore(f"gaps/{restart}", store)
        # The first machine's name may mean loopback to itself, but never to the last machine.
        if rank == size - 1:
            store.set("address", _own_address_towards(os.environ["MASTER_ADDR"]))
        _start_gloo(store, rank, size, _own_address_towards(store.get("address").decode()))
    return Group(distributed.get_rank(), distributed.get_world_size())


def launch(main: Callable[[], int], count: int) -> int:
    """Run `main` in new processes, which listen on loopback only, and return its exit status."""

    def pass_on(number: int) -> None:
        # On Windows the console tells every process itself, and `kill` would end one unsaved.
        for process in multiprocessing.active_children() if sys.platform != "win32" else ():
            with suppress(ProcessLookupError):
                os.kill(process.pid or 0, number)
                os.kill(process.pid or 0, signal.SIGCONT)  # A suspended one could not save.

    logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, stop_signals(sys.maxsize, pass_on):
        with safe_path():
            processes = start_processes(_serve, (count, folder, main), count, join=False)
        try:
            while not processes.join(grace_period=_SECONDS_TO_END):
                pass
        except ProcessExitedException as ending:
            if ending.exit_code < 0:
                raise ChildProcessError(f"{DIED} ({ending})") from None
            return ending.exit_code
    return 0


def _serve(rank: int, size: int, folder: str, main: Callable[[], int]) -> None:
    def quit_with_the_launcher(launcher: Any) -> None:
        launcher.join()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    launcher = multiprocessing.parent_process()
    threading.Thread(target=quit_with_the_launcher, args=(launcher,), daemon=True).start()
    # The user's code finds what it would find under torchrun.
    ranks = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
    os.environ.update({name: str(number) for name, number in ranks.items()})
    os.environ["TORCHELASTIC_RUN_ID"] = "gaps"
    os.environ.pop("GLOO_SOCKET_IFNAME", None)
    _start_gloo(distributed.FileStore(os.path.join(folder, "store"), size), rank, size, "127.0.0.1")
    try:
        sys.exit(main())
    except Exception:  # The launcher would show only the error of the first process to end.
        sys.exit(traceback.format_exc())


def _start_gloo(store: distributed.Store, rank: int, size: int, address: str) -> None:
    """By itself, gloo listens on the address of the host's name, which is 127.0.1.1 on Debian."""
    for interface, addresses in psutil.net_if_addrs().items():
        if any(known.address == address for known in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    distributed.init_process_group(
        "gloo", store=store, rank=rank, world_size=size, timeout=PATIENCE
    )


def _own_address_towards(host: str) -> str:
    """Connecting a UDP socket sends nothing, but makes the system choose a route."""
    port = os.environ["MASTER_PORT"]
    family, kind, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM))
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return str(probe.getsockname()[0])
