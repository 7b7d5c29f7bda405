"""Starting a run, or going on with one. Only the first process looks at its folder."""

import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gaps_env import InputError

from ..core import run_folder
from ..core.code import stored_code
from ..core.versions import code_digest
from ..learners.base import Context
from ..learners.group import Group
from ..networks import storage
from ..settings import OF_THE_MACHINE, Settings, layer_of
from .configuring import BUILT_IN, new_context
from .processes import join_group
from .trainer import Run

CHANGEABLE_ON_RESUME = ("minutes", "steps", "test_games", "checkpoint_seconds", "group")
_NOT_COMPARED = (*OF_THE_MACHINE, "held_out_starts", "objects")


class FoundRun(NamedTuple):
    """What a run's folder holds."""

    folder: Path
    settings: Settings
    checkpoint: storage.Stored | None

    @property
    def steps(self) -> int:
        return self.checkpoint.metadata["steps"] if self.checkpoint else 0


def open_run(
    out: str | os.PathLike[str] | None,
    resume: str | os.PathLike[str] | bool,
    config: str | os.PathLike[str] | Mapping[str, Any] | None,
    changes: dict[str, Any],
    has_callback: bool = False,
    more_files: Mapping[str, bytes] | None = None,
) -> Run:
    """A new run, or the same run where it stands. The first four are as for `train`.

    `more_files` are kept beside the run's own code, as a record.
    """
    is_resumed = not isinstance(resume, bool)
    if resume is True and out is None:
        raise InputError("resume=True needs the run's folder, as in train(out, resume=True)")
    if is_resumed and (out is not None or config is not None):
        raise InputError(
            "--resume keeps the run's folder and settings, so drop --out and --config. "
            "Or drop --resume: with the same --out and settings, a run goes on by itself"
        )
    place = out if isinstance(resume, bool) else resume
    folder = None if place is None else Path(place)
    group = join_group()
    with group.failing_together():
        callback = {"on_update"} if any(group.all_gather("the start", has_callback)) else set()
        found = group.from_first("the run's folder", lambda: find_run(folder))
        if not is_resumed:
            context = _context_as_given(found, config, changes, {*changes, *callback}, group)
        elif found is None:
            raise InputError(f"{folder} is not a run's folder: it has no settings.json")
        else:
            context = _context_as_stored(found, changes, group)
        context.files.update(more_files or {})
        _require_agreement(context.settings, group)

        objects = sorted({*context.settings.objects, *callback})
        if found and found.steps and objects and resume is False:
            raise InputError(
                f"{folder} holds a run already, and nothing can tell whether you have changed "
                f"your {' or '.join(objects)} since. If not, go on with "
                "train(out, ..., resume=True). If you have, choose another folder"
            )
        if found:  # A reward, a network or a learner has been asked for by name already.
            run_folder.require_objects(found.folder, {"on_update"} & set(objects), callback)
        return run_in(folder, context, found, is_resumed)


def find_run(folder: Path | None) -> FoundRun | None:
    """The checkpoint's settings count, so `settings.json` may be damaged or edited."""
    if folder is None:
        return None
    path = folder / run_folder.CHECKPOINT_FILE
    if path.exists():
        checkpoint = storage.load(path)
        return FoundRun(folder, checkpoint.settings, checkpoint)
    if not run_folder.is_run(folder):
        return None
    if (folder / run_folder.CURVE_FILE).exists():
        raise InputError(f"{folder} holds no {path.name}; use --init-from to train it further")
    return FoundRun(folder, run_folder.settings_of(folder), None)


def run_in(
    folder: Path | None, context: Context, found: FoundRun | None, is_resumed: bool = False
) -> Run:
    """Build the run, and only then write to its folder, so that a refusal leaves no trace.

    Unless it `is_resumed`, a run that was `found` must be the same, and one that never took a
    step starts afresh.
    """
    if not is_resumed and context.group.rank == 0:
        require_same_run(context, found)
    checkpoint = found.checkpoint if found and (is_resumed or found.steps) else None
    run = Run(context, folder or Path(), checkpoint)

    def write_folder() -> Path:
        if found and checkpoint:
            _record_changes(run, found)
            return run.folder
        made = found.folder if found else run_folder.create_run(folder, context.settings)
        with run_folder.held(made):
            run_folder.save_files(made / run_folder.CODE_FOLDER, context.files)
            if parent := context.initial:  # With a copy, a run repeats wherever it is moved to.
                metadata = {"steps": parent.metadata.get("steps"), "parents": parent.lineage[:-1]}
                path = made / run_folder.PARENT_FILE
                storage.save(path, parent.settings, metadata, network=parent.part("network"))
        return made.absolute()

    run.folder = context.group.from_first("a folder for the run", write_folder)
    return run


