"""Functions that reduce many cells, or groups of cells, to one value."""

from collections.abc import Callable
from typing import Any, NamedTuple

from switchback.expressions import arithmetic, values
from switchback.expressions.arithmetic import INFINITY, ZERO, Real
from switchback.expressions.values import UNDEFINED, NoValueError, Number, Truth, Value, as_truth


class Member(NamedTuple):
    """A cell or group that `where` includes, or might include, and the function's arguments on it."""

    included: Truth
    arguments: list[Value]
    source: Any = None  # the scope and row that they were evaluated on, for explanations


class Aggregate(NamedTuple):
    reduce: Callable[[list[Member]], Value]
    takes: tuple[str, ...]  # kinds of its arguments
    gives: str  # "same" is the kind of its first argument


def condition(member: Member) -> Truth:
    return as_truth(member.arguments[0]) if member.arguments else values.TRUE


def is_example(member: Member) -> Truth:
    """Whether it is included and meets the condition, as `any` and `count` ask."""
    met = condition(member)
    return met if member.included is values.TRUE else values.conjunction([member.included, met])


def is_no_exception(member: Member) -> Truth:
    """Whether it meets the condition if it is included, as `all` asks."""
    met = condition(member)
    return met if member.included is values.TRUE else values.disjunction([values.negation(member.included), met])


def _count(members: list[Member]) -> Value:
    truths = list(map(is_example, members))
    tally = values.tally(truths)
    margins = sorted((t.margin for t in truths), key=lambda x: (arithmetic.nearest_double(x), x), reverse=True)
    measured = any(map(arithmetic.is_finite, margins))
    low, high = arithmetic.real(tally.met), arithmetic.real(tally.met + tally.unknown)
    return Number(low, high, measured, values.Counted(tally, margins))


def _any(members: list[Member]) -> Truth:
    truths = list(map(is_example, members))
    return values.disjunction(truths)._replace(tally=values.tally(truths))


def _all(members: list[Member]) -> Truth:
    truths = list(map(is_no_exception, members))
    return values.conjunction(truths)._replace(tally=values.tally(truths))


def _numeric(reduce: Callable[..., Value], *, needs_membership: bool = True) -> Callable[[list[Member]], Value]:
    """Hand `reduce` a list of numbers for each argument, then a list of whether each member is certain."""

    def apply(members: list[Member]) -> Value:
        certain = [member.included.value is True for member in members]
        columns = list(zip(*(member.arguments for member in members), strict=True))
        if (needs_membership and not all(certain)) or any(UNDEFINED in column for column in columns):
            return UNDEFINED
        if not all(isinstance(value, Number) for column in columns for value in column):
            raise NoValueError("some of the cells have no such number")
        return reduce(*columns) if needs_membership else reduce(*columns, certain)

    return apply


def _over(function: Callable[[list[Real]], Real]) -> Callable[[list[Number]], Number]:
    """For a function that never falls when one of its arguments rises."""

    def apply(numbers: list[Number]) -> Number:
        low = function([number.low for number in numbers])
        high = low if all(number.known for number in numbers) else function([number.high for number in numbers])
        return Number(low, high, any(number.measured for number in numbers))

    return apply


def _min(numbers: list[Number], certain: list[bool]) -> Number:
    high = min(number.high for number, sure in zip(numbers, certain, strict=True) if sure)
    return Number(min(number.low for number in numbers), high, any(number.measured for number in numbers))


def _max(numbers: list[Number], certain: list[bool]) -> Number:
    return values.negative(_min([values.negative(number) for number in numbers], certain))


def _require_finite(numbers: list[Number]) -> None:
    if any(map(values.is_infinite, numbers)):
        raise NoValueError("one of its numbers is infinite")


def _sd(numbers: list[Number]) -> Value:
    if len(numbers) < 2:
        raise NoValueError("it needs at least two cells")
    _require_finite(numbers)
    if not all(number.known for number in numbers):
        return Number(ZERO, INFINITY, measured=True)
    variance = arithmetic.variance([number.low for number in numbers])
    return values.point(arithmetic.sqrt(variance), any(number.measured for number in numbers))


def _slope(ys: list[Number], xs: list[Number]) -> Value:
    _require_finite([*xs, *ys])
    if not all(x.known for x in xs):
        return UNDEFINED
    if len({x.low for x in xs}) < 2:
        raise NoValueError("it needs at least two different x values")
    if not all(y.known for y in ys):
        return values.UNKNOWN
    slope = arithmetic.slope([y.low for y in ys], [x.low for x in xs])
    return values.point(slope, any(number.measured for number in (*xs, *ys)))


def _the(members: list[Member]) -> Value:
    if sum(member.included.value is True for member in members) > 1:
        raise NoValueError(f"it needs exactly one cell, but finds {len(members)}")
    return members[0].arguments[0] if len(members) == 1 else UNDEFINED


def _best(members: list[Member]) -> Value:
    """The first argument of the member lowest in the second; the first such member if there is a tie."""
    scores = [score for member in members if isinstance(score := member.arguments[1], Number)]
    if len(scores) < len(members):
        return values.impossible(all(m.arguments[1] is not UNDEFINED for m in members), "a cell has no `by` value")
    ranked = list(zip(members, scores, strict=True))
    bar = min(score.high for member, score in ranked if member.included.value)
    rivals = [(member, score) for member, score in ranked if score.low <= bar]
    if len(rivals) == 1 or all(member.included.value and score.known for member, score in rivals):
        return rivals[0][0].arguments[0]
    numbers = [value for member, _ in rivals if isinstance(value := member.arguments[0], Number)]
    if len(numbers) < len(rivals):
        return UNDEFINED
    return Number(min(number.low for number in numbers), max(number.high for number in numbers), measured=True)


AGGREGATES = {
    "count": Aggregate(_count, ("truth",), "number"),
    "all": Aggregate(_all, ("truth",), "truth"),
    "any": Aggregate(_any, ("truth",), "truth"),
    "sum": Aggregate(_numeric(_over(arithmetic.total)), ("number",), "number"),
    "mean": Aggregate(_numeric(_over(arithmetic.mean)), ("number",), "number"),
    "median": Aggregate(_numeric(_over(arithmetic.median)), ("number",), "number"),
    "min": Aggregate(_numeric(_min, needs_membership=False), ("number",), "number"),
    "max": Aggregate(_numeric(_max, needs_membership=False), ("number",), "number"),
    "sd": Aggregate(_numeric(_sd), ("number",), "number"),
    "slope": Aggregate(_numeric(_slope), ("number", "number"), "number"),
    "the": Aggregate(_the, ("any",), "same"),
    "best": Aggregate(_best, ("any",), "same"),
}
