"""Whatever stops `gaps evaluate`, finished work is kept, and a part is never shown as a whole."""

import csv
import errno
import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from gaps_agents.core.setup import Setup
from gaps_agents.evaluation.comparison import Comparison
from gaps_agents.evaluation.journal import Journal, read_journal
from gaps_agents.evaluation.lineup import line_up
from gaps_env import Rules

# It notes each game, and on the 26th runs whatever the file `trouble` holds.
FRAGILE = """
import os, pathlib, signal
class Agent:
    games = 0
    def reset(self, seed=None):
        self.games += 1
        with open("games", "a") as log: log.write("+")
        if self.games == 26 and os.path.exists("trouble"):
            exec(pathlib.Path("trouble").read_text())
    def act(self, game):
        return game.legal_actions()[0]
"""
LINE = "evaluate greedy fragile.py:Agent --games 40 --ranks 6 --no-twos-move --workers 1"


@pytest.fixture(autouse=True)
def _fragile_agent(tmp_path):
    (tmp_path / "fragile.py").write_text(FRAGILE)


def games_played():
    return len(Path("games").read_text())


def rows_by_agent(path):
    return Counter(
        row["agent"] for row in csv.DictReader(Path(path).read_text("utf-8").splitlines())
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_keeps_the_finished_agents_and_the_same_command_resumes(gaps, name, request):
    number = getattr(signal, name)
    previous = signal.signal(number, lambda *_: pytest.fail("the command has no handler"))
    request.addfinalizer(lambda: signal.signal(number, previous))
    Path("trouble").write_text(f"signal.raise_signal(signal.{name})")
    line = f"{LINE} --json --csv g.csv --save-lost lost"
    stopped = gaps(line)
    report = json.loads(stopped.out)
    assert stopped.status == 128 + number
    assert [agent["name"] for agent in report["agents"]] == ["greedy"]
    assert report["unfinished"] == ["fragile.py:Agent"]
    assert rows_by_agent("g.csv") == {"greedy": 40}
    assert "the same command resumes" in stopped.err

    Path("trouble").unlink()
    resumed = gaps(line)
    assert (resumed.status, games_played()) == (0, 26 + 8 + 20)
    assert "unfinished" not in resumed.out
    assert os.listdir("runs") == []
    assert gaps(f"{LINE} --csv whole.csv --save-lost whole").status == 0
    assert Path("g.csv").read_text() == Path("whole.csv").read_text()
    records = [{p.name: p.read_text() for p in Path(f).iterdir()} for f in ("lost", "whole")]
    assert records[0] == records[1]


def test_a_failing_agent_costs_no_other_and_once_mended_starts_afresh(gaps, capsys):
    Path("trouble").write_text("1 / 0")
    with pytest.raises(ZeroDivisionError):
        gaps(f"{LINE} --csv g.csv")
    shown = capsys.readouterr().out
    assert ("greedy" in shown, "Not finished: fragile.py:Agent" in shown) == (True, True)
    assert rows_by_agent("g.csv") == {"greedy": 40}
    Path("trouble").unlink()
    Path("fragile.py").write_text(FRAGILE + "# mended")
    assert (gaps(LINE).status, games_played()) == (0, 26 + 40)


def test_a_kill_costs_only_the_games_since_the_last_save(gaps, monkeypatch):
    monkeypatch.setattr("gaps_agents.evaluation.journal.SECONDS_BETWEEN_SAVES", 0)
    Path("trouble").write_text("import shutil; shutil.copy('j.jsonl', 'at-the-kill.jsonl')")
    gaps(f"{LINE} --out j.jsonl --csv whole.csv")
    Path("trouble").unlink()
    Path("torn.jsonl").write_bytes(Path("at-the-kill.jsonl").read_bytes()[:-30])
    for replayed in (8, 16):
        assert gaps(f"{LINE} --out torn.jsonl --csv g.csv").status == 0
        assert games_played() == 40 + 30 + replayed
        assert Path("g.csv").read_text() == Path("whole.csv").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "played"),
    [
        ("--games 50", 8 + 10),
        ("--games 5", 8),
        ("--seed 1", 40),
        ("--max-steps 9", 40),
        ("--redeals 1", 40),
        ("--env Gaps-v0", 40),
    ],
)
def test_kept_games_count_only_under_the_same_terms(gaps, change, played):
    gaps(f"{LINE} --out j.jsonl")
    gaps(f"{LINE} --out j.jsonl --csv kept.csv {change}")
    assert games_played() == 40 + played
    gaps(f"{LINE} --csv fresh.csv {change}")
    assert Path("kept.csv").read_text() == Path("fresh.csv").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("other", ["--envs GapsPuzzle-7-v0 --games 2", "--games 2"])
