from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from switchback.audit import arithmetic, language
from switchback.expressions import checking
from switchback.expressions import values
from switchback.expressions.evaluation import Scope
from switchback.expressions.syntax import ExpressionError, canonical

VOCABULARY = checking.Vocabulary({"x": "number", "y": "number", "n": "number", "g": "text"}, {"x", "y"})


def rows_of(xs, ys=None):
    """x and y are measured, and None is void. n numbers the rows, and g alternates between two groups."""

    def measured(value):
        return values.UNKNOWN if value is None else values.exact(Decimal(str(value)), measured=True)

    pairs = enumerate(zip(xs, ys or xs, strict=True))
    return [
        {"x": measured(x), "y": measured(y), "n": values.from_plain(n + 1), "g": "ab"[n % 2]} for n, (x, y) in pairs
    ]


def truth(text, xs, ys=None):
    checking.check(text, VOCABULARY, "truth", per_cell=False)
    return values.as_truth(Scope(rows_of(xs, ys)).evaluate(text))


@pytest.mark.parametrize(
    ("text", "xs", "holds", "margin"),
    [
        ("count(abs(x) <= 0.01) >= 2", [0.002, -0.007, 0.5], True, "0.003"),
        ("count(abs(x) <= 0.01) >= 3", [0.002, -0.007, 0.5], False, "-0.49"),
        ("count(x > 1) <= 1", [0, 0.75, 3], True, "0.25"),
        ("2 > count(x > 1)", [0, 1.5, 3], False, "-0.5"),
        ("count(x > 1) == 1", [0, 0.75, 3], True, "0.25"),
        ("all(x < -0.01)", [-0.0102, -0.0251], True, "0.0002"),
        ("any(1 <= x <= 2)", [0, 1.25, 5], True, "0.25"),
        ("the(x, where=n == 1) - the(x, where=n == 2) < -0.01", [3.2341, 3.2441], False, "0"),  # exactly on the line
        ("the(x, where=n == 1) - the(x, where=n == 2) < -0.01", [3.2337, 3.2437], False, "0"),
        ("all(0.1 * x == 0.01)", [0.1], True, "Infinity"),
        ("all(max(x) - min(x) <= 1, per=g)", [1, 5, 1.5, 8], False, "-2"),
        ("the(x, where=n == 3) > the(x, where=n == 2) > mean(x, where=n < 3)", [1, 2, 4], True, "0.5"),
        ("median(x) < sum(x) and sd(x) <= 2", [1, 3, 5], True, "0"),
        ("slope(x, n) > 1", [1, 3, 5], True, "1"),
        ("best(n, by=x) == 2 and best(g, by=-x) == 'a'", [2, 1, 3], True, "Infinity"),
        ("count(x > mean(x)) == 1", [0, 0, 3], True, "1"),
        ("all((x if n in (1, 3) else -x) > 0)", [1, -2, 3], True, "1"),
        # Void values: a verdict stands only if it would whatever they were.
        ("count(x > 0) >= 2", [1, 2, None], True, "1"),
        ("count(x > 0) >= 2", [-1, -2, None], False, "-1"),
        ("count(x > 0) >= 2", [1, -2, None], None, "0"),
        ("all(x > 0)", [1, None], None, "0"),
        ("all(x > 0)", [-1, None], False, "-1"),
        ("not any(x > 0)", [-1, None], None, "0"),
        ("mean(x) > 0", [100, None], None, "0"),
        ("min(x) < 2", [1, None], True, "1"),
        ("max(x) - min(x) <= 1", [0, 3, None], False, "-2"),
        ("best(n, by=x) == 1", [1, None], None, "0"),
        ("slope(x, n, where=x > 0) > 0", [1, 2, None], None, "0"),
        # Nothing selected, and nothing computable, is never a hit or a miss.
        ("all(x > 0, where=x > 9)", [1], None, "0"),
        ("count(x > 0, where=x > 9) == 0", [1], None, "0"),
        ("not any(x > 0, where=x > 9)", [1], None, "0"),
        ("all(abs(x) >= 0, where=x > 9)", [1, None], None, "0"),
        ("all(log(x) < 9)", [-1], None, "0"),
        ("all(1 / x > 0)", [0], None, "0"),
        ("all(9 ** 9 ** 9 ** x > 0)", [9], None, "0"),
        ("the(x) > 0", [1, 2], None, "0"),
    ],
)
def test_verdicts_and_margins_worked_by_hand(text, xs, holds, margin):
    assert truth(text, xs)[:2] == (holds, Decimal(margin))


