"""The agents of a comparison, from their names, and which of them are seeds of one method."""

import hashlib
import os
import warnings
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from operator import length_hint
from pathlib import Path
from typing import Any, NamedTuple

from gaps_env.checks import InputError, check_int

from ..core.interface import Agent, capabilities_of, require_agent
from ..core.methods import pool_seeds
from ..core.naming import Spec, spell, takes_option
from ..core.plugins import is_plugin_name, module_name, sources_of
from ..core.run_folder import is_finished, runs_in, settings_of
from ..loading.names import BUILT_IN, factory_of, load_spec, parse_agent
from .report import CONTROL

MAX_POINTS = 1000

Name = str | os.PathLike[str]
Agents = Sequence[Name] | Mapping[str, Agent | Name | Sequence[Agent | Name]]
Varied = Mapping[str, Sequence[Any]]


class Contestant(NamedTuple):
    """An agent, with what a report must know of it."""

    agent: Agent
    spec: Spec
    """What the user called it."""
    method: Spec
    """What it shares with the agents of its other training seeds."""
    fingerprint: str | None = None
    """It changes when the agent does. Nothing tells that of an object, which has none."""

    @property
    def name(self) -> str:
        return self.marked(self.spec)

    @property
    def has_own_code(self) -> bool:
        return any(map(is_plugin_name, _parts_of(self.spec)))

    def marked(self, label: Spec) -> str:
        """A label with any caveat in it, so that no table, file or plot can drop that."""
        training = capabilities_of(self.agent).training
        caveats = "; ".join(training.caveats) if training else ""
        return f"({caveats}) {label}" if caveats else str(label)


def line_up(agents: Agents, vary: Varied | None = None) -> list[Contestant]:
    """Load the agents, with each combination of the options in `vary` that they take."""
    axes = _axes_of(vary or {})
    if isinstance(agents, Mapping):
        contestants = [c for name in agents for c in _seeds_of(str(name), agents[name], axes)]
    else:
        by_name = {contestant.name: contestant for contestant in _seeds_of("agent", agents, axes)}
        contestants = _pooled(list(by_name.values()))
    if not contestants:
        raise InputError("name at least one agent")
    for option in axes:
        if not any(option in contestant.spec.texts for contestant in contestants):
            raise InputError(f"none of the named agents takes the option {option!r}")
    return contestants


def baseline(spec: Spec) -> Contestant:
    """One of our agents, whatever the current folder holds."""
    return Contestant(BUILT_IN[spec.name](**spec.options), spec, spec, _fingerprint(spec))


def control_spec(width: int) -> Spec:
    return Spec(CONTROL, {"beam": str(width)})


def baselines_for(beam: int | None) -> list[Contestant]:
    """The agents that a run is shown beside. A beam needs its control."""
    controls = [] if beam is None else [control_spec(beam)]
    return [baseline(spec) for spec in (*controls, Spec("greedy"), Spec("random"))]


def _axes_of(vary: Varied) -> dict[str, list[str]]:
    if not isinstance(vary, Mapping):
        raise InputError('vary maps options to their values, as in {"beam": [1, 4, 16]}')
    for option, values in vary.items():
        is_name = all(part.isidentifier() for part in str(option).split("."))
        if not is_name or isinstance(values, str) or not length_hint(values):
            raise InputError(f"cannot vary {option!r}: give an option's name and a list of values")
    check_int("the number of combinations to vary", prod(map(len, vary.values())), 0, MAX_POINTS)
    return {option: list(dict.fromkeys(map(_as_typed, values))) for option, values in vary.items()}


def _as_typed(value: Any) -> str:
    return spell(value) if isinstance(value, list | tuple | dict) else str(value)


def _seeds_of(method: str, given: Any, axes: Mapping[str, list[str]]) -> list[Contestant]:
    seeds = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if not seeds:
        raise InputError(f"name at least one agent for the method {method!r}")
    contestants = []
    for number, seed in enumerate(seeds, 1):
        if not isinstance(seed, str | os.PathLike):
            spec = Spec(f"{method} {number}")
            contestants.append(Contestant(require_agent(seed), spec, Spec(method)))
            continue
        for named in _with_sweep_opened(parse_agent(os.fspath(seed))):
            for varied in _variations(named, axes):
                spec = parse_agent(named.plus(varied))
                agent = load_spec(spec)
                training = capabilities_of(agent).training
                is_said = spec.texts.keys() & {"beam", "sample"}
                if training and training.beam and _is_path(spec.name) and not is_said:
                    spec = spec.plus({"beam": str(training.beam)})
                shared = Spec(method, varied).without("seed")
                contestants.append(Contestant(agent, spec, shared, _fingerprint(spec)))
    return contestants