def test_saved_games_go_only_once_all_of_them_were_used(gaps, other):
    line = "benchmark fragile.py:Agent --workers 1 --envs GapsPuzzle-5-v0 --games 40"
    Path("trouble").write_text("raise KeyboardInterrupt")
    gaps(line)
    Path("trouble").unlink()
    assert ("resuming" in gaps(f"{line} {other}").err) == (other == "--games 2")
    before = games_played()
    assert (gaps(line).status, games_played() - before, os.listdir("runs")) == (0, 8 + 20, [])


@pytest.mark.slow
def test_an_agent_starts_afresh_for_its_own_helpers_but_not_for_its_neighbours(gaps, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("kept_a.py").write_text(f"import kept_helper\n{FRAGILE}")
    Path("kept_b.py").write_text(f"import kept_extra\n{FRAGILE}")
    Path("kept_helper.py").write_text("from kept_deep import *")
    Path("kept_deep.py").touch(), Path("kept_extra.py").touch()
    flags = "--games 3 --max-steps 2 --workers 1 --out k.jsonl"
    gaps(f"evaluate kept_a:Agent {flags}"), gaps(f"evaluate kept_a:Agent kept_b:Agent {flags}")
    assert games_played() == 3 + 3 + 3
    Path("kept_deep.py").write_text("# changed")
    gaps(f"evaluate kept_a:Agent kept_b:Agent {flags}")
    assert games_played() == 9 + 3 + 3
    rows = [json.loads(row) for row in Path("k.jsonl").read_text().splitlines()[1:]]
    assert [row["agent"] for row in rows] == ["kept_a:Agent", "kept_b:Agent", "kept_a:Agent"]


def test_a_full_disk_still_shows_the_results(gaps, monkeypatch):
    def no_room(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("os.fsync", no_room)
    finished = gaps(f"{LINE} --json --csv g.csv")
    assert (finished.status, len(json.loads(finished.out)["agents"])) == (1, 2)
    assert "g.csv: No space left" in finished.err


@pytest.mark.long
def test_files_are_written_whoever_reads_the_output_and_in_whatever_encoding(tmp_path):
    (tmp_path / "日.py").write_text(FRAGILE)
    line = "evaluate 日.py:Agent --games 5 --ranks 6 --max-steps 5 --csv g.csv"
    arguments = [sys.executable, "-m", "gaps_agents", *line.split()]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u65e5.py" in subprocess.check_output(arguments, cwd=tmp_path, env=env)
    (tmp_path / "g.csv").unlink()
    (tmp_path / "日.py").write_text(FRAGILE + "print('chatter')")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    unheard = subprocess.Popen(arguments, cwd=tmp_path, env=env, **pipes)
    unheard.stdout.close()
    assert unheard.wait() == 0
    assert rows_by_agent(tmp_path / "g.csv") == {"日.py:Agent": 5}


def test_a_file_of_another_kind_is_left_alone(gaps):
    assert gaps(f"{LINE} --out fragile.py").fails_with("choose another --out")
    assert Path("fragile.py").read_text() == FRAGILE


WEIGHED = """
import numpy as np
class A:
    def __init__(self): self.w = np.load("w.npy")
    def reset(self, seed=None): pass
    def act(self, game): return max(game.legal_actions(), key=self.w.__getitem__)
"""


@pytest.mark.parametrize("command", ["evaluate --env", "benchmark --envs"])
def test_games_are_played_again_once_a_file_of_the_agents_own_has_changed(gaps, command):
    def wins(*more):
        name, flag = command.split()
        line = f"{name} mine.py:A {flag} GapsPuzzle-5-v0 --games 100 --workers 1 --json"
        return re.search(r'"win_rate": ([\d.]+)', gaps(line, *more).out)[1]

    Path("mine.py").write_text(WEIGHED)
    for sign, expected in ((1, "0.22"), (-1, "0.31"), (-1, "0.31"), (1, "0.22")):
        np.save("w.npy", sign * np.arange(65))
        assert wins("--out", "g.jsonl") == wins() == expected


def test_a_command_removes_only_its_own_saved_games(tmp_path):
    def play(name, journal):
        Comparison(line_up([name]), [Setup("Gaps-v1", Rules())], 5).play(journal)

    path = tmp_path / "passing.jsonl"
    with Journal(path, keep=False) as second:
        with Journal(path) as first:
            play("greedy", first)
        play("random", second)
        second.save()
    assert [row["agent"] for row in read_journal(path)] == ["greedy"]
