"""The docstrings' examples run, and the help that is made of docstrings is whole and plain."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

import gaps_agents
import gaps_env
from gaps_agents.cli import COMMANDS
from gaps_agents.settings import OUR_SETTINGS, RECORDED


def modules_with_examples():
    for package in (gaps_env, gaps_agents):
        folder = Path(package.__file__).parent
        for path in sorted(folder.rglob("*.py")):
            if ">>> " in path.read_text("utf-8"):
                yield ".".join([package.__name__, *path.relative_to(folder).with_suffix("").parts])


@pytest.mark.slow
@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_its_examples_run(name, tmp_path, monkeypatch):
    if name == "gaps_env.jax":
        pytest.importorskip("jax")
    monkeypatch.chdir(tmp_path)
    # With no globals, an example must import all that it uses.
    failed, attempted = doctest.testmod(importlib.import_module(name), globs={}, verbose=False)
    assert attempted
    assert not failed


@pytest.mark.parametrize("learner", OUR_SETTINGS)
def test_the_help_of_train_names_every_setting(learner):
    names = OUR_SETTINGS[learner]().flat().keys() - set(RECORDED)
    assert {name for name in names if f"`{name}`" not in inspect.getdoc(gaps_agents.train)} == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_no_empty_type_or_default(command, gaps):
    shown = " ".join(gaps(command, "--help").out.replace("│", "").split())
    assert f"usage: gaps {command}" in shown
    assert not re.search(r"\{None\}|\[\[|\(default: (None|''|)\)", shown)