def _with_sweep_opened(spec: Spec) -> list[Spec]:
    runs = runs_in(Path(spec.name))
    unfinished = [str(run) for run in runs if not is_finished(run)]
    if runs and len(unfinished) == len(runs):
        raise InputError(f"no run in {spec.name} is finished; name one, to play it as it stands")
    if unfinished:
        warnings.warn(f"unfinished runs are left out: {', '.join(unfinished)}", stacklevel=1)
    return [_for_run(spec, run) for run in runs if str(run) not in unfinished] or [spec]


def _for_run(sweep: Spec, run: Path) -> Spec:
    """In a sweep, `network=` is for the runs that need it, and stands for its whole file."""
    spec = Spec(str(run), sweep.texts)
    stored = Spec.parse(settings_of(run).network).name
    if not is_plugin_name(stored):
        return spec.without("network")
    is_same_file = stored.rpartition(":")[0] == spec.texts.get("network", "").rpartition(":")[0]
    return spec.plus({"network": stored}) if is_same_file else spec


def _variations(spec: Spec, axes: Mapping[str, list[str]]) -> list[dict[str, str]]:
    """Each combination of those options that the agent takes and was not given."""
    options = [
        option
        for option in axes
        if option not in spec.texts
        if takes_option(factory_of(spec.name), option.partition(".")[0])
    ]
    combinations = product(*(axes[option] for option in options))
    return [dict(zip(options, texts, strict=True)) for texts in combinations]


def _pooled(contestants: Sequence[Contestant]) -> list[Contestant]:
    """Give one method to the seeds of a run, and to agents that differ in an option `seed` alone.

    What a user's code returns says nothing of the method, even if it holds a run's network.
    """
    runs = {
        Path(contestant.spec.name): settings
        for contestant in contestants
        if _is_path(contestant.spec.name)
        if (settings := capabilities_of(contestant.agent).settings)
    }
    labels = {path: method.name for method in pool_seeds([*runs.items()]) for path in method.paths}
    groups: dict[str, list[int]] = {}
    methods = {}
    for index, contestant in enumerate(contestants):
        spec = contestant.spec
        texts = dict(sorted(spec.texts.items()))
        if Path(spec.name) in runs:
            methods[index] = Spec(labels[Path(spec.name)], texts).without("network")
        elif "seed" in texts:
            methods[index] = Spec(spec.name, texts).without("seed")
        if index in methods:
            groups.setdefault(str(methods[index]), []).append(index)

    pooled = [contestant._replace(method=contestant.spec) for contestant in contestants]
    own_names = {str(contestant.spec) for contestant in contestants}
    for label, indices in groups.items():
        # Two spellings of one agent are not two seeds.
        seeds = {_seed_of(contestants[index].spec): index for index in reversed(indices)}
        run = runs.get(Path(contestants[indices[0]].spec.name))
        if len(seeds) > 1 or (run and run.group):
            for index in seeds.values():
                method = methods[index]
                if label in own_names and len(seeds) > 1:
                    method = Spec(f"{method.name} (seeds)", method.texts)
                pooled[index] = pooled[index]._replace(method=method)
    return pooled


def _seed_of(spec: Spec) -> object:
    return Path(spec.name), spec.options.get("seed")


def _is_path(name: str) -> bool:
    return name not in BUILT_IN and os.path.exists(name)


def _parts_of(spec: Spec) -> list[str]:
    return [spec.name, *spec.texts.values()]


def _fingerprint(spec: Spec) -> str:
    """It changes with a loaded agent's name, its options, its source and the files they name."""
    digest = hashlib.sha256(os.fsencode(str(spec)))
    for part in _parts_of(spec):
        if _is_path(part):
            inside = sorted(Path(part).iterdir()) if os.path.isdir(part) else [Path(part)]
            for status in map(Path.stat, filter(Path.is_file, inside)):
                digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
        elif is_plugin_name(part):
            digest.update(b"".join(source for _, source in sources_of(module_name(part)).values()))
    return digest.hexdigest()
