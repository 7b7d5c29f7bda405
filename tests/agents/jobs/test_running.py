"""Jobs on local workers."""

import errno
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import pytest

from gaps_agents.core.locking import exclusive
from gaps_agents.jobs.failures import Failure
from gaps_agents.jobs.running import attempt_jobs, run_jobs

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and locks")


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.slow
def test_a_death_costs_no_other_job_and_a_deadly_job_fails_alone(tmp_path):
    def work(job):
        with open(tmp_path / job, "a") as starts:
            starts.write("+")
        if job == "deadly":
            os._exit(9)
        while not (tmp_path / "given up").exists():
            time.sleep(0.02)
        return job

    outcomes = attempt_jobs(work, ["deadly", "long", "last"], workers=2)
    index, failure = next(outcomes)
    (tmp_path / "given up").touch()
    assert (index, type(failure), sorted(outcomes)) == (0, Failure, [(1, "long"), (2, "last")])
    assert "died 4 times" in str(failure.error)
    assert [(tmp_path / job).read_text() for job in ("deadly", "long")] == ["++++", "+"]


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_any_error_comes_back_with_its_message_and_traceback(workers):
    class NeedsTwo(Exception):
        def __init__(self, one, other):
            super().__init__(f"{one} and {other}")

    class HoldsLock(Exception):
        def __init__(self):
            super().__init__("locked")
            self.lock = threading.Lock()

    def failing_work(job):
        raise [NeedsTwo("this", "that"), HoldsLock(), StopIteration(), SystemExit(), KeyError(7)][
            job
        ]

    errors = {i: one.error for i, one in attempt_jobs(failing_work, range(5), workers=workers)}
    for index, words in enumerate(["this and that", "locked", "StopIteration", "SystemExit", "7"]):
        assert words in str(errors[index])
        assert "in failing_work" in "".join(traceback.format_exception(errors[index]))
    assert type(errors[4]) is KeyError


@pytest.mark.slow
def test_work_travels_once_to_workers_with_one_thread_each(tmp_path, monkeypatch):
    class Work:
        def __init__(self):
            self.arrivals = tmp_path / "arrivals"

        def __setstate__(self, state):
            with open(state["arrivals"], "a") as arrivals:
                arrivals.write("+")

        def __call__(self, job):
            import threadpoolctl

            return {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}

    pytest.importorskip("threadpoolctl")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert [threads for _, threads in run_jobs(Work(), range(20), workers=2)] == [{1}] * 20
    assert (tmp_path / "arrivals").read_text() == "++"


def test_by_default_there_are_as_many_workers_as_loky_allows(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # as a container's quota would
    assert {pid for _, pid in run_jobs(lambda job: os.getpid(), range(4), workers=None)} == {
        os.getpid()
    }


def test_work_that_cannot_be_copied_is_explained():
    with pytest.raises(ValueError, match=r"cannot pickle.*NamedAgent"):
        list(run_jobs(threading.Lock().acquire, [False, False], workers=2))


ENDLESS = """
import fcntl, pathlib, time
from gaps_agents.jobs.running import run_jobs

def work(job):
    with open(f"{job}.lock", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        pathlib.Path(f"{job}.started").touch()
        time.sleep(1000)

list(run_jobs(work, "ab", workers=2))
"""


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_workers_end_with_their_parent(tmp_path, name):
    import fcntl

    def is_free(path):
        with open(path) as file:
            try:
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
            except BlockingIOError:
                return False

    (tmp_path / "unguarded.py").write_text(ENDLESS)
    parent = subprocess.Popen([sys.executable, "unguarded.py"], cwd=tmp_path)
    wait_until(lambda: len(list(tmp_path.glob("*.started"))) == 2 or parent.poll() is not None)
    parent.send_signal(getattr(signal, name))
    assert parent.wait(300) == -getattr(signal, name)
    wait_until(lambda: all(map(is_free, tmp_path.glob("*.lock"))))


@posix_only
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_with_no_locks_is_named_as_the_cause(tmp_path, monkeypatch, code):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    (tmp_path / ".lock").touch()  # as a killed process leaves it
    with pytest.warns(match="has no locks"), exclusive(tmp_path / ".lock", Path("run")):
        pass


@pytest.mark.slow
def test_a_failure_comes_alone_with_neither_pgrep_nor_psutil(monkeypatch, recwarn):
    monkeypatch.setattr("loky.backend.utils.psutil", None)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ZeroDivisionError):
        list(run_jobs(lambda seconds: time.sleep(seconds) or 1 / 0, [0, 60], workers=2))
    assert [str(warning.message) for warning in recwarn] == []