def require_same_run(context: Context, found: FoundRun | None) -> None:
    """Refuse other settings, and other contents of the files that they name."""
    if found is None:
        return
    stored = found.settings
    if stored.init_from:  # An earlier release's sweep left the sizes to those weights.
        stored = stored.changed(context.settings.network_options | stored.network_options)
    if differences := _contrast(stored.sized().flat(), context.settings.flat()):
        is_changeable = differences.keys() <= set(CHANGEABLE_ON_RESUME)
        advice = "To change that, use --resume" if is_changeable else "Choose another --out"
        raise InputError(
            f"{found.folder} holds a run with other settings: {'; '.join(differences.values())}. "
            f"{advice}"
        )
    for code in context.codes.values():
        changed = run_folder.changed_files(found.folder, code.files())
        if changed and code.is_named and found.steps:
            raise InputError(
                f"{found.folder} holds a run of other code: {', '.join(changed)} is no longer as "
                f"in {found.folder / run_folder.CODE_FOLDER}. Choose another --out, "
                "or use --resume to go on anyway"
            )


def _context_as_given(
    found: FoundRun | None,
    config: str | os.PathLike[str] | Mapping[str, Any] | None,
    changes: dict[str, Any],
    given: set[str],
    group: Group,
) -> Context:
    parent = None
    if isinstance(config, str | os.PathLike):
        filed = run_folder.read_config(Path(config), given)
        if Path(config).name == run_folder.SETTINGS_FILE:
            parent = _parent_in(Path(config).parent)
    else:
        filed = layer_of({} if config is None else config)
        run_folder.require_objects(Path("config"), filed.get("objects", ()), given)
    begun = found.settings if found and found.steps else None
    return new_context([filed, changes], group, begun, parent)


def _context_as_stored(found: FoundRun, changes: dict[str, Any], group: Group) -> Context:
    """`minutes` or `steps` set a new total for the run."""
    stored = found.settings.sized()
    for role, built_in in BUILT_IN.items():
        stored_code(role, getattr(stored, role), changes.get(role), built_in)
    layer = stored.by_name() | {"processes": 1}
    if stored.processes != group.size:
        layer["threads"] = None
    parent = group.from_first("the first weights", lambda: _parent_in(found.folder))
    context = new_context([layer, changes], group, stored if found.checkpoint else None, parent)
    # The same code may have moved to another file.
    moved = {
        role: getattr(stored, role)
        for role, code in context.codes.items()
        if code.equals(getattr(stored, role))
    }
    settings = context.settings.changed(moved)
    differences = _contrast(stored.flat(), settings.flat())
    if fixed := [text for name, text in differences.items() if name not in CHANGEABLE_ON_RESUME]:
        raise InputError(
            f"a resumed run keeps its {'; '.join(fixed)}. Only "
            f"{', '.join(CHANGEABLE_ON_RESUME + OF_THE_MACHINE)} may change. "
            "To train its weights in another way, use --init-from"
        )
    seconds = found.checkpoint.metadata.get("seconds", 0) if found.checkpoint else 0
    if {"minutes", "steps"} & set(differences) and settings.progress(found.steps, seconds) == 1:
        raise InputError(
            f"minutes and steps are the run's total, and it has already had "
            f"{seconds / 60:.1f} minutes and {found.steps:,} steps"
        )
    return replace(context, settings=settings)


def _require_agreement(settings: Settings, group: Group) -> None:
    """Machines may differ in their cores, but in nothing that the processes learn by."""
    own = settings.flat() | {"gaps-env's code": code_digest()}
    everyone = group.all_gather("the check of the settings", own)
    for rank, other in enumerate(everyone):
        if differences := _contrast(other, everyone[0]):
            raise InputError(
                f"process {rank} differs from process 0: it has {'; '.join(differences.values())}"
            )


def _record_changes(run: Run, found: FoundRun) -> None:
    with suppress(InputError):
        filed = run_folder.settings_of(found.folder).sized().flat()
        edited = _contrast(filed, found.settings.sized().flat())
        if edited.keys() & _contrast(filed, run.settings.flat()).keys():
            warnings.warn("edits to settings.json do not count; give flags", stacklevel=1)
    changed = run_folder.changed_files(found.folder, run.context.files)
    if changed and run.share_done < 1:
        copies = found.folder / run_folder.CODE_FOLDER / f"from-step-{run.steps}"
        run_folder.save_files(copies, run.context.files)
        warnings.warn(
            f"{', '.join(changed)} has changed since the run began; {copies} keeps the new code",
            stacklevel=1,
        )


def _parent_in(folder: Path) -> storage.Stored | None:
    """A run's own copy of the weights that it was started from."""
    path = folder / run_folder.PARENT_FILE
    return storage.load(path) if path.exists() else None


def _contrast(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, str]:
    """Each flat setting that differs in what a run learns, with the difference in words."""
    return {
        name: f"{name} {first.get(name)!s:.80}, not {second.get(name)!s:.80}"
        for name in {**first, **second}
        if first.get(name) != second.get(name) and name not in _NOT_COMPARED
    }
