"""Cold starts and the cache of compiled code."""

import ast
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT

import gaps_agents
from gaps_env.engine.compiler.cache import _IS_COMPILED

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
PLAY = """
import gymnasium

env = gymnasium.make("gaps_env:Gaps-v1")
env.reset(seed=0)
print(env.step(env.unwrapped.game.legal_actions()[0]))
"""
FEATURES = "print(gymnasium.make('GapsFeatures-v0').reset(seed=0)[0].sum())"
FIRST_STEP = """
import gc, gymnasium, numba
from gaps_env.engine.compiler.jit import KERNELS

env = gymnasium.make("gaps_env:Gaps-v0")
env.reset(), env.step(0)
print([kernel.__name__ for kernel in KERNELS if kernel.signatures])
everything = [one for one in gc.get_objects() if isinstance(one, numba.core.dispatcher.Dispatcher)]
ours = [one for one in everything if one.py_func.__module__.startswith("gaps_env")]
routines = [one for one in ours if one.signatures and one not in KERNELS]
libraries = [one.overloads[one.signatures[0]].library for one in routines]
machine_code = {one.name for one in libraries if list(one.get_defined_functions())}
print({len(one.signatures) for one in routines}, machine_code)
print(gc.isenabled())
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


def start(folder, script, *arguments, package="gaps_agents", **variables):
    """Only our own kernels are cached, so the script passes for a module of ours."""
    (folder / package).mkdir(exist_ok=True)
    (folder / package / "__init__.py").touch()
    if not (folder / package / "script.py").exists():
        (folder / package / "script.py").write_text(script)
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", f"import {package}.script", *arguments]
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


def test_agents_kernels_take_no_constant_from_a_file_outside_the_caches_key():
    folder = Path(gaps_agents.__file__).parent
    keyed = {path for path in folder.rglob("*.py") if _IS_COMPILED.search(path.read_bytes())}
    assert keyed
    for path in keyed:
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ImportFrom) and node.level and node.module:
                source = path.parents[node.level - 1] / f"{node.module.replace('.', '/')}.py"
                constants = [one.name for one in node.names if one.name.isupper()]
                assert source in keyed or not constants, f"{path.name} could go stale"


@pytest.mark.slow
def test_a_users_kernel_sees_a_changed_constant_of_another_file(tmp_path):
    script = "from gaps_env.compiled import kernel\nfrom limits import MOST\n"
    script += "@kernel\ndef most():\n    return MOST\nprint(most())"
    for most in (1, 22):
        (tmp_path / "limits.py").write_text(f"MOST = {most}")
        assert start(tmp_path, script, package="mine").communicate() == (f"{most}\n", "")


@pytest.mark.slow
def test_a_new_version_prunes_only_those_that_nothing_has_used_for_a_month(tmp_path):
    def age(path):
        os.utime(path, (time.time() - 31 * 24 * 3600,) * 2)

    def cache_of(checkout):
        (tmp_path / checkout).mkdir(exist_ok=True)
        cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return compiles(tmp_path / checkout, f"{TINY}# {checkout}", **cache), cached(tmp_path)

    unused = cache_of("unused")[1]
    used = cache_of("used")[1] - unused
    foreign = tmp_path / "cache" / "gaps-env" / "notes" / "mine.bin"
    foreign.parent.mkdir()
    foreign.touch()
    for path in (tmp_path / "cache").rglob("*"):
        age(path)
    assert cache_of("used") == (False, unused | used | {foreign})
    left = cache_of("new")[1]
    assert left > used | {foreign}
    assert not any(path.parent.exists() for path in unused)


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
    assert compiles(tmp_path, full, NUMBA_CACHE_DIR=str(tmp_path / "gaps_agents/script.py/cache"))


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
    out, err = start(tmp_path, LATER_NUMBA + PLAY, MOVED_INSIDES["_cache"]).communicate()
    assert err.count("UserWarning: gaps-env will compile at every start") == 1, err
    assert out == subprocess.check_output([sys.executable, "-c", PLAY], text=True)


@pytest.mark.long
def test_an_env_plays_the_same_with_numbas_jit_disabled_for_others(tmp_path):
    others = "import numba; assert not hasattr(numba.njit(lambda: 0), 'py_func')"
    script = f"{PLAY}\n{FEATURES}\n{others}"
    expected = subprocess.check_output([sys.executable, "-c", PLAY + FEATURES], text=True)
    for is_cold in (True, False):
        out, err = start(tmp_path, script, NUMBA_DISABLE_JIT="1").communicate()
        assert (out, "compiling" in err) == (expected, is_cold), err


@pytest.mark.slow
def test_a_first_step_compiles_one_kernel_and_each_routine_once_with_no_machine_code(tmp_path):
    out, err = start(tmp_path, FIRST_STEP).communicate()
    assert out == "['step_one']\n{1} set()\nTrue\n", err


@pytest.mark.slow
def test_routines_compile_the_long_way_if_numbas_library_has_moved(tmp_path):
    moved = "from gaps_env.engine.compiler import linking; linking._PARTS += ('_moved',)\n"
    (tmp_path / "moved").mkdir()
    both = [start(tmp_path, DEAL), start(tmp_path / "moved", moved + DEAL)]
    board, other = (one.communicate()[0] for one in both)
    assert len(board.split()) == 52
    assert other == board
