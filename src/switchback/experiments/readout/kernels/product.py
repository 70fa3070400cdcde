"""The innermost loop of every fit: a 3 × 32 block of a matrix product, held in registers.

It is written register by register because AVX2 has just enough of them (12 sums, 3 factors and 1 column).
Given 32-lane vectors, LLVM spills sums to memory and runs at half the speed.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from switchback.experiments.readout.kernels.compiler import kernel
from switchback.experiments.readout.kernels.simd import Vector, address, broadcast, call, filled, fma, load, store
from switchback.experiments.readout.settings import PADDING as LANES

BLOCK = 128  # the stride of `left`'s rows, and so the longest run that is summed in one go
_UNROLL = 4
_DOT_LANES = 16


@intrinsic
def multiply_three(
    _: Any, left: Any, left_at: Any, panel: Any, depth: Any, out: Any, out_at: Any, out_stride: Any
) -> Any:
    """out[3, LANES] += left[3, depth] · panel[depth, LANES], for a depth that is a multiple of 4."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        register = Vector(types.float32, 16 if "+avx512f" in context.codegen().magic_tuple()[2] else 8)
        pieces = range(0, LANES, register.lanes)
        index = context.get_value_type(types.intp)
        factors = address(context, builder, left, args[0], args[1])
        columns = address(context, builder, panel, args[2], index(0))
        results = address(context, builder, out, args[4], args[5])

        def vector_at(base: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(base, [offset]), register.llvm.as_pointer())

        zero = ir.Constant(register.llvm, None)
        sums = {(row, piece): cgutils.alloca_once_value(builder, zero) for row in range(3) for piece in pieces}
        with cgutils.for_range_slice(builder, index(0), args[3], index(_UNROLL)) as (k, _):
            factor_base = builder.gep(factors, [k])
            column_base = builder.gep(columns, [builder.mul(k, index(LANES))])
            for step in range(_UNROLL):
                scalars = [builder.load(builder.gep(factor_base, [index(row * BLOCK + step)])) for row in range(3)]
                spread = [broadcast(builder, scalar, register) for scalar in scalars]
                for piece in pieces:
                    column = builder.load(vector_at(column_base, index(step * LANES + piece)), align=4)
                    for row in range(3):
                        total = sums[row, piece]
                        builder.store(call(builder, "fma", column, spread[row], builder.load(total)), total)
        for (row, piece), total in sums.items():
            place = vector_at(results, builder.add(builder.mul(args[6], index(row)), index(piece)))
            builder.store(builder.fadd(builder.load(place, align=4), builder.load(total)), place, align=4)

    return types.void(left, types.intp, panel, types.intp, out, types.intp, types.intp), codegen


@kernel
def _dot(a: np.ndarray, b: np.ndarray, lanes: np.ndarray) -> float:
    whole = a.size - a.size % _DOT_LANES
    sums = filled(load(lanes, 0, _DOT_LANES), 0.0)
    for start in range(0, whole, _DOT_LANES):
        sums = fma(load(a, start, _DOT_LANES), load(b, start, _DOT_LANES), sums)
    store(lanes, 0, sums)
    total = 0.0
    for lane in range(_DOT_LANES):
        total += lanes[lane]
    for index in range(whole, a.size):
        total += a[index] * b[index]
    return total


def dot(a: np.ndarray, b: np.ndarray) -> float:
    """a·b in float64, the same to the bit on every machine. NumPy's goes through BLAS, whose order varies."""
    if a.shape != b.shape or a.ndim != 1:
        raise ValueError(f"dot needs two vectors of one length, not shapes {a.shape} and {b.shape}")
    return _dot(np.ascontiguousarray(a, np.float64), np.ascontiguousarray(b, np.float64), np.empty(_DOT_LANES))
