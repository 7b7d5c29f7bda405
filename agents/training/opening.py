"""Starting a run, or going on with one. Only the first process looks at its folder."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gaps_env.checks import InputError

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
    if resume is True and out is None:
        raise InputError("resume=True needs the run's folder, as in train(out, resume=True)")
    if not isinstance(resume, bool) and (out is not None or config is not None):
        raise InputError(
            "--resume keeps the run's folder and settings, so drop --out and --config. "
            "Or drop --resume: with the same --out and settings, a run goes on by itself"
        )
    place = out if isinstance(resume, bool) else resume
    folder = None if place is None else Path(place)
    group = join_group()
    with group.failing_together():
        has_callback = any(group.all_gather("the start of train", has_callback))
        given = [*changes, "on_update"] if has_callback else list(changes)
        found = group.from_first("the run's folder", lambda: find_run(folder) if folder else None)
        if isinstance(resume, bool):
            context = _context_as_given(found, config, changes, given, group)
        elif found is None:
            raise InputError(
                f"{folder} is not a run's folder: it has no {run_folder.SETTINGS_FILE}"
            )
        else:
            context = _context_as_stored(found, changes, group)
        context = replace(context, files=context.files | dict(more_files or {}))
        _require_agreement(context.settings, group)

        if found is not None and found.steps and resume is False:
            _refuse_objects(found, context.settings, has_callback)
        elif found is not None and resume is not False:
            needed = {"on_update"} & set(found.settings.objects)
            code = found.folder / run_folder.CODE_FOLDER
            run_folder.require_objects(found.folder, needed, given, code)
        return run_in(folder, context, found, is_resumed=not isinstance(resume, bool))


def find_run(folder: Path) -> FoundRun | None:
    """The checkpoint's settings count, so `settings.json` may be damaged or edited."""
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
    group = context.group
    if group.rank == 0 and found is not None and not is_resumed:
        require_same_run(context, found)
    elif group.rank == 0 and found is None and folder is not None:
        run_folder.require_unused(folder)
    goes_on = found is not None and (is_resumed or found.steps > 0)
    run = Run(context, folder or Path(), found.checkpoint if found and goes_on else None)

    def prepare_folder() -> Path:
        if found is None:
            return _create_folder(folder, context).absolute()
        if goes_on:
            _record_changes(run, found)
        else:
            with run_folder.held(found.folder):
                _copy_parent(found.folder, context)
                run_folder.save_files(found.folder / run_folder.CODE_FOLDER, context.files)
        return run.folder

    run.folder = group.from_first("a folder for the run", prepare_folder)
    return run


def require_same_run(context: Context, found: FoundRun | None) -> None:
    """Refuse other settings, and other contents of the files that they name."""
    if found is None:
        return
    stored = found.settings
    if stored.init_from:  # An earlier release's sweep left the sizes to those weights.
        stored = stored.changed(context.settings.network_options | stored.network_options)
    if names := _differences(stored.sized(), context.settings):
        is_changeable = set(names) <= set(CHANGEABLE_ON_RESUME)
        advice = "To change that, use --resume" if is_changeable else "Choose another --out"
        raise InputError(
            f"{found.folder} holds a run with other settings: "
            f"{_contrast(names, stored.sized(), context.settings)}. {advice}"
        )
    named = {name for code in context.codes.values() if code.is_named for name in code.files()}
    changed = [
        name for name in run_folder.changed_files(found.folder, context.files) if name in named
    ]
    if changed and found.steps:
        raise InputError(
            f"{found.folder} holds a run of other code: {', '.join(changed)} is no longer as in "
            f"{found.folder / run_folder.CODE_FOLDER}. Choose another --out, "
            "or use --resume to go on anyway"
        )


