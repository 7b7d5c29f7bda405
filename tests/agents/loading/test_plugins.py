"""Users' agents, with any number of workers."""

import json
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

from gaps_agents import NamedAgent, evaluate, load

AWKWARD = """
import functools, os, sys, threading
from awkward_helper import FIRST

@functools.lru_cache
def index():
    return FIRST + SET_WHEN_BUILT

class Agent:
    def __init__(self):
        global SET_WHEN_BUILT
        SET_WHEN_BUILT = 0
        self.lock, self.log = threading.Lock(), open("builds", "a")
        print("+", end="", file=self.log, flush=True)

    def reset(self, seed=None):
        print("chatter")
        print("more", file=sys.__stdout__)
        os.write(1, b"and from C")

    def act(self, game):
        return game.legal_actions()[index()]
"""


@pytest.mark.long
def test_what_plays_with_one_worker_plays_with_two_and_leaves_the_json_alone(tmp_path):
    (tmp_path / "a.py").write_text(AWKWARD)
    (tmp_path / "awkward_helper.py").write_text("FIRST = 0")
    line = (
        "evaluate a.py:Agent --games 60 --ranks 5 --no-twos-move --json --csv {0}.csv --workers {0}"
    )
    for workers in (1, 2):
        arguments = [sys.executable, "-m", "gaps_agents", *line.format(workers).split()]
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert done.stderr.count("chatter") == 60
        assert json.loads(done.stdout)["games"] == 60
    assert (tmp_path / "1.csv").read_text() == (tmp_path / "2.csv").read_text()
    assert len((tmp_path / "builds").read_text()) == 1 + (1 + 2)


@pytest.mark.slow
def test_a_loaded_agent_is_copied_as_it_is_now_and_a_named_one_is_built_anew(tmp_path):
    (tmp_path / "b.py").write_text(
        "import functools\n"
        "@functools.cache\n"
        "def same(action): return action\n"
        "class Agent:\n"
        "    def __init__(self, action): self.action = action\n"
        "    def reset(self, seed): pass\n"
        "    def act(self, game): return same(self.action)\n"
    )
    loaded = load(f"{tmp_path}/b.py:Agent", action=None)
    loaded.action = 64
    for agent in (loaded, NamedAgent(f"{tmp_path}/b.py:Agent", action=64)):
        results = evaluate(agent, 2, max_steps=3, batch_size=1, workers=2)
        assert results.games["illegal_actions"].tolist() == [3, 3]


@pytest.mark.parametrize("name", ["{}.py:Agent", "{}:Agent"])
@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("imports_badly", "import not_installed_anywhere"),
        ("opens_badly", "open('absent')"),
        ("exits_at_import", "raise SystemExit"),
        ("exits_when_built", "Agent = lambda: __import__('sys').exit()"),
    ],
)
def test_a_bug_in_an_agents_file_keeps_its_traceback(gaps, name, file, source):
    Path(f"{file}.py").write_text(f"\n{source}")
    with pytest.raises((ImportError, OSError, RuntimeError)) as caught:
        gaps("evaluate", name.format(file))
    assert f'{file}.py", line 2' in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("name", ["absent:Agent", "json.absent:Agent", "os.absent:Agent"])
def test_a_wrong_name_gets_one_line(gaps, name):
    assert gaps("evaluate", name).fails_with("No module named")
