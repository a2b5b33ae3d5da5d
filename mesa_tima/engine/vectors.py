"""Three loops over 16 numbers, written as vector instructions since the compiler finds none by itself.

Each loads 16 numbers at once. To count, it compares them all, reads the 16 flags as one integer, and counts
its bits. To accumulate, it adds the vector to itself shifted by 1, 2, 4 and 8 places. The vectors are LLVM's
portable ones, so the results are the same on any processor. `jit` explains intrinsics.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from mesa_tima.engine.jit import intrinsic

WIDTH = 16


def _vector_at(builder: Any, pointer: Any, start: Any, element: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [start]), ir.VectorType(element, WIDTH).as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, WIDTH)(lanes))


def _repeat(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(None), scalar, cgutils.int32_t(0))
    return _shuffle(builder, vector, vector, [0] * WIDTH)


def _count(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.ctpop(builder.bitcast(flags, ir.IntType(WIDTH))), ir.IntType(64))


@intrinsic
def count_equal(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Compute `(array.flat[start : start + WIDTH] == value).sum()` for int32, in one comparison."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        values = builder.load(_vector_at(builder, data, arguments[1], cgutils.int32_t), align=4)
        return _count(builder, builder.icmp_signed("==", values, _repeat(builder, arguments[2])))

    return types.int64(array, types.int64, types.int32), generate


@intrinsic
def count_up_to(_: Any, pointer: Any, start: Any, limit: Any) -> Any:
    """Compute `(pointer[start : start + WIDTH] <= limit).sum()` for float64, in one comparison."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_vector_at(builder, arguments[0], arguments[1], ir.DoubleType()), align=8)
        return _count(builder, builder.fcmp_ordered("<=", values, _repeat(builder, arguments[2])))

    return types.int64(pointer, types.int64, types.float64), generate


@intrinsic
def accumulate(_: Any, weights: Any, sums: Any, start: Any, carry: Any) -> Any:
    """Write `carry` plus the running sum of WIDTH float32 weights to float64 `sums`; return the last."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        doubles = ir.VectorType(ir.DoubleType(), WIDTH)
        values = builder.load(_vector_at(builder, arguments[0], arguments[2], ir.FloatType()), align=4)
        values = builder.fpext(values, doubles)
        for shift in (1, 2, 4, 8):
            earlier = _shuffle(builder, doubles(None), values, [WIDTH + i - shift for i in range(WIDTH)])
            values = builder.fadd(values, earlier)
        running = builder.fadd(values, _repeat(builder, arguments[3]))
        builder.store(running, _vector_at(builder, arguments[1], arguments[2], ir.DoubleType()), align=8)
        return builder.fadd(builder.extract_element(values, cgutils.int32_t(WIDTH - 1)), arguments[3])

    return types.float64(weights, sums, types.int64, types.float64), generate