def test_the_best_cell_is_chosen_on_one_column_and_compared_on_another():
    assert truth("best(y, by=x, where=g == 'a') == 30", [5, 0, 1, 0], [10, 20, 30, 40]).value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os').system('true')", "cannot stand here"),
        ("all(x.real > 0)", "neither the anchor"),
        ("[x for x in y]", "not part of the claim language"),
        ("all(x > 0,01)", "decimal point"),
        ("all(x > 0,5)", "decimal point"),
        ("all(x = 1)", "takes 1 argument"),
        ("all(x^2 > 1)", "power"),
        ("x > 0", "put it inside all"),
        ("mean(x)", "is a number, where a condition"),
        ("all(g > 1)", "is a text, where a number"),
        ("cuont(x > 0) > 1", "did you mean 'count'"),
        ("all(x > 0, wehre=n > 1)", "did you mean 'where'"),
        ("all(x > 0, per=g)", "differs from cell to cell"),
        ("all(2 < x < 1)", "band reversed"),
        ("all(x > 2 and x < 1)", "band reversed"),
        ("all(x > 0 or x <= 0)", "every value"),
        ("all(x > " + "1+" * 1200 + "1)", "longer than the limit"),
        ("all(x > " + "-" * 50 + "1)", "nested deeper"),
        ("(" * 900, "cannot read"),
        ("all(x > 1e999)", "not a number in range"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(ExpressionError, match=cause):
        checking.check(text, VOCABULARY, "truth", per_cell=False)


def test_spelling_does_not_matter():
    assert canonical("all( x<=1e-2 )and count()>3.0") == canonical("all(x ≤ .010)\nand (count() > 3)")


def _form(pattern, *parts):
    return st.tuples(*parts).map(lambda chosen: pattern.format(*chosen))


def _numbers(leaves):
    return st.recursive(
        leaves | st.sampled_from(["0", "1", "2", "0.5", "-1"]),
        lambda inner: (
            _form("({} {} {})", inner, st.sampled_from("+-*"), inner)
            | _form("{}({})", st.sampled_from(["abs", "-"]), inner)
            | _form("({} / 2) ** 2", inner)
        ),
        max_leaves=3,
    )


def _conditions(numbers, *others):
    comparison = _form("{} {} {}", numbers, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), numbers)
    return st.recursive(
        st.one_of(comparison, *others),
        lambda inner: _form("({} {} {})", inner, st.sampled_from(["and", "or"]), inner) | _form("(not {})", inner),
        max_leaves=3,
    )


ROW_NUMBERS = _numbers(st.sampled_from(["x", "y", "n"]))
ROW_CONDITIONS = _conditions(ROW_NUMBERS)
WHERE = st.just("") | _form(", where={}", ROW_CONDITIONS)
AGGREGATED = _numbers(
    _form("{}({}{})", st.sampled_from(["min", "max", "sum", "median", "the"]), ROW_NUMBERS, WHERE)
    | _form("count({}{})", ROW_CONDITIONS, WHERE)
    | _form("best({}, by={}{})", ROW_NUMBERS, ROW_NUMBERS, WHERE)
)
QUANTIFIER = st.sampled_from(["all", "any"])
CLAIMS = _conditions(
    AGGREGATED,
    _form("{}({}{})", QUANTIFIER, ROW_CONDITIONS, WHERE),
    _form("{}({}, per=g)", QUANTIFIER, _conditions(AGGREGATED)),
)
MEASUREMENT = st.sampled_from([-2, -1, -0.5, 0, 0.5, 1, 2, 3])
COLUMN = st.lists(MEASUREMENT, min_size=4, max_size=4)


@given(CLAIMS, COLUMN, COLUMN, st.sets(st.integers(0, 3), min_size=1))
def test_a_verdict_with_void_fits_holds_whatever_they_were(text, xs, ys, void):
    hidden = ([None if index in void else value for index, value in enumerate(column)] for column in (xs, ys))
    cautious = values.as_truth(Scope(rows_of(*hidden)).evaluate(text)).value
    assert cautious in (None, values.as_truth(Scope(rows_of(xs, ys)).evaluate(text)).value)


@given(CLAIMS, COLUMN, COLUMN)
def test_the_judge_and_the_audit_agree(text, xs, ys):
    fits = [
        language.Fit(
            "",
            {
                "n": arithmetic.lift(n + 1),
                "g": "ab"[n % 2],
                "x": arithmetic.lift(x, True),
                "y": arithmetic.lift(y, True),
            },
        )
        for n, (x, y) in enumerate(zip(xs, ys, strict=True))
    ]
    ours, theirs = (
        values.as_truth(Scope(rows_of(xs, ys)).evaluate(text)),
        language.Reader().ruling(language.tree(text), fits),
    )
    assert (ours.value, float(ours.margin)) == (theirs.holds, float(theirs.slack))


TOKENS = "x y n g 0 1 -1 1e300 0.5 'a' true ( ) ( ) , , . [ ] + - * / ** % < <= == != in not and or if else"
TOKENS += " abs( log( exp( sqrt( all( any( count( mean( sd( slope( the( best( min( where= per= by= lambda : \0"


@given(
    st.lists(st.sampled_from(TOKENS.split(" ")), max_size=9).map(" ".join),
    st.sampled_from(["{}", "all({})", "mean({}) > 0"]),
)
def test_fuzzed_text_is_refused_or_evaluated(text, frame):
    try:
        checking.check(frame.format(text), VOCABULARY, "truth", per_cell=False)
    except ExpressionError as error:
        assert error.args[0]
    else:
        assert truth(frame.format(text), [0, -1, None, 1e300]).value in (True, False, None)


@given(
    st.recursive(
        st.sampled_from(["x", "n", "0", "-1", "0.5", "1e300", "1e-300"]),
        lambda inner: (
            _form("({} {} {})", inner, st.sampled_from(["+", "-", "*", "/", "**", "%"]), inner)
            | _form("{}({})", st.sampled_from(["abs", "log", "exp", "sqrt", "log10", "mean", "sd", "max"]), inner)
        ),
    ),
    st.sampled_from(["all({} > 0)", "count(x > 0) >= max({})", "slope({}, n) > 0"]),
)
def test_fuzzed_arithmetic_never_raises(number, frame):
    assert truth(frame.format(number), [0, -1, None, 1e300]).value in (True, False, None)
