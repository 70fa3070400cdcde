"""A fixed-width vector type for Numba. LLVM maps it to whatever registers the processor has.

Every operation acts lane by lane, so a result does not depend on the width of those registers.
Offsets count elements from the start of a contiguous array and are not checked.
Numba has no float16: a uint16 array is read and written as float16.
"""

import operator
from contextlib import suppress
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from switchback.experiments.readout.kernels.compiler import helper

with suppress(RuntimeError):  # x86 processors without F16C convert float16 through this library
    binding.load_library_permanently("libgcc_s.so.1")

_INT32 = ir.IntType(32)
_ELEMENTS = {types.uint16: ir.HalfType(), types.float32: ir.FloatType(), types.float64: ir.DoubleType()}
_BITS = {ir.HalfType: 16, ir.FloatType: 32, ir.DoubleType: 64}


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(_ELEMENTS[self.dtype], self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _pointer(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """To the element that an intrinsic's first two arguments name."""
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(address(context, builder, signature.args[0], args[0], offset), pointee.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def broadcast(builder: Any, scalar: Any, vector: Vector) -> Any:
    first = builder.insert_element(ir.Constant(vector.llvm, ir.Undefined), scalar, _INT32(0))
    return _shuffle(builder, first, first, [0] * vector.lanes)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    return broadcast(builder, context.cast(builder, value, given, wanted.dtype), wanted)


def _convert(builder: Any, value: Any, element: Any) -> Any:
    """Change precision one step at a time, since processors differ on going from 64 to 16 bits at once."""
    have, want = _BITS[type(value.type.element)], _BITS[type(element)]
    if have == want:
        return value
    if have == 4 * want:
        value = _convert(builder, value, ir.FloatType())
    return (builder.fpext if want > have else builder.fptrunc)(value, ir.VectorType(element, value.type.count))


def call(builder: Any, name: str, *args: Any) -> Any:
    kind = args[0].type
    full_name = f"llvm.{name}.v{kind.count}f{_BITS[type(kind.element)]}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * len(args)), full_name)
    return builder.call(function, args)


def _lanewise(emit: Any, *operands: Any) -> Any:
    """Type and code for an operation on vectors, any of which may be a scalar to broadcast."""
    result = next(operand for operand in operands if isinstance(operand, Vector))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, value, given, result) for value, given in pairs))

    return result(*operands), codegen


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    result = Vector(types.float32 if array.dtype == types.uint16 else array.dtype, lanes.literal_value)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = ir.VectorType(_ELEMENTS[array.dtype], result.lanes)
        value = builder.load(_pointer(context, builder, signature, args, stored), align=2)
        return _convert(builder, value, result.llvm.element)

    return result(array, offset, lanes), codegen


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = _convert(builder, args[2], _ELEMENTS[array.dtype])
        builder.store(value, _pointer(context, builder, signature, args, value.type), align=2)

    return types.void(array, offset, vector), codegen


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _pointer(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT32(0), _INT32(2), _INT32(1)])  # a read of data, into level 2

    return types.void(array, offset), codegen


@intrinsic
def filled(_: Any, like: Any, scalar: Any) -> Any:
    return _lanewise(lambda builder, _, value: value, like, scalar)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once."""
    return _lanewise(lambda builder, *args: call(builder, "fma", *args), a, b, c)


@intrinsic
def floor(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, value: call(builder, "floor", value), a)


@intrinsic
def at_least(_: Any, a: Any, bound: Any) -> Any:
    """The larger of the two; a NaN in `a` stays."""
    return _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), y, x), a, bound)


@intrinsic
def at_most(_: Any, a: Any, bound: Any) -> Any:
    """The smaller of the two; a NaN in `a` stays."""
    return _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), y, x), a, bound)


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """2ⁿ for whole n in the normal range: add the bias in the low bits, then shift it into the exponent."""
    mantissa, bias = (23, 127) if exponent.dtype == types.float32 else (52, 1023)
    integers = ir.VectorType(ir.IntType(exponent.dtype.bitwidth), exponent.lanes)

    def emit(builder: Any, n: Any) -> Any:
        biased = builder.fadd(n, ir.Constant(n.type, [float(2**mantissa + bias)] * exponent.lanes))
        shifted = builder.shl(builder.bitcast(biased, integers), ir.Constant(integers, [mantissa] * exponent.lanes))
        return builder.bitcast(shifted, n.type)

    return _lanewise(emit, exponent)


@intrinsic
def _transpose(_: Any, rows: Any) -> Any:
    """A tuple of 8 vectors of 8 lanes, transposed in three rounds of shuffles."""
    rounds = [
        (1, [0, 8, 1, 9, 4, 12, 5, 13], 2),
        (2, [0, 1, 8, 9, 4, 5, 12, 13], 2),
        (4, [0, 1, 2, 3, 8, 9, 10, 11], 4),
    ]

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, args[0])
        for distance, low, shift in rounds:
            for index in (index for index in range(8) if not index & distance):
                pair = vectors[index], vectors[index + distance]
                vectors[index] = _shuffle(builder, *pair, low)
                vectors[index + distance] = _shuffle(builder, *pair, [lane + shift for lane in low])
        return context.make_tuple(builder, rows, [vectors[index] for index in (0, 2, 1, 3, 4, 6, 5, 7)])

    return rows(rows), codegen


@helper
def eight(array: Any, at: int) -> tuple:
    return (
        array[at], array[at + 1], array[at + 2], array[at + 3],
        array[at + 4], array[at + 5], array[at + 6], array[at + 7],
    )  # fmt: skip


@helper
def load_transposed(array: Any, starts: tuple, offset: int) -> tuple:
    """The columns of the 8 × 8 block whose rows begin at `starts` + `offset`."""
    a, b, c, d, e, f, g, h = starts
    return _transpose((
        load(array, a + offset, 8), load(array, b + offset, 8), load(array, c + offset, 8),
        load(array, d + offset, 8), load(array, e + offset, 8), load(array, f + offset, 8),
        load(array, g + offset, 8), load(array, h + offset, 8),
    ))  # fmt: skip


def _overload_operator(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y), a, b)

    @overload(python_operator)
    def select(a, b):  # type: ignore[no-untyped-def]  # Numba wants the same signature as the lambda's
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) or isinstance(b, Vector) else None


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")
