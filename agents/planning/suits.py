"""A set of cells for each of the four suits, as one value of compiled code.

The operators `|`, `&` and `<<` work on all four at once. LLVM maps that to the vectors of any CPU.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.datamodel.models import PrimitiveModel

from gaps_env.compiled import SUIT, intrinsic, spread

_VECTOR = ir.VectorType(ir.IntType(64), 4)
_EMPTY = _VECTOR(None)


class _BySuit(types.Type):
    pass


_by_suit = _BySuit("BySuit")
extending.register_model(_BySuit)(lambda manager, kind: PrimitiveModel(manager, kind, _VECTOR))


def _define(operation: Any, instruction: str) -> None:
    @extending.type_callable(operation)
    def typing(context: Any) -> Any:
        return lambda left, right: _by_suit if left == right == _by_suit else None

    @extending.lower_builtin(operation, _by_suit, _by_suit)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


_define(operator.or_, "or_")
_define(operator.and_, "and_")
_define(operator.lshift, "shl")


@intrinsic
def by_suit(typing_context: Any, clubs: Any, diamonds: Any, hearts: Any, spades: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _EMPTY
        for suit, cells in enumerate(args):
            vector = builder.insert_element(vector, cells, cgutils.int32_t(suit))
        return vector

    return _by_suit(*[types.int64] * 4), generate


@intrinsic
def for_all_suits(typing_context: Any, cells: Any) -> Any:
    return _by_suit(types.int64), lambda _, builder, __, args: spread(builder, args[0], _VECTOR)


@intrinsic
def write_starts(typing_context: Any, cell_of: Any, starts: Any) -> Any:
    """Put the cell of each card, as a set, into `starts`, by height and then by suit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, target = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args, args, strict=True)
        )
        cards = ir.VectorType(ir.IntType(8), 4 * SUIT)
        cells = builder.load(builder.bitcast(source, cards.as_pointer()), align=1)
        for height in range(SUIT):
            picks = ir.VectorType(cgutils.int32_t, 4)(list(range(height, 4 * SUIT, SUIT)))
            numbers = builder.zext(builder.shuffle_vector(cells, cells, picks), _VECTOR)
            sets = builder.shl(_VECTOR([1] * 4), builder.and_(numbers, _VECTOR([63] * 4)))
            place = builder.gep(
                builder.bitcast(target, _VECTOR.as_pointer()), [cgutils.intp_t(height)]
            )
            builder.store(sets, place, align=8)

    return types.void(cell_of, starts), generate


@intrinsic
def at_height(typing_context: Any, starts: Any, height: Any) -> Any:
    """The four cards of a height, from what `write_starts` wrote."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(starts)(context, builder, args[0]).data
        first = builder.bitcast(data, _VECTOR.as_pointer())
        return builder.load(builder.gep(first, [args[1]]), align=8)

    return _by_suit(starts, types.intp), generate


@intrinsic
def where_any(typing_context: Any, tested: Any, cells: Any) -> Any:
    """`cells` for the suits whose set in `tested` is not empty, and nothing for the others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_unsigned("!=", args[0], _EMPTY), args[1], _EMPTY)

    return _by_suit(_by_suit, _by_suit), generate


def _reduction(name: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR.element, [_VECTOR])
        full_name = f"llvm.vector.reduce.{name}.v4i64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), args)

    return types.int64(_by_suit), generate


@intrinsic
def union(typing_context: Any, cells: Any) -> Any:
    return _reduction("or")


@intrinsic
def intersection(typing_context: Any, cells: Any) -> Any:
    return _reduction("and")
