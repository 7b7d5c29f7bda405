"""Vector arithmetic on rows of 16-bit integers. Integers give the same scores on every machine."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gaps_env.compiled import intrinsic, spread

LANES = 32
_ROW = ir.VectorType(ir.IntType(16), LANES)
_WIDE_ROW = ir.VectorType(ir.IntType(32), LANES)


def _row(context: Any, builder: Any, array_type: Any, array: Any, index: Any = None) -> Any:
    first = builder.bitcast(
        context.make_array(array_type)(context, builder, array).data, _ROW.as_pointer()
    )
    return first if index is None else builder.gep(first, [index])


@intrinsic
def add_row(typing_context: Any, total: Any, table: Any, index: Any, factor: Any) -> Any:
    """`add_row(total, table, index, factor)`: `total += factor * table[index]`.

    Without it, the beam search has a third of its speed.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = _row(context, builder, total, args[0])
        row = builder.load(_row(context, builder, table, args[1], args[2]), align=2)
        scaled = builder.mul(row, spread(builder, args[3], _ROW))
        builder.store(builder.add(builder.load(target, align=2), scaled), target, align=2)

    return types.void(total, table, types.intp, types.int16), generate


@intrinsic
def rectified_dot(typing_context: Any, total: Any, table: Any, index: Any) -> Any:
    """`rectified_dot(total, table, index)`: `maximum(total, 0) @ table[index]`.

    Without it, the beam search is a fifth slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_row(context, builder, total, args[0]), align=2)
        weights = builder.load(_row(context, builder, table, args[1], args[2]), align=2)
        values = builder.select(builder.icmp_signed(">", values, _ROW(None)), values, _ROW(None))
        products = builder.mul(builder.sext(values, _WIDE_ROW), builder.sext(weights, _WIDE_ROW))
        add_up = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(cgutils.int32_t, [_WIDE_ROW]),
            f"llvm.vector.reduce.add.v{LANES}i32",
        )
        return builder.call(add_up, [products])

    return types.int32(total, table, types.intp), generate
