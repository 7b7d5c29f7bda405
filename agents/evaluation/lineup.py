"""The agents of a comparison, from their names on a command line."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from ..core.interface import offers_of
from ..core.plugins import is_plugin_name, sources_of
from ..core.run_folder import describe_settings, group_by_seed, runs_in
from ..loading.names import BUILT_IN, is_stored, split_options, takes_option
from ..settings import Settings


def with_sweeps_opened(names: Iterable[str]) -> list[str]:
    opened: list[str] = []
    for text in names:
        name = split_options(text)[0]
        inside = runs_in(Path(name)) if name not in BUILT_IN and os.path.isdir(name) else []
        opened += [f"{run}{text.removeprefix(name)}" for run in inside] or [text]
    return opened


def with_options_varied(text: str, vary: Mapping[str, Sequence[Any]]) -> list[str]:
    """A name for each combination of those options that the agent takes and was not given."""
    name, given = split_options(text)
    axes = [
        [f",{option}={value}" for value in values]
        for option, values in vary.items()
        if option not in given and takes_option(name, option)
    ]
    return [text + "".join(options) for options in product(*axes)]


def seed_groups(agents: Mapping[str, Any]) -> dict[str, list[str]]:
    """The names that differ in a training seed alone, under a name for what they share.

    These are runs with the same settings and options, and agents with an option called `seed`.
    What a user's code returns says nothing of the method, even if it holds a run's network.
    """
    trained = {
        text: own
        for text, agent in agents.items()
        if (own := offers_of(agent).settings) and is_stored(split_options(text)[0])
    }
    methods = group_by_seed(trained.items())
    others = list(methods) if len(methods) > 1 else [Settings()]
    labels = {
        name: describe_settings(settings, others) or "default settings"
        for settings, names in methods.items()
        for name in names
    }
    groups: dict[str, dict[Any, str]] = {}
    for text in agents:
        name, options = split_options(text)
        seed = trained[text].seed if text in trained else options.pop("seed", None)
        if seed is not None:
            shared = [labels.get(text, name), *(f"{key}={options[key]}" for key in sorted(options))]
            groups.setdefault(",".join(shared), {}).setdefault(seed, text)
    return {
        f"{label} (seeds)" if label in agents else label: list(group.values())
        for label, group in groups.items()
        if len(group) > 1
    }


def fingerprint(text: str) -> str:
    """It changes with a loaded agent's name, its options, its source and the files they name."""
    name, options = split_options(text)
    digest = hashlib.sha256(os.fsencode(text))
    for part in (name, *options.values()):
        if not isinstance(part, str) or part in BUILT_IN:
            continue
        if os.path.exists(part):
            inside = sorted(Path(part).iterdir()) if os.path.isdir(part) else [Path(part)]
            for status in map(Path.stat, filter(Path.is_file, inside)):
                digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
        elif is_plugin_name(part):
            for source in sources_of(part):
                digest.update(source)
    return digest.hexdigest()
