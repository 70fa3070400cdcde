"""A registration as a person writes it. The JSON Schema for editors is generated from these models."""

from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
    model_validator,
)

from switchback.expressions.syntax import canonical
from switchback.model.document import ColumnName, Text, one_or_list
from switchback.model.experiment import Experiment
from switchback.model.values import Name, Real, Strict, Whole, as_list
from switchback.registration.setting_values import Count, Range, typed

DEFAULT_THIN, DEFAULT_CONFIDENCE = 0.001, 0.95
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]


def _is_loose(info: ValidationInfo) -> bool:
    return bool(info.context and info.context["loose"])


def _value(given: Any, info: ValidationInfo) -> Any:
    return typed(given, loose=_is_loose(info))


def _values(given: Any, info: ValidationInfo) -> Any:
    if Range.is_meant_by(given):
        return Range.model_validate(typed(given))
    if given == []:
        raise ValueError("lists no value; for one value that is an empty list, write [[]]")
    return _value(as_list(given), info)


class SeedRange(Strict):
    first: Seed = Field(0, alias="from")
    count: Count


class Sealed(Strict):
    sealed: Count
    """How many seeds a public beacon is to decide, after the lock has been sealed."""


def _seed_list(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, dict):
        if given.keys() - {"from", "count"}:
            raise ValueError("write a range of seeds as {from: 0, count: 10}")
        seeds = SeedRange.model_validate(given)
        return list(range(seeds.first, seeds.first + seeds.count))
    if isinstance(given, str) and given != "0" and not _is_loose(info):
        count = given if given.isdigit() else 5
        raise ValueError(f"write {{from: 0, count: {count}}} for {count} seeds, or [{count}] for that one seed")
    return as_list(given)


def _distinct(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("a seed is repeated")
    return seeds


Seeds = Annotated[
    list[Seed],
    Field(min_length=1),
    AfterValidator(_distinct),
    BeforeValidator(_seed_list, json_schema_input_type=int | list[Seed] | SeedRange),
]


def _sealed_or_listed(given: Any, listed: ValidatorFunctionWrapHandler) -> Any:
    is_sealed = isinstance(given, dict) and given.keys() == {"sealed"}
    return Sealed.model_validate(given).model_dump() if is_sealed else listed(given)


StudySeeds = Annotated[
    Seeds,
    WrapValidator(_sealed_or_listed, json_schema_input_type=Seeds | Sealed),
    PlainSerializer(lambda seeds: seeds),
]
Identifier = Annotated[str, Field(pattern=r"^[^\W\d]\w{0,63}$")]
Expression = Annotated[str, AfterValidator(canonical)]
Value = Annotated[Any, BeforeValidator(_value)]
Values = Annotated[Any, BeforeValidator(_values, json_schema_input_type=Range | Any)]
Thin = Annotated[Real, Field(ge=0)]
ClaimNames: Any = one_or_list(Identifier, fewest=0)
ColumnNames: Any = one_or_list(ColumnName)


class Grid(Strict, extra="allow"):
    """Settings of one or more cells. Lists expand to every combination."""

    __pydantic_extra__: dict[ColumnName, Values] = Field(init=False)
    paired: dict[ColumnName, Values] = {}
    """Lists of one length that vary together."""


class TuningKeys(Strict):
    over: ColumnNames
    """The settings to choose. Among cells that differ only in these, the best mean metric wins."""
    seeds: Seeds
    """The seeds on which every cell is tried."""


class AlternativeKeys(Strict):
    says: Text
    holds: Expression


class ClaimKeys(Strict):
    says: Text
    """The prediction in words."""
    cells: Expression | None = None
    """Which cells it is about, by their design. Default: all listed cells."""
    holds: Expression | None = None
    """The condition for a hit, such as `count(abs(delta) <= 0.01) >= 3`."""
    estimate: Expression | None = None
    """In place of `holds`: one number on each seed, such as `mean(test_delta)`, whose mean gets a t interval."""
    above: Real | None = None
    """The estimate hits if its whole interval is above this."""
    below: Real | None = None
    """The estimate hits if its whole interval is below this. With `above`, it makes a band."""
    confidence: Real | None = None
    """Of the two-sided interval. Default: 0.95."""
    family: Name | None = None
    """Estimates that name one family share its error rate, by Bonferroni's rule."""
    gate: Expression | None = None
    """Unless this holds, the claim is unjudgeable."""
    alternative: AlternativeKeys | None = None
    """A named rival, judged on the same cells."""
    seeds: Literal["each", "together"] = "each"
    """`each`: it must hold on every seed by itself. `together`: it is judged once, on all seeds' cells."""
    thin: Thin | None = None
    """Margins smaller than this are flagged. Default: the study's."""

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if (self.holds is None) == (self.estimate is None):
            raise ValueError("give either `holds`, or `estimate` with `above` or `below`")
        for key in ("above", "below", "confidence", "family") if self.holds else ():
            if getattr(self, key) is not None:
                raise ValueError(f"`{key}` goes with `estimate`, not with `holds`")
        if self.estimate and self.above is None and self.below is None:
            raise ValueError("an estimate needs `above`, `below` or both, to say where its interval must lie")
        if self.estimate and self.seeds == "together":
            raise ValueError("an estimate takes one number from each seed, so leave out `seeds: together`")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError(f"nothing is both above {self.above:g} and below {self.below:g}")
        if self.confidence is not None and not 0.5 <= self.confidence < 1:
            raise ValueError("`confidence` must be at least 0.5 and below 1, as in 0.95")
        return self


Grids: Any = one_or_list(Grid)


class Registration(Strict):
    """A Switchback registration."""

    title: Text
    question: Text | None = None
    """What the study is for, at more length than the title."""
    seen: Text
    """What you had already seen that bears on these predictions: pilots, papers, earlier studies."""
    extends: Name | None = None
    """A study to take every other key from."""
    keep: ClaimNames | None = None
    """Which of the extended study's claims to keep. Default: all."""
    replicates: Name | None = None
    """The study that this one attempts to replicate."""
    experiment: None = None
    seeds: StudySeeds | None = None
    """A list, a range such as {from: 0, count: 10}, or {sealed: 10}."""
    cells: Grids | None = None
    tune: TuningKeys | None = None
    """Try every cell on seeds of its own, and run only the best on `seeds`."""
    derived: dict[ColumnName, Expression | None] = {}
    """Further columns, as expressions over a cell's settings. Null drops an inherited one."""
    anchor: dict[ColumnName, Value] | None = None
    """How a cell's anchor differs from it: setting → value or expression."""
    references: dict[Identifier, Name | None] = {}
    """Frozen studies whose records claims read: name → study. Null drops an inherited one."""
    claims: dict[Identifier, ClaimKeys] = {}
    thin: Thin = DEFAULT_THIN
    """Margins smaller than this are flagged as thin."""
    promote: Expression | None = None
    """The claims that must hit for the finding to be promoted, such as `R1 and R2`."""


@cache
def registration_of(kind: str) -> type[Registration]:
    """With the keys that this kind of experiment adds."""
    bases: Any = (Experiment.of_kind(kind).Keys, Registration)
    return create_model(f"{kind.title()}Registration", __base__=bases, __doc__=Registration.__doc__)
