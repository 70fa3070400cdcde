"""The innermost loop of every fit: a block of a matrix product, held in registers.

It is written register by register because AVX2 has just
enough of them for 3 × 32 (12 sums, 3 factors and 1 column): given 32-lane vectors, LLVM spills sums and runs at half
the speed. With AVX-512 a block is 9 × 32. Each sum is formed in the same order either way.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from switchback.experiments.readout.kernels.simd import Vector, address, broadcast, call
from switchback.experiments.readout.settings import PADDING as LANES

BLOCK = 128  # the stride of `left`'s rows, and so the longest run that is summed in one go
_UNROLL = 4


@intrinsic
def multiply(
    _: Any, left: Any, left_at: Any, rows: Any, panel: Any, depth: Any, out: Any, out_at: Any, out_stride: Any
) -> Any:
    """out[rows, LANES] += left[rows, depth] · panel[depth, LANES]. Rows come in threes, and depth in fours."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        is_wide = "+avx512f" in context.codegen().magic_tuple()[2]
        register = Vector(types.float32, 16 if is_wide else 8)
        pieces = range(0, LANES, register.lanes)
        index = context.get_value_type(types.intp)
        columns, stride = address(context, builder, panel, args[3], index(0)), args[7]

        def vector_at(base: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(base, [offset]), register.llvm.as_pointer())

        def block(first: Any, height: int) -> None:
            factors = address(context, builder, left, args[0], builder.add(args[1], builder.mul(first, index(BLOCK))))
            results = address(context, builder, out, args[5], builder.add(args[6], builder.mul(first, stride)))
            zero = ir.Constant(register.llvm, None)
            sums = {(row, piece): cgutils.alloca_once_value(builder, zero) for row in range(height) for piece in pieces}
            with cgutils.for_range_slice(builder, index(0), args[4], index(_UNROLL)) as (k, _):
                factor_base = builder.gep(factors, [k])
                column_base = builder.gep(columns, [builder.mul(k, index(LANES))])
                for step in range(_UNROLL):
                    places = [builder.gep(factor_base, [index(row * BLOCK + step)]) for row in range(height)]
                    spread = [broadcast(builder, builder.load(place), register) for place in places]
                    for piece in pieces:
                        column = builder.load(vector_at(column_base, index(step * LANES + piece)), align=4)
                        for row in range(height):
                            total = sums[row, piece]
                            builder.store(call(builder, "fma", column, spread[row], builder.load(total)), total)
            for (row, piece), total in sums.items():
                place = vector_at(results, builder.add(builder.mul(stride, index(row)), index(piece)))
                builder.store(builder.fadd(builder.load(place, align=4), builder.load(total)), place, align=4)

        start = index(0)
        for height in (9, 3) if is_wide else (3,):
            end = builder.sub(args[2], builder.urem(args[2], index(height)))
            with cgutils.for_range_slice(builder, start, end, index(height)) as (first, _):
                block(first, height)
            start = end

    whole = types.intp
    return types.void(left, whole, whole, panel, whole, out, whole, whole), codegen
