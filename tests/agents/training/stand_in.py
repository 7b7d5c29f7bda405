"""A stand-in for a GPU: a second device, whose tensors refuse to meet the CPU's or NumPy.

It computes on the CPU. It is registered for the whole process, so a test runs it in a new one.
"""

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "standin"
_setup_privateuseone_for_python_backend(rename=NAME)
torch.standin.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
DEVICE = torch.device(NAME, 0)
aten = torch.ops.aten
# As on a GPU, these may cross devices, and indices may stay on the CPU.
COPIES = (aten.copy_.default, aten._to_copy.default)
INDEXING = (aten.index.Tensor, aten.index_put_.default, aten.index_put.default)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        return cls._make_wrapper_subclass(
            cls, inner.shape, dtype=inner.dtype, device=DEVICE, **layout
        )

    def __init__(self, inner):
        self.inner = inner

    def __repr__(self):
        return f"OnDevice({self.inner})"

    def __deepcopy__(self, memo):
        return self.clone()

    def tolist(self):
        return self.inner.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        checked = (args[0], args[2:]) if operation in INDEXING else (args, kwargs)
        tensors = [leaf for leaf in tree_leaves(checked) if isinstance(leaf, torch.Tensor)]
        if operation not in COPIES and any(t.is_cpu and t.ndim for t in tensors):
            raise RuntimeError(f"{operation} expected all tensors to be on the same device")
        target = kwargs.get("device") or DEVICE
        if "device" in kwargs:
            kwargs["device"] = "cpu"
        inner_args, inner_kwargs = tree_map_only(cls, lambda t: t.inner, (args, kwargs))
        result = operation(*inner_args, **inner_kwargs)
        if operation._schema.name.endswith("_"):
            return None if result is None else args[0]
        return result if target.type == "cpu" else tree_map_only(torch.Tensor, cls, result)


_library = torch.library.Library("aten", "IMPL")


def _make_on_the_cpu(name):
    def make(*args, **kwargs):
        return OnDevice(getattr(aten, name.split(".")[0])(*args, **kwargs | {"device": "cpu"}))

    _library.impl(name, make, "PrivateUse1")


for _name in ("empty.memory_format", "empty_strided"):
    _make_on_the_cpu(_name)
_library.impl("_copy_from", lambda source, to, *_: to.inner.copy_(source), "PrivateUse1")
_library.impl("arange.start_out", lambda *args, out: OnDevice(torch.arange(*args)), "PrivateUse1")
