"""A setting's values, from what was typed: single values, and ranges that stand for many."""

import math
import re
from decimal import Context, Decimal, localcontext
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from switchback.model.document import Plain
from switchback.model.errors import suggest
from switchback.model.values import FLOAT_KEY, NUMBER, Strict, Whole, parse_number, text_digest

MAX_POINTS = 200_000
_DIGITS = Context(prec=12)  # of a value in a range: fewer than a double has, so that 0.001 comes out as 0.001
_NUMBER_WITH_MARKS = re.compile(r"[+−-]?[\d_.,]*\d([eE][+-]?\d+)?")
_FACTOR = rf"{NUMBER.pattern}((\*\*|\^)({NUMBER.pattern}|\({NUMBER.pattern}\)))?"
_ARITHMETIC = re.compile(rf"{_FACTOR}([*/]{_FACTOR}){{0,9}}")
_MISTAKES = {
    rf"\(\s*[+-]?[\d.].*|{NUMBER.pattern}(\)|(,? +{NUMBER.pattern})+)": (
        "a list goes in square brackets, and a list that is one value in two, as in [[0.9, 0.99]]"
    ),
    r"(list\()?(\w+\.)?(a?range|linspace|logspace|geomspace)\(.*": "write a range as {log: [1e-4, 1e-1], points: 7}",
    rf"(?=.*[.e ]){NUMBER.pattern} ?[+-] ?{NUMBER.pattern}": "sums are not worked out here: write the number",
    r"[\d.e()+ -]+(\*\*|\^)[\d.e()*/^+ -]+": "only products of powers are worked out here: write the number",
}
_SWITCHES = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def typed(given: Any, *, loose: bool = False) -> Any:
    """The value that a fit receives. A `loose` study reads 1.0 as 1, and any other word than true or false as text."""
    if isinstance(given, list):
        return [typed(part, loose=loose) for part in given]
    if isinstance(given, dict):
        if FLOAT_KEY in given:
            raise ValueError(f"the key '{FLOAT_KEY}' is reserved; choose another")
        return {str(key): typed(part, loose=loose) for key, part in given.items()}
    if not isinstance(given, Plain):
        return given
    text = str(given)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if loose:
        return parse_number(text) if NUMBER.fullmatch(text) or _NUMBER_WITH_MARKS.fullmatch(text) else text
    try:
        return _scalar(text)
    except ValueError as error:
        raise ValueError(f"{error}; for the text, write '{text}' in quotes") from None


def _scalar(text: str) -> Any:
    word = text.lower().replace("−", "-")
    if text == "None":  # but `none` is a word that libraries take as text
        return None
    if word in _SWITCHES:
        raise ValueError(f"{text} could be a truth or a text: for the truth, write {_SWITCHES[word]}")
    if infinity := re.fullmatch(r"([+-]?)(\.?inf|infinity|(math|np|numpy|torch)\.inf|float\(.inf.\))", word):
        return float(f"{infinity[1]}inf")
    if word in ("nan", ".nan"):
        raise ValueError(f"{text} equals nothing, so no claim could select it: write null")
    if re.fullmatch(r"[+-]?0(\d+|x[\da-f]+|o[0-7]+|b[01]+)", word):
        raise ValueError(f"{text} has a leading zero: write a number in plain decimal digits")
    if NUMBER.fullmatch(word) or _NUMBER_WITH_MARKS.fullmatch(word):
        number = parse_number(word)
        return float(number) if re.search("[.e]", word) else _exact(number, text)
    if _ARITHMETIC.fullmatch(word := word.replace(" ", "").replace("×", "*")):
        return _product(word)
    for pattern, cause in _MISTAKES.items():
        if re.fullmatch(pattern, text):
            raise ValueError(cause)
    return text


def _exact(number: float, text: str) -> int:
    if abs(number) >= 2**53:
        raise ValueError(f"{text} is a whole number of 2**53 or more, which a lock cannot hold exactly")
    return int(number)


