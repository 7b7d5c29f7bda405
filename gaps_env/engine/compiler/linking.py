"""Each routine is translated once, and optimised only inside the kernels that call it.

Numba would optimise a routine, make machine code that nothing runs, and do both again in each of
its callers. Both shortcuts here use its insides, and are left out if those have moved.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core.compiler import Compiler

_HOOKS = ("finalize", "_finalize_final_module", "_get_module_for_linking", "_optimize_functions")
_PARTS = ("_final_module", "_linking_libraries", "_shared_module")


class _Unoptimised:
    """A mixin for Numba's library of code, which is then good for linking and nothing else."""

    _final_module: Any
    _shared_module: Any
    _linking_libraries: list[Any]
    _finalize_final_module: Callable[[], None]

    def _optimize_functions(self, module: Any) -> None:
        """Only shrink it, as it will be copied into every caller."""
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        machine = llvm.Target.from_default_triple().create_target_machine()
        passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))

    def finalize(self) -> None:
        """Numba writes to the routine's variables, so those alone are made real."""
        self.own_module = self._final_module
        variables = self.own_module.global_variables
        names = [variable.name for variable in variables if variable.linkage == llvm.Linkage.common]
        declared = "\n".join(f'@"{name}" = common global ptr null' for name in names)
        self._final_module = llvm.parse_assembly(declared)
        self._finalize_final_module()

    def _get_module_for_linking(self) -> Any:
        if self._shared_module is None:
            ours: list[Any] = [self]
            others: list[Any] = []  # Numba's own, which LLVM links only if a call is there already
            for library in ours:
                for callee in library._linking_libraries:
                    if callee not in ours + others:
                        (ours if isinstance(callee, _Unoptimised) else others).append(callee)
            module = self._shared_module = self.own_module.clone()
            for library in ours[1:]:
                module.link_in(library.own_module, preserve=True)
            for library in others:
                module.link_in(library._get_module_for_linking(), preserve=True)
            for function in module.functions:
                if not function.is_declaration and function.linkage == llvm.Linkage.external:
                    function.linkage = llvm.Linkage.linkonce_odr
        return self._shared_module


class RoutineCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        with suppress(AttributeError):
            library = self.state.targetctx.codegen().create_library(function.__qualname__)
            if all(hasattr(library, name) for name in _HOOKS + _PARTS):
                library.__class__ = type("Unoptimised", (_Unoptimised, type(library)), {})
                self.state.library = library
        return super().compile_extra(function)


def widen_integers(routine: Any) -> None:
    """Pass a signed `int` as `int64`. Numba would compile anew for each width and constant."""
    parameters = inspect.signature(routine.py_func).parameters.values()
    is_int = [parameter.annotation is int for parameter in parameters]

    def widened(kind: Any, is_int: bool) -> Any:
        kind = types.unliteral(kind)
        return types.int64 if is_int and kind in types.signed_domain else kind

    with suppress(AttributeError):
        choose = routine.get_call_template
        routine.get_call_template = lambda kinds, keywords: choose(
            tuple(map(widened, kinds, is_int)), keywords
        )
