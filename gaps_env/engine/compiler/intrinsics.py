"""Scratch memory on the stack, block copies and atomics, which Numba does not offer.

Each says what is lost with plain Numba in its place. Their raw writes escape the bounds checks.
"""

from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import intrinsic

_BLOCK = ir.VectorType(ir.IntType(8), 64)


@intrinsic
def local_copy(typing_context: Any, record: Any) -> Any:
    """`local_copy(record)`: a copy that lives until the calling function returns.

    Without it, the beam search is a fifth slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        copy = cgutils.alloca_once(builder, args[0].type.pointee)
        copy.align = 8
        cgutils.raw_memcpy(builder, copy, args[0], cgutils.intp_t(record.size), 1)
        return copy

    return record(record), generate


@intrinsic(prefer_literal=True)
def local_array(typing_context: Any, length: Any, dtype: Any) -> Any:
    """`local_array(LENGTH, dtype)`: an unfilled array that lives until the caller returns.

    Without it, `planes` steps and both searches are about a sixth slower.
    """
    if not isinstance(length, types.IntegerLiteral):
        return None
    array_type = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = context.get_data_type(array_type.dtype)
        data = cgutils.alloca_once(builder, item, size=length.literal_value)
        return _vector(context, builder, array_type, data, length.literal_value)

    return array_type(length, dtype), generate


@intrinsic
def zeros(typing_context: Any, length: Any, dtype: Any) -> Any:
    """`zeros(length, dtype)`: as `np.zeros`, which would add half a second to a cold start."""
    array_type = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        size = builder.mul(args[0], cgutils.intp_t(dtype.dtype.bitwidth // 8))
        memory = context.nrt.meminfo_alloc(builder, size)
        data = context.nrt.meminfo_data(builder, memory)
        cgutils.memset(builder, data, size, 0)
        return _vector(context, builder, array_type, data, args[0], memory)

    return array_type(types.intp, dtype), generate


@intrinsic
def view(typing_context: Any, whole: Any, dtype: Any) -> Any:
    """`view(whole, dtype)`: the bytes of a record or a contiguous array, as an uncounted vector.

    Without it, the features take twice as long to compile.
    """
    array_type, width = types.Array(dtype.dtype, 1, "C"), dtype.dtype.bitwidth // 8

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(whole, types.Record):
            return _vector(context, builder, array_type, args[0], whole.size // width)
        array = context.make_array(whole)(context, builder, args[0])
        length = builder.udiv(builder.mul(array.nitems, array.itemsize), cgutils.intp_t(width))
        return _vector(context, builder, array_type, array.data, length)

    return array_type(whole, dtype), generate


def _vector(
    context: Any, builder: Any, array_type: Any, data: Any, length: Any, owner: Any = None
) -> Any:
    item_size = cgutils.intp_t(array_type.dtype.bitwidth // 8)
    array = context.make_array(array_type)(context, builder)
    context.populate_array(
        array,
        data=builder.bitcast(data, array.data.type),
        shape=[cgutils.intp_t(length) if isinstance(length, int) else length],
        strides=[item_size],
        itemsize=item_size,
        meminfo=owner,
    )
    return array._getvalue()


@intrinsic
def borrow(typing_context: Any, arrays: Any) -> Any:
    """`borrow(arrays)`: a view of an array, or a tuple of them, that skips reference counting.

    The caller keeps the original alive. Without it, the vector env is a quarter slower.
    """

    def uncounted(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            parts = zip(cast(Any, kind), cgutils.unpack_tuple(builder, value), strict=True)
            return context.make_tuple(
                builder, kind, [uncounted(context, builder, *p) for p in parts]
            )
        view = context.make_array(kind)(context, builder, value)
        view.meminfo = cgutils.get_null_value(view.meminfo.type)
        return view._getvalue()

    return arrays(arrays), lambda context, builder, _, args: uncounted(
        context, builder, arrays, *args
    )


@intrinsic
def copy_bytes(
    typing_context: Any, target: Any, to: Any, source: Any, start: Any, count: Any
) -> Any:
    """`copy_bytes(target, to, source, start, count)` between two arrays of bytes.

    Without it, `planes` steps are a quarter slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        write = builder.gep(context.make_array(target)(context, builder, args[0]).data, [args[1]])
        read = builder.gep(context.make_array(source)(context, builder, args[2]).data, [args[3]])
        cgutils.raw_memcpy(builder, write, read, args[4], 1)

    return types.void(target, types.intp, source, types.intp, types.intp), generate


@intrinsic
def mark_range(
    typing_context: Any, target: Any, to: Any, source: Any, start: Any, stop: Any, step: Any
) -> Any:
    """`mark_range(target, to, source, start, stop, step)`, on 64 bytes at once:

    `target[to + i] = source[i] in range(start, stop, step)`. Without it, `planes` steps are a
    third slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = builder.load(_block(context, builder, source, args[2], cgutils.intp_t(0)), align=1)
        low, high, stride = (spread(builder, value, _BLOCK) for value in args[3:])
        inside = builder.icmp_unsigned("<", builder.sub(values, low), builder.sub(high, low))
        phase = spread(builder, builder.urem(args[3], args[5]), _BLOCK)
        on_step = builder.icmp_unsigned("==", builder.urem(values, stride), phase)
        marks = builder.zext(builder.and_(inside, on_step), _BLOCK)
        builder.store(marks, _block(context, builder, target, args[0], args[1]), align=1)

    return types.void(target, types.intp, source, types.int8, types.int8, types.int8), generate


def _block(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _BLOCK.as_pointer())


def spread(builder: Any, value: Any, vector_type: Any) -> Any:
    """An LLVM vector with `value` in every lane."""
    first_lane = builder.insert_element(vector_type(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(
        first_lane, first_lane, ir.VectorType(cgutils.int32_t, vector_type.count)(None)
    )


@intrinsic
def trailing_zeros(typing_context: Any, bits: Any) -> Any:
    """`trailing_zeros(bits)`: the place of the lowest bit that is set. Numba's own is private."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(
        *args, cgutils.false_bit
    )


@intrinsic
def count_bits(typing_context: Any, bits: Any) -> Any:
    """`count_bits(bits)`: how many are set. Numba has no `int.bit_count`."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(*args)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)`: start loading an element of a 1-D array into the cache.

    Without it, both searches are about 8% slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        word = cgutils.int32_t
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(
            function, [builder.bitcast(address, cgutils.voidptr_t), word(0), word(3), word(1)]
        )

    return types.void(array, types.intp), generate


@intrinsic
def fetch_add(typing_context: Any, counter: Any, amount: Any) -> Any:
    """`fetch_add(counter, amount)`: add to `counter[0]` atomically, and return its old value.

    This one is not for speed: without it, two threads could take the same games.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", address, args[1], "monotonic")

    return types.int64(counter, types.int64), generate
