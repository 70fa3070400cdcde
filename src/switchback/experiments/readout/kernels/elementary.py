"""exp, tanh and log of our own, because those of libm differ in the last bit between systems."""

import math
from typing import Any

from switchback.experiments.readout.kernels.compiler import helper
from switchback.experiments.readout.kernels.simd import at_least, at_most, filled, floor, fma, power_of_two

LN2 = 0.6931471805599453
_LN2_HIGH = 0.693359375  # few bits, so that n times it is exact in float32
_LN2_LOW = -0.00021219444005469057
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13))


@helper
def _exp(x: Any, degree: int) -> Any:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ln 2 / 2, and a Taylor polynomial for eʳ."""
    n = floor(fma(x, 1 / LN2, 0.5))
    r = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    polynomial = filled(x, _TAYLOR[degree])
    for power in range(degree - 1, -1, -1):
        polynomial = fma(polynomial, r, _TAYLOR[power])
    return polynomial * power_of_two(n)


@helper
def exp_of_negative(x: Any) -> Any:
    """For float32 vectors with x ≤ 0. The floor at e⁻⁶⁰ keeps slow subnormal numbers out."""
    return _exp(at_least(x, -60.0), 7)


@helper
def tanh(x: Any) -> Any:
    """For float64 vectors, to an absolute error under 1e-15."""
    return 1.0 - 2.0 / (_exp(at_most(at_least(x + x, -40.0), 40.0), 12) + 1.0)


@helper
def log_of_sum(x: float) -> float:
    """For a scalar in [1, 256], as a softmax's sum is: ln x = n·ln 2 + 2·atanh((m − 1)/(m + 1))."""
    halvings = (x > 1.4) + (x > 2.8) + (x > 5.6) + (x > 11.2) + (x > 22.4) + (x > 44.8) + (x > 89.6) + (x > 179.2)
    scale = float(1 << halvings)
    ratio = (x - scale) / (x + scale)
    series = 0.0
    for odd in range(13, 0, -2):
        series = series * (ratio * ratio) + 2.0 / odd
    return halvings * LN2 + series * ratio
