"""Starting a run, or going on with one."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gaps_env.checks import InputError

from ..core import run_folder
from ..core.code import stored_code
from ..learners.base import Context
from ..learners.group import Group
from ..networks import storage
from ..settings import Settings
from .configuring import BUILT_IN, Layer, new_context
from .trainer import Run
from .workers import default_cores, local_group

CHANGEABLE_ON_RESUME = ("minutes", "steps", "device", "threads", "test_games", "checkpoint_seconds")


def open_run(
    out: Path | None,
    layers: Sequence[Layer],
    group: Group | None = None,
    config: Path | None = None,
) -> Run:
    """A new run, or the same run where it stands. `group` is torchrun's."""
    checkpoint = None if out is None else _checkpoint_in(out)
    begun = checkpoint and checkpoint.settings
    context = new_context(
        layers,
        begun.threads if begun else default_cores(),
        begun,
        _parent_beside(config) if config else {},
    )
    return run_of(context, out, group)


def run_of(context: Context, out: Path | None, group: Group | None = None) -> Run:
    if out is None or not run_folder.is_run(out):
        if out is not None:
            run_folder.require_unused(out)
        run = Run(_with_group(context, group), Path())  # first, so that a refusal leaves no folder
        run.folder = run_folder.create_run(out, context.settings, context.copies).absolute()
        if context.initial is not None:  # so that the run can be repeated wherever it is copied to
            initial = context.initial
            facts = {"steps": initial.facts.get("steps"), "parents": initial.lineage[:-1]}
            storage.save(
                run.folder / run_folder.PARENT_FILE,
                initial.settings,
                facts,
                network=initial.part("network"),
            )
        return run
    require_same_run(context, out)
    if run_folder.changed_code(out, context.copies):  # before the first step, as after a bug
        with run_folder.held(out):
            for name in (run_folder.CURVE_FILE, run_folder.CHECKPOINT_FILE):
                (out / name).unlink(missing_ok=True)
            run_folder.save_files(out / run_folder.CODE_FOLDER, context.copies)
    return Run(_with_group(context, group), out, _checkpoint_in(out))


def require_same_run(context: Context, folder: Path) -> None:
    checkpoint = _checkpoint_in(folder)
    stored = checkpoint.settings if checkpoint else run_folder.settings_of(folder)
    if stored.init_from:  # an earlier release's sweep left the sizes to those weights
        stored = stored.changed(context.settings.network_options | stored.network_options)
    names = stored.sized().differences(context.settings)
    if names:
        advice = (
            "To change that, use --resume"
            if set(names) <= set(CHANGEABLE_ON_RESUME)
            else "Choose another --out"
        )
        raise InputError(
            f"{folder} holds a run with other settings: "
            f"{_contrast(names, stored.sized(), context.settings)}. {advice}"
        )
    changed = run_folder.changed_code(folder, context.copies)
    if changed and checkpoint and checkpoint.facts["steps"]:
        raise InputError(
            f"{folder} holds a run of other code: {', '.join(changed)} is no longer as in "
            f"{folder / run_folder.CODE_FOLDER}. Choose another --out, "
            "or use --resume to go on anyway"
        )


def resume_run(folder: Path, changes: dict[str, Any], group: Group | None = None) -> Run:
    """Go on from the last checkpoint. `minutes` or `steps` set a new total for the run."""
    filed = run_folder.settings_of(folder)
    checkpoint = _checkpoint_in(folder)
    stored = (checkpoint.settings if checkpoint else filed).sized()
    for role, built_in in BUILT_IN.items():
        stored_code(role, getattr(stored, role), changes.get(role), built_in)
    context = new_context(
        [vars(stored), changes],
        begun=checkpoint and stored,
        parents=_parent_beside(folder / run_folder.SETTINGS_FILE),
    )
    moved = {
        role: getattr(stored, role)
        for role, code in context.codes.items()
        if code.equals(getattr(stored, role))
    }
    context = replace(context, settings=context.settings.changed(moved))
    names = [
        name for name in stored.differences(context.settings) if name not in CHANGEABLE_ON_RESUME
    ]
    if names:
        raise InputError(
            f"a resumed run keeps its {_contrast(names, stored, context.settings)}. Only "
            f"{', '.join(CHANGEABLE_ON_RESUME)} may change. "
            "To train its weights in another way, use --init-from"
        )
    if set(filed.sized().differences(stored)) & set(filed.sized().differences(context.settings)):
        warnings.warn(f"edits to {run_folder.SETTINGS_FILE} do not count; give flags", stacklevel=2)

    run = Run(_with_group(context, group), folder, checkpoint)
    if run.share_done == 1 and {"minutes", "steps"} & set(stored.differences(run.settings)):
        raise InputError(
            f"minutes and steps are the run's total, and it has already had "
            f"{run.seconds / 60:.1f} minutes and {run.steps:,} steps"
        )
    changed = run_folder.changed_code(folder, context.copies)
    if changed and run.share_done < 1:
        copies = folder / run_folder.CODE_FOLDER / f"from-step-{run.steps}"
        run_folder.save_files(copies, context.copies)
        warnings.warn(
            f"{', '.join(changed)} has changed since the run began; {copies} keeps the new code",
            stacklevel=2,
        )
    return run


def _parent_beside(config: Path) -> dict[str, Path]:
    """The weights that a run was started from, if this is its settings file."""
    path = config.with_name(run_folder.PARENT_FILE)
    is_a_runs = config.name == run_folder.SETTINGS_FILE and path.exists()
    return {str(run_folder.settings_of(config.parent).init_from): path} if is_a_runs else {}


def _checkpoint_in(folder: Path) -> storage.Stored | None:
    path = folder / run_folder.CHECKPOINT_FILE
    if not path.exists() and (folder / run_folder.CURVE_FILE).exists():
        raise InputError(f"{folder} holds no {path.name}; use --init-from to train it further")
    return storage.load(path) if path.exists() else None


def _contrast(names: Sequence[str], stored: Settings, given: Settings) -> str:
    old, new = stored.flat(), given.flat()
    return "; ".join(f"{name} {old.get(name)!s:.80}, not {new.get(name)!s:.80}" for name in names)


def _with_group(context: Context, group: Group | None) -> Context:
    if group is None:
        return replace(context, group=local_group(context))
    most = min(context.settings.envs, context.algorithm.function.max_processes(context.settings))
    if group.size > most:
        raise InputError(
            f"torchrun started {group.size} processes, "
            f"but these settings can keep only {max(most, 1)} busy"
        )
    return replace(context, group=group)