def _refuse_objects(found: FoundRun, settings: Settings, has_callback: bool) -> None:
    objects = {*settings.objects, "on_update"} if has_callback else settings.objects
    if objects:
        raise InputError(
            f"{found.folder} holds a run already, and nothing can tell whether your "
            f"{' and '.join(sorted(objects))} is the same as then. If it is, go on with "
            "train(out, ..., resume=True). If not, choose another folder"
        )


def _context_as_given(
    found: FoundRun | None,
    config: str | os.PathLike[str] | Mapping[str, Any] | None,
    changes: dict[str, Any],
    given: Sequence[str],
    group: Group,
) -> Context:
    parent = None
    if isinstance(config, str | os.PathLike):
        file = Path(config)
        filed = run_folder.read_config(file, given)
        if file.name == run_folder.SETTINGS_FILE:
            parent = _parent_in(file.parent, filed.get("init_from"))
    else:
        filed = layer_of({} if config is None else config)
        run_folder.require_objects(Path("config"), filed.get("objects", ()), given, Path())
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
    parent = group.from_first(
        "the first weights", lambda: _parent_in(found.folder, stored.init_from)
    )
    context = new_context([layer, changes], group, stored if found.checkpoint else None, parent)
    # The same code may have moved to another file.
    moved = {
        role: getattr(stored, role)
        for role, code in context.codes.items()
        if code.equals(getattr(stored, role))
    }
    settings = context.settings.changed(moved)
    differences = _differences(stored, settings)
    if names := [name for name in differences if name not in CHANGEABLE_ON_RESUME]:
        raise InputError(
            f"a resumed run keeps its {_contrast(names, stored, settings)}. Only "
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
    own = settings.flat() | {"threads": None, "device": None, "gaps-env's code": code_digest()}
    first, *others = group.all_gather("the check of the settings", own)
    for rank, other in enumerate(others, 1):
        if names := [name for name in first | other if first.get(name) != other.get(name)]:
            contrast = "; ".join(
                f"{name} {other.get(name)}, not {first.get(name)}" for name in names
            )
            raise InputError(f"process {rank} differs from process 0: it has {contrast}")


def _create_folder(folder: Path | None, context: Context) -> Path:
    folder = run_folder.create_run(folder, context.settings, context.files)
    _copy_parent(folder, context)
    return folder


def _copy_parent(folder: Path, context: Context) -> None:
    """With a copy of its first weights, a run repeats wherever it is moved to."""
    if initial := context.initial:
        metadata = {"steps": initial.metadata.get("steps"), "parents": initial.lineage[:-1]}
        path = folder / run_folder.PARENT_FILE
        storage.save(path, initial.settings, metadata, network=initial.part("network"))


def _record_changes(run: Run, found: FoundRun) -> None:
    with suppress(InputError):
        filed = run_folder.settings_of(found.folder).sized()
        edited = set(_differences(filed, found.settings.sized()))
        if edited & set(_differences(filed, run.settings)):
            warnings.warn("edits to settings.json do not count; give flags", stacklevel=1)
    changed = run_folder.changed_files(found.folder, run.context.files)
    if changed and run.share_done < 1:
        copies = found.folder / run_folder.CODE_FOLDER / f"from-step-{run.steps}"
        run_folder.save_files(copies, run.context.files)
        warnings.warn(
            f"{', '.join(changed)} has changed since the run began; {copies} keeps the new code",
            stacklevel=1,
        )


def _parent_in(folder: Path, init_from: str | None) -> tuple[str | None, storage.Stored] | None:
    """A run's own copy of the weights that it was started from."""
    path = folder / run_folder.PARENT_FILE
    return (init_from, storage.load(path)) if path.exists() else None


def _differences(stored: Settings, given: Settings) -> list[str]:
    return [name for name in stored.differences(given) if name not in _NOT_COMPARED]


def _contrast(names: Sequence[str], stored: Settings, given: Settings) -> str:
    old, new = stored.flat(), given.flat()
    return "; ".join(f"{name} {old.get(name)!s:.80}, not {new.get(name)!s:.80}" for name in names)
