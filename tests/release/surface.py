"""What a program can reach, as plain data that can be stored and compared."""

import contextlib
import dataclasses
import inspect
import io
import pkgutil
import random
import re

import gymnasium as gym
import numpy as np

from gaps_agents.cli import main


def arguments_of(function):
    """[name, kind, default] for each parameter; the default is None if there is none."""
    return [
        [one.name, one.kind.name, None if one.default is one.empty else repr(one.default)]
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]


def describe(path):
    """The arguments of a function or a class, and those of the members that our code defines."""
    found = pkgutil.resolve_name(path)
    members = {"": arguments_of(found)}
    if dataclasses.is_dataclass(found):
        members |= {field.name: None for field in dataclasses.fields(found)}
    for owner in getattr(found, "__mro__", ()):
        if owner.__module__.startswith("gaps_"):
            for name in (name for name in vars(owner) if not name.startswith("_")):
                member = getattr(found, name)
                members[name] = arguments_of(member) if inspect.isroutine(member) else None
    return members


def flags_of(command):
    with contextlib.redirect_stdout(io.StringIO()) as shown, contextlib.suppress(SystemExit):
        main([command, "--help"])
    listed = re.findall(r"^\W (--\w[\w-]*)(?:, (--[\w-]+))?", shown.getvalue(), re.MULTILINE)
    return sorted({flag for pair in listed for flag in pair if flag})


def episode_of(env_id, steps=150):
    """All that an id shows to a seeded player of legal moves, across its resets."""
    env, choices = gym.make(env_id, deals="validation"), random.Random(0)
    observation, info = env.reset(seed=0)
    rows = []
    for _ in range(steps):
        legal = np.flatnonzero(info["action_mask"])
        observation, *outcome, info = env.step(legal[int(choices.random() * len(legal))])
        rows.append((observation, info["action_mask"], (*outcome, info["deal"])))
        if outcome[1]:
            observation, info = env.reset()
    observations, masks, outcomes = map(np.array, zip(*rows, strict=True))
    return {"observations": observations[::5], "masks": masks, "outcomes": outcomes}
