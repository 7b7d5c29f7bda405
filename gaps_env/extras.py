"""Optional dependencies."""

from importlib.util import find_spec

_MODULES = {
    "train": ("torch", "sb3_contrib", "safetensors", "tensorboard", "matplotlib"),
    "plot": ("matplotlib",),
    "render": ("pygame", "PIL"),
    "data": ("minari", "h5py"),
    "jax": ("jax",),
    "onnx": ("onnx", "onnxscript"),
    "ray": ("ray",),
    "web": ("starlette", "uvicorn"),
}


class MissingExtraError(ImportError):
    """A feature needs an extra that is not installed."""


def missing_modules(extra: str) -> list[str]:
    return [module for module in _MODULES[extra] if find_spec(module) is None]


def require_extra(extra: str) -> None:
    if missing := missing_modules(extra):
        raise MissingExtraError(
            f"this needs the '{extra}' extra ({missing[0]} is not installed); "
            f'in a clone of gaps-env, run: pip install ".[{extra}]"'
        )
