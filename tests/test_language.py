import math
import random
import statistics
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from switchback.expressions import arithmetic, checking, syntax, values
from switchback.expressions.evaluation import TRACE, Scope, Trace, typed_value
from switchback.expressions.syntax import ExpressionError, canonical
from switchback.model.values import value_key

VOCABULARY = checking.Vocabulary({"x": "number", "y": "number", "n": "number", "g": "text"}, {"x", "y"})
INF = math.inf


def rows_of(xs, ys=None):
    """x and y are measured, and None is void. n numbers the rows, and g alternates between two groups."""

    def measured(value):
        return values.UNKNOWN if value is None else values.from_plain(value, measured=True)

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
        # Exactly on the line, by way of thirds, sevenths and roots.
        ("mean(x, where=g == 'a') - mean(x, where=g == 'b') >= 1", [1, 0, 1, 0, 2, 1], True, "0"),
        ("mean(x, where=g == 'a') - mean(x, where=g == 'b') < 1", [1, 0, 1, 0, 2, 1], False, "0"),
        ("all(x / 7 * 7 >= x and x / 3 + x / 6 <= x / 2)", [1, 0.1, 22], True, "0"),
        ("slope(x, n / 3) >= 0.3", [0.1, 0.2, 0.3], True, "0"),
        ("sd(x / 3) * 3 <= 1 and sd(x / 3) * 3 >= 1", [1, 2, 3], True, "0"),
        ("sd(x) / sqrt(count()) > 0.5", [0, 1], False, "0"),
        ("sd(3 * x) - 3 * sd(x) >= 0 and sd(3 * x) - 3 * sd(x) <= 0", [0, 1, 5], True, "0"),
        ("slope(log(x), log(n)) >= 2 and slope(log(x), log(n)) <= 2", [3, 12, 27], True, "0"),
        ("sum(x) > 0", [1e300, 1e-300, -1e300], True, "1e-300"),
        ("sd(x) + 1e-200 > 1", [1, 2, 3], True, "1e-200"),
        ("all(x > 9007199254740992)", [2**53 + 1], True, "1"),
        ("all(x < 9007199254740993)", [2**53], True, "1"),
        # Infinity is a value, with no margin.
        ("all(x > 1e300)", [INF], True, "Infinity"),
        ("all(x < inf)", [3, INF], False, "-Infinity"),
        ("all(x >= inf and x == inf and 1 / x == 0)", [INF], True, "Infinity"),
        ("median(x) < 5 and mean(x) > 5", [1, 2, INF], True, "3"),
        ("best(n, by=x) == 2", [INF, 7, INF], True, "Infinity"),
        ("count(x < 5) >= 1", [INF, 3], True, "2"),
        ("all(x < inf)", [None], None, "0"),
        ("max(x) - min(x) < 1", [INF, INF], None, "0"),
        ("all(0 * x < 1)", [INF], None, "0"),
        ("sd(x) > 0", [1, INF], None, "0"),
        ("sd(x) >= 0", [None, INF], None, "0"),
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
        ("all(lambda > 1)", "backticks"),
        ("all(`x > 1)", "needs both"),
        ("all(n is null)", "compare with =="),
        ("all(n == None)", "write null"),
        ("all(x == null)", "never null"),
        ("all(n < null)", "where a number"),
        ("all(n == [1, 2])", "is a list"),
        ("all(n == [x])", "written out"),
        ("reach(x < 1) < 5", "belongs inside"),
        ("all(reach(x) < 5)", "where a condition"),
        ("all(at(x) < 5)", "step=100"),
        ("all(reach(x < 1, where=n > 1) < 5)", "no option"),
        ("all(other.reach(x < 1) < 5)", "neither the anchor"),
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
            _form("({} {} {})", inner, st.sampled_from("+-*/"), inner)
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
    _form("{}({}{})", st.sampled_from(["min", "max", "sum", "mean", "sd", "median", "the"]), ROW_NUMBERS, WHERE)
    | _form("slope({}, {}{})", ROW_NUMBERS, ROW_NUMBERS, WHERE)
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


def assert_margin_fits_the_verdict(found):
    assert {True: found.margin >= 0, False: found.margin <= 0, None: found.margin == 0}[found.value]


