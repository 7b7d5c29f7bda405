"""Modules of earlier releases that have moved. Programs and SB3 zips still name the old paths."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# An old module, and the modules that now hold its names.
_MOVED = {
    "cluster": "jobs.cluster",
    "dataset": "evaluation.dataset",
    "locking": "jobs.locking",
    "parallel": "jobs.running",
    "ppo.agent": "networks.agent",
    "ppo.curves": "training.curves",
    "ppo.features": "networks.chains",
    "ppo.networks": "networks.building",
    "ppo.optimizer": "networks.soap",
    "ppo.runs": "run_folder networks.storage",
    "ppo.settings": "settings",
    "ppo.storage": "networks.storage",
    "ppo.sweep": "training.sweep",
    "ppo.threads": "networks.devices",
    "ppo.training": "training.trainer",
    "search.agent": "planners.search",
    "search.solver": "solver.solving",
    "search.survey": "solver.survey",
    "solver.agent": "planners.solver",
    "solver.analysis": "analysis.fatal_moves",
    "training.runs": "run_folder",
}


class _Aliases(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and old in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for new in _MOVED[module.__name__.partition(".")[2]].split():
            names = vars(import_module(f"{__package__}.{new}"))
            vars(module).update({name: names[name] for name in names if name[0] != "_"})


sys.meta_path.append(_Aliases())