def _product(text: str) -> int | float:
    """Such as 3*10**-4. It is an int where Python's would be."""
    if "/" in text:
        raise ValueError(f"{text} could be a fraction or a text: write a fraction with a decimal point")
    factors = [factor.split("^") for factor in re.sub("[()]", "", text).replace("**", "^").split("*")]
    try:
        with localcontext(Context(prec=40, Emin=-300, Emax=300)):
            product = math.prod(_power(*factor) for factor in factors)
    except ArithmeticError:
        raise ValueError(f"{text} is out of range") from None
    return float(product) if re.search(r"[.e]|(\*\*|\^)\(?-", text) else _exact(float(product), text)


def _power(base: str, exponent: str = "1") -> Decimal:
    return (abs(Decimal(base)) ** Decimal(exponent)).copy_sign(Decimal(base))  # -2**2 is -4


Count = Annotated[Whole, Field(ge=1, le=MAX_POINTS)]


class Range(Strict):
    """Values that are spaced evenly or drawn at random. The lock lists them."""

    log: Any = None
    """[low, high], on a logarithmic scale."""
    linear: Any = None
    """[low, high]."""
    choice: Any = None
    """Values to draw from."""
    points: Annotated[Count, Field(ge=2)] | None = None
    """How many evenly spaced values, with both ends."""
    random: Count | None = None
    """How many values to draw."""
    seed: Whole = 0
    """Of the draws."""
    whole: bool = False
    """Round each value to a whole number."""

    @classmethod
    def is_meant_by(cls, given: Any) -> bool:
        return isinstance(given, dict) and bool(given.keys() & {"log", "linear", "choice", "points", "random"})

    @model_validator(mode="before")
    @classmethod
    def _knows_its_keys(cls, given: Any) -> Any:
        for key in given.keys() - cls.model_fields.keys():
            raise ValueError(
                f"a range has no key '{key}'{suggest(key, cls.model_fields)} "
                "(a mapping that is a value goes in square brackets)"
            )
        return given

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        scales = [scale for scale in (self.log, self.linear, self.choice) if scale is not None]
        if len(scales) != 1 or (self.points is None) == (self.random is None):
            raise ValueError("give one of `log`, `linear` and `choice`, and one of `points` and `random`")
        if self.points and (self.choice or "seed" in self.model_fields_set):
            raise ValueError("`choice` and `seed` go with `random`, not with `points`")
        ends = scales[0]
        if not ends or not isinstance(ends, list):
            raise ValueError("expected a list, as in log: [1e-4, 1e-1]")
        if self.choice is None:
            are_numbers = all(type(end) in (int, float) and math.isfinite(end) for end in ends)
            if len(ends) != 2 or not are_numbers or ends[0] == ends[1]:
                raise ValueError("expected two different numbers, as in [1e-4, 1e-1]")
            if self.log and min(ends) <= 0:
                raise ValueError("the ends of `log` are the values themselves, not exponents, and must be above 0")
        return self

    def values(self, setting: str) -> list[Any]:
        """Worked out in decimal and from hashes, so that they are the same on every machine and in every version."""
        with localcontext(Context(prec=30)):
            if self.points:
                shares = [Decimal(index) / (self.points - 1) for index in range(self.points)]
            else:
                hashes = (text_digest(f"{self.seed}/{setting}/{index}") for index in range(self.random or 0))
                shares = [Decimal(int(digits[:16], 16)) / 2**64 for digits in hashes]
            if self.choice:
                return [self.choice[int(share * len(self.choice))] for share in shares]
            ends = self.log or self.linear
            low, high = (Decimal(repr(end)).ln() if self.log else Decimal(repr(end)) for end in ends)
            places = (low * (1 - share) + high * share for share in shares)
            # Rounding to the ends' scale first makes the zero of [-1, 2] exact.
            finest = Decimal(1).scaleb(max(abs(low), abs(high)).adjusted() - 24)
            numbers = [_DIGITS.plus(place.exp() if self.log else place.quantize(finest)) for place in places]
        if self.whole or (all(type(end) is int for end in ends) and all(n == n.to_integral() for n in numbers)):
            return [_exact(round(number), str(number)) for number in numbers]
        return [float(number) for number in numbers]