TOKENS = "x y n g 0 1 -1 1e300 0.5 'a' true ( ) ( ) , , . [ ] + - * / ** % < <= == != in not and or if else"
TOKENS += " abs( log( exp( sqrt( all( any( count( mean( sd( slope( the( best( min( where= per= by= lambda : \0"
TOKENS += " ` `x` inf null { } reach( at( step= never="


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
        assert_margin_fits_the_verdict(truth(frame.format(text), [0, -1, None, 1e300, INF]))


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
def test_fuzzed_arithmetic_gives_a_margin_on_the_side_of_its_verdict(number, frame):
    for xs in ([0, -1, None, 1e300], [2, 0.5, 3], [1, INF, -INF]):
        assert_margin_fits_the_verdict(truth(frame.format(number), xs))


@pytest.mark.parametrize("seed", range(5))
def test_summaries_equal_those_of_the_standard_library_in_fractions(seed):
    draw = random.Random(seed)
    xs, ys = ([round(draw.uniform(-9, 9), draw.randint(0, 15)) for _ in range(7 + seed)] for _ in "xy")
    exact_xs, exact_ys = ([Fraction(repr(number)) for number in column] for column in (xs, ys))
    products = statistics.mean(x * y for x, y in zip(exact_xs, exact_ys, strict=True))
    expected = {
        "mean(x / 7)": statistics.mean(exact_xs) / 7,
        "median(x)": statistics.median(exact_xs),
        "sum(x % 0.7 + x ** 3)": sum(x % Fraction(7, 10) + x**3 for x in exact_xs),
        "slope(y, x)": (products - statistics.mean(exact_xs) * statistics.mean(exact_ys))
        / statistics.pvariance(exact_xs),
    }
    scope = Scope(rows_of(xs, ys))
    assert {text: scope.evaluate(text).low for text in expected} == expected
    assert abs(Fraction(scope.evaluate("sd(x)").low) ** 2 - statistics.variance(exact_xs)) < Fraction(1, 10**60)


def test_a_fraction_that_keeps_growing_is_approximated_and_stays_right():
    xs = [random.Random(seed).uniform(1, 2) for seed in range(1000)]
    found = Scope(rows_of(xs)).evaluate("sum(1 / x)").low
    assert len(found.as_tuple().digits) <= 70
    assert float(found) == pytest.approx(math.fsum(1 / x for x in xs), rel=1e-14)


def test_the_first_judges_rounding_is_repeated_only_on_request():
    text, xs = "mean(x, where=g == 'a') - mean(x, where=g == 'b') >= 1", [1, 0, 1, 0, 2, 1]
    with arithmetic.rounding_everything(digits=50):
        assert truth(text, xs)[:2] == (False, Decimal("-3e-50"))
    assert truth(text, xs).value


SETTINGS = {
    "val/acc": 0.5, "lambda": 1, "optim.lr": 1.0, "µ": 2, "hidden": [64, 64], "schedule": {"name": "cos", "end": 0.0},
    "clip": INF, "dropout": None, "note": "it’s `−`", "big": 2**53 + 1,
}  # fmt: skip
WORDS = checking.Vocabulary(dict.fromkeys(SETTINGS, "any"))


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("`val/acc`*2 == `lambda` == `optim.lr`", True),
        ("`µ` in [1, 2]", True),
        ("hidden == [64.0, 64]", True),
        ("hidden in ([64], [64, 64, 64])", False),
        ("schedule == {'end': 0, 'name': 'cos'}", True),
        ("schedule != {'name': 'cos'}", True),
        ("clip == inf and clip > 1e300 and -clip == -inf", True),
        ("dropout == null and dropout in (0.1, null) and hidden != null", True),
        ("dropout < 1 or dropout > 1 or dropout == dropout", False),
        ("note == 'it’s `−`'", True),
        ("big == 9007199254740992", False),
        ("big % 2 == 1", True),
    ],
)
def test_any_name_and_any_value_can_be_tested(text, holds):
    row = {name: values.from_plain(value) for name, value in SETTINGS.items()}
    for spelling in (text, canonical(text)):
        checking.check(spelling, WORDS, "truth", per_cell=True)
        assert Scope([]).evaluate(spelling, row).value is holds


