"""Sixteen floats as one value of compiled code. LLVM maps it to the vectors of any CPU.

Numba's own loops keep their sums in memory, and multiply matrices several times more slowly.
An offset counts the elements of a contiguous `float32` array, and nothing checks it.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.datamodel.models import PrimitiveModel

from gaps_env.compiled import intrinsic, spread

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS = _VECTOR([0.0] * LANES)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")
extending.register_model(_Lanes)(lambda manager, kind: PrimitiveModel(manager, kind, _VECTOR))


def _element(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(data, [offset], inbounds=True)


def _vector(*where: Any) -> Any:
    return where[1].bitcast(_element(*where), _VECTOR.as_pointer())


@intrinsic
def zeros(typing_context: Any) -> Any:
    return _lanes(), lambda *_: _ZEROS


@intrinsic
def load(typing_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector(context, builder, array, *args), align=4)

    return _lanes(array, types.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _vector(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def add(typing_context: Any, first: Any, second: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, _, args: builder.fadd(*args)


@intrinsic
def subtract(typing_context: Any, first: Any, second: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, _, args: builder.fsub(*args)


def _multiply_add(builder: Any, total: Any, first: Any, second: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, [first, second, total])


@intrinsic
def add_product(typing_context: Any, total: Any, first: Any, second: Any) -> Any:
    return _lanes(*[_lanes] * 3), lambda context, builder, _, args: _multiply_add(builder, *args)


@intrinsic
def add_scaled(typing_context: Any, total: Any, lanes: Any, array: Any, offset: Any) -> Any:
    """`total + lanes * array[offset]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scale = builder.load(_element(context, builder, array, *args[2:]))
        return _multiply_add(builder, args[0], args[1], spread(builder, scale, _VECTOR))

    return _lanes(_lanes, _lanes, array, types.intp), generate


@intrinsic
def where_positive(typing_context: Any, tested: Any, lanes: Any) -> Any:
    """`lanes`, with zeros where `tested` is at most 0. As in torch's ReLU, a NaN passes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_unordered(">", args[0], _ZEROS), args[1], _ZEROS)

    return _lanes(_lanes, _lanes), generate
