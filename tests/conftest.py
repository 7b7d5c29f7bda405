import gc
import os
import re
import signal
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # Tests import torch before we could set it.
# A shell's background job ignores Ctrl-C, and the tests' child processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(50_000)  # with torch loaded, every full collection takes tenths of a second
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
collect_ignore = ["test_jax.py"]  # it needs JAX, so it runs only when it is named


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    def fails_with(self, words):
        return self.status != 0 and words in self.err and not self.out


@pytest.fixture
def gaps(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder. A traceback would fail the test."""
    from gaps_agents.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())  # Users' files add their folders to it.
    monkeypatch.setenv("COLUMNS", "120")

    def run(line, *more):
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        # With an empty cache, whichever test comes first would hear this.
        return Finished(status, out, re.sub(r"gaps-env: compiling;.*\n", "", err))

    return run


@pytest.fixture(autouse=True)
def _forget_plugin_folders(monkeypatch):
    """Each test stands for a process of its own, whose helpers clash with no other test's."""
    from gaps_agents.core import plugins

    monkeypatch.setattr(plugins, "_folders", set(plugins._folders))