@pytest.mark.parametrize("name", ["val/acc", "optim.lr"])
def test_a_name_without_its_backticks_is_shown_with_them(name):
    with pytest.raises(ExpressionError, match=f"as in `{name}`"):
        checking.check(f"{name} > 0", WORDS, "truth", per_cell=True)


def test_a_column_named_inf_keeps_its_meaning():
    assert Scope([]).evaluate("inf < 5", {"inf": values.from_plain(3)}).value


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.just(-INF) | st.text(max_size=5),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
        max_leaves=4,
    )
)
def test_a_value_comes_back_from_its_literal_as_typed(value):
    assert value_key(typed_value(canonical(syntax.literal(value), typed=True), {})) == value_key(value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("leg / 2", 8), ("leg / 32", 0.5), ("lr * 10", 1.0), ("share", 1.0), ("1 if leg > 4.5 else 1.0", 1),
     ("big + 2", 2**53 + 3), ("null if lr < 1 else lr", None)],
)  # fmt: skip
def test_a_computed_setting_has_the_type_of_what_it_reads(text, expected):
    found = typed_value(text, {"leg": 16, "lr": 0.1, "share": 1.0, "big": 2**53 + 1})
    assert (type(found), found) == (type(expected), expected)


def fit_with(entries, **columns):
    design = {"cell": "c1", "target": values.from_plain(3)}
    final = {name: values.from_plain(value, measured=True) for name, value in columns.items()}
    return design | final | ({TRACE: Trace(entries, design)} if entries is not None else {})


CURVE = [
    {"step": 10, "loss": 5, "tokens": 100},
    {"step": 15, "train": 1},
    {"step": 20, "loss": math.nan, "tokens": 200},
    {"step": 30, "loss": 3, "tokens": 300},
    {"step": 40, "loss": 4, "tokens": 400},
    {"step": 50, "loss": 2, "tokens": 500},
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("reach(loss <= 3)", 30),
        ("reach(loss < target)", 50),
        ("reach(loss <= 3, by=tokens)", 300),
        ("reach(loss <= 3, by=epoch)", 4),
        ("reach(loss < 1)", INF),
        ("reach(loss < 1, never=60)", 60),
        ("reach(loss <= 0.6 * at(loss, step=10))", 30),
        ("at(loss, step=40)", 4),
        ("at(2 * loss, step=400, by=tokens)", 8),
        ("anchor.reach(loss <= 3)", 2),  # its trace has no steps, so entries are numbered
        ("anchor.at(loss, step=1)", 6),
        ("reach(loss < anchor.loss)", 50),
        ("anchor.reach(loss <= anchor.loss)", 3),
        ("reach(loss < 1) > anchor.reach(loss <= 3)", True),
        ("reach(loss < 1) < anchor.reach(loss < 1)", False),
        ("reach(loss < 1) - anchor.reach(loss < 1)", None),
        ("at(loss, step=20)", None),
        ("at(loss, step=35)", None),
        ("reach(accuracy > 0.9)", None),  # not "never": nothing was logged
    ],
)
def test_traces_are_read_as_worked_by_hand(text, expected):
    anchor = fit_with([{"loss": 6}, {"loss": 3}, {"loss": 2.5}], loss=2.5)
    row = fit_with(CURVE, loss=2, accuracy=1) | {"@anchor": anchor}
    assert values.to_plain(Scope([]).evaluate(text, row)) == expected


def test_a_void_fit_or_target_leaves_a_reach_unknown():
    assert Scope([]).evaluate("reach(loss < 1) > 100", fit_with(None)).value is None
    row = fit_with(CURVE) | {"@anchor": {"loss": values.UNKNOWN}}
    assert Scope([]).evaluate("reach(loss < anchor.loss)", row)[:2] == (10, INF)


def test_a_trace_may_have_columns_of_its_own_but_a_slip_is_caught():
    words = checking.Vocabulary({"val_loss": "number"}, {"val_loss"})
    checking.check("all(reach(train_loss < 1, by=tokens) < 5)", words, "truth", per_cell=False)
    with pytest.raises(ExpressionError, match="did you mean 'val_loss'"):
        checking.check("all(reach(val_los < 1) < 5)", words, "truth", per_cell=False)
