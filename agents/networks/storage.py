"""Weights and checkpoints on disk: tensors and JSON in one safetensors file, never code."""

import errno
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import safetensors.torch
import torch
from safetensors import SafetensorError

from gaps_env.checks import InputError, check_choice
from gaps_env.formats.files import check_format, parse_json, replacing

from ..core.run_folder import CHECKPOINT_FILE, POLICY_FILE, holds_weights
from ..settings import Settings
from . import SHIPPED, SHIPPED_NETWORKS

FORMAT, VERSION = "gaps-weights", 2
_LONGEST_HEADER = 10**8  # bytes, as in safetensors


class Stored(NamedTuple):
    settings: Settings
    metadata: dict[str, Any]
    tensors: dict[str, torch.Tensor]

    def part(self, name: str) -> dict[str, torch.Tensor]:
        """The tensors that were saved under a name."""
        prefix = f"{name}."
        return {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}

    @property
    def lineage(self) -> list[dict[str, Any]]:
        """The settings and steps of the runs behind these weights, from the first to their own."""
        own = {"steps": self.metadata.get("steps"), "settings": self.settings.to_data()}
        return [*self.metadata.get("parents", []), own]


def save(
    path: Path, settings: Settings, metadata: dict[str, Any], **parts: Mapping[str, torch.Tensor]
) -> None:
    tensors = _unshared(
        {f"{name}.{key}": parts[name][key] for name in parts for key in parts[name]}
    )
    header = {
        "format": FORMAT,
        "version": VERSION,
        "settings": settings.to_data(),
        "facts": metadata,
    }
    header["sha256"] = _digest(header, tensors)
    with replacing(path) as partial:
        mode = partial.stat().st_mode
        try:
            safetensors.torch.save_file(tensors, partial, {"gaps": json.dumps(header)})
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from None
        partial.chmod(mode)  # The library would leave it readable by its owner alone.


def _unshared(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """As safetensors wants them. A replay buffer may be huge, so only what must be is copied."""
    plain = {}
    storages = set()
    for key, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        plain[key] = tensor.clone() if storage in storages else tensor
        storages.add(storage)
    return plain


def load(path: Path) -> Stored:
    if not path.is_file():
        raise InputError(f"{path.parent} holds no {path.name}")
    try:
        # `safe_open` opens a path twice, and a live run may replace the file in between.
        with open(path, "rb") as file:
            header = check_format(parse_json(_read_header(file)), FORMAT, VERSION)
            file.seek(0)
            tensors = safetensors.torch.load(file.read())
        if header.pop("sha256", None) != _digest(header, tensors):
            raise InputError("it is damaged: the contents do not match their checksum")
        return Stored(Settings.from_data(header["settings"]), header["facts"], tensors)
    except (SafetensorError, KeyError) as error:
        raise InputError(f"cannot load {path}: it is damaged, or not weights ({error})") from None
    except ValueError as error:
        raise InputError(f"cannot load {path}: {error}") from None


def read_metadata(path: Path) -> dict[str, Any]:
    """Those of a file that has been loaded before, without its tensors."""
    with open(path, "rb") as file:
        return dict(parse_json(_read_header(file))["facts"])


def _read_header(file: BinaryIO) -> str:
    """Our entry in a safetensors header. Other files are refused before their bulk is read."""
    start = file.read(8)
    if start.startswith(b"PK\3\4"):
        raise InputError(
            "it is a zip, as from SB3's or torch's `save`, not weights of gaps-env. Opening one "
            "can run code, so load it yourself, and pass the model to `as_agent` or `save_model`"
        )
    length = int.from_bytes(start, "little")
    try:
        if length <= _LONGEST_HEADER:
            return str(parse_json(file.read(length).decode())["__metadata__"]["gaps"])
    except (KeyError, TypeError, ValueError):
        pass
    raise InputError("it is damaged, or not weights of gaps-env")


def weights_file(source: str | Path) -> Path:
    """That of a run's best weights, of shipped ones by their name, or the given file."""
    is_shipped = source in SHIPPED_NETWORKS and not holds_weights(source)
    path = SHIPPED / source if is_shipped else Path(source)
    if not path.exists():
        raise InputError(f"there is no run or weights file at {path}")
    return path / POLICY_FILE if path.is_dir() else path


def load_policy(source: str | Path, weights: str = "best") -> Stored:
    path = weights_file(source)
    if check_choice("weights", weights, ("best", "last")) == "best":
        return load(path)
    if path.name != POLICY_FILE or path == Path(source):
        raise InputError(f"weights=last takes a run's folder, which {source} is not")
    return load(path.with_name(CHECKPOINT_FILE))


def _digest(header: dict[str, Any], tensors: Mapping[str, torch.Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
