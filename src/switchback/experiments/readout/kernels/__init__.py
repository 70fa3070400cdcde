"""Compiled arithmetic with a fixed order of operations.

Nothing here uses fast-math, BLAS or libm: only IEEE +, −, ×, ÷ and fused multiply-add, in an order that
depends on neither the processor nor the threads. Changing that order changes every record's bits.
"""
