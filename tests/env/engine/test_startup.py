"""Cold starts and the cache of compiled code."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT

# The engine's own shuffle, without the rules, which would take far longer to compile.
DEAL = """
from gaps_env import Rules
from gaps_env.engine.compiler.jit import kernel
from gaps_env.engine.rounds import blank_games
from gaps_env.engine.shuffle import RANDOM, deal_round

@kernel
def shuffle(games):
    deal_round(games[0].board, games[0].key, 0, RANDOM)

shuffle(games := blank_games(Rules(), 1))
print(*games["board"]["cells"].reshape(4, -1)[:, :13].flat)
"""
# A kernel that compiles in no time, and bakes in one of the engine's constants.
TINY = """
from gaps_env.engine.board import GAP
from gaps_env.engine.compiler.jit import kernel

@kernel
def plus_gap(number):
    return number + GAP

print(plus_gap(1) - GAP, plus_gap(0.5) - GAP)
"""
# The same answers by way of the parts of Numba that call helpers outside the compiled code.
ROUNDABOUT = """
import numpy as np
from gaps_env.compiled import kernel

@kernel
def roundabout(word):
    return int(hash(word) == hash("word")), np.ones(1)[np.random.randint(1)] / 2

print(*roundabout("word"))
"""
RIGHT = "1 0.5\n"
# Ways in which a later Numba could move what the cache uses. None of them troubles Numba itself.
MOVED_INSIDES = {
    "a module": "del numba.core.serialize; sys.modules['numba.core.serialize'] = None",
    "rtsys": "numba.core.runtime.rtsys = None",
    "_rebuild": "del numba.core.compiler.CompileResult._rebuild",
    "_reduce": "del numba.core.compiler.CompileResult._reduce",
    "_cache": "reword(Dispatcher, r'self\\._cache\\b', 'self._store')",
    "a hook's name": "NullCache.load = NullCache.load_overload; "
    "del NullCache.load_overload, NullCache.__base__.load_overload; "
    "reword(Dispatcher, 'load_overload', 'load')",
    "a hook's arguments": "NullCache.load_overload = lambda *_, flags: None; "
    "reword(Dispatcher, r'load_overload\\(sig, self.targetctx', r'\\g<0>, flags=0')",
}
LATER_NUMBA = """
import inspect, re, sys, textwrap, warnings
import numba
from numba.core.caching import NullCache
from numba.core.dispatcher import Dispatcher

def reword(owner, old, new):
    for name in ("__init__", "compile"):
        source, made = textwrap.dedent(inspect.getsource(getattr(owner, name))), {}
        exec(re.sub(old, new, source), vars(inspect.getmodule(owner)), made)
        setattr(owner, name, made[name])

numba.njit(lambda: 0)()
warnings.simplefilter("always")
exec(sys.argv[1])
"""


def start(folder, script, *arguments, **variables):
    if not (folder / "script.py").exists():
        (folder / "script.py").write_text(script)
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "script.py", *arguments]
    return subprocess.Popen(command, cwd=folder, env=env, text=True, **pipes)


def compiles(folder, script=TINY, **variables):
    out, err = start(folder, script, **variables).communicate()
    assert out == RIGHT, err
    assert "Warning" not in err
    return "compiling" in err


def cached(folder):
    return {path for path in (folder / "cache").rglob("*") if path.is_file()}


@pytest.mark.slow
def test_cold_starts_at_once_then_a_warm_one_then_a_changed_callee(tmp_path):
    shutil.copytree(ROOT / "gaps_env", tmp_path / "gaps_env")
    both = [start(tmp_path, DEAL), start(tmp_path, DEAL)]
    (board, notice), other = (one.communicate() for one in both)
    assert len(board.split()) == 52
    assert other[0] == board
    assert "compiling" in notice + other[1]
    assert start(tmp_path, DEAL).communicate() == (board, "")

    callee = tmp_path / "gaps_env" / "engine" / "shuffle.py"
    callee.write_text(callee.read_text().replace("0x9E3779B97F4A7C15", "0x9E3779B97F4A7C17"))
    new_board = start(tmp_path, DEAL).communicate()[0]
    assert new_board != board
    assert sorted(new_board.split()) == sorted(board.split())
    assert not list((tmp_path / "gaps_env").rglob("*.nbi"))  # the install is never written to


@pytest.mark.slow
def test_a_changed_constant_is_never_stale(tmp_path):
    shutil.copytree(ROOT / "gaps_env", tmp_path / "gaps_env")
    assert compiles(tmp_path)
    with open(tmp_path / "gaps_env" / "engine" / "board.py", "a") as source:
        source.write("GAP += 1\n")
    assert compiles(tmp_path)


@pytest.mark.slow
def test_any_kernel_runs_from_the_cache_in_a_process_that_compiled_nothing(tmp_path):
    assert compiles(tmp_path, ROUNDABOUT)
    assert not compiles(tmp_path)


def test_the_engine_takes_no_constant_from_a_file_outside_the_caches_key():
    for path in (ROOT / "gaps_env" / "engine").glob("*.py"):
        assert not re.search(r"^(from|import) (\.\.|gaps_env)", path.read_text(), re.MULTILINE)


@pytest.mark.slow
def test_a_damaged_cache_costs_one_compilation(tmp_path):
    assert compiles(tmp_path)
    for damage in (lambda raw: b"", lambda raw: raw[:900] + bytes(900) + raw[1800:-1]):
        for path in cached(tmp_path):
            path.write_bytes(damage(path.read_bytes()))
        assert compiles(tmp_path)
    assert not compiles(tmp_path)


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_costs_a_compilation(tmp_path):
    pytest.importorskip("resource")
    full = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512))\n{TINY}"
    assert compiles(tmp_path, full, PYTHONDONTWRITEBYTECODE="1")
    assert all(path.stat().st_size == 512 for path in cached(tmp_path))
    assert compiles(tmp_path, full, NUMBA_CACHE_DIR=str(tmp_path / "script.py" / "cache"))


@pytest.mark.slow
def test_two_kinds_of_cpu_never_write_the_same_file(tmp_path):
    assert compiles(tmp_path)
    ours = cached(tmp_path)
    shutil.rmtree(tmp_path / "cache")  # as the other CPU finds it, if both start at once
    assert compiles(tmp_path, NUMBA_CPU_NAME="generic")
    assert ours.isdisjoint(cached(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("moved", MOVED_INSIDES)
def test_the_cache_gives_way_with_one_warning_if_numbas_insides_move(tmp_path, moved):
    if moved == "_rebuild":  # which only a filled cache calls
        assert start(tmp_path, LATER_NUMBA + TINY, "").communicate()[0] == RIGHT
    before = cached(tmp_path)
    out, err = start(tmp_path, LATER_NUMBA + TINY, MOVED_INSIDES[moved]).communicate()
    assert out == RIGHT, err
    assert err.count("UserWarning: gaps-env will compile at every start") == 1, err
    assert cached(tmp_path) == before


@pytest.mark.long
def test_an_env_plays_the_same_once_the_cache_has_given_way(tmp_path):
    play = "import gymnasium as g; e = g.make('gaps_env:Gaps-v1'); e.reset(seed=0)\n"
    play += "print(e.step(e.unwrapped.game.legal_actions()[0]))"
    out, err = start(tmp_path, LATER_NUMBA + play, MOVED_INSIDES["_cache"]).communicate()
    assert err.count("UserWarning: gaps-env will compile at every start") == 1, err
    assert out == subprocess.check_output([sys.executable, "-c", play], text=True)
