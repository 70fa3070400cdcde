"""Why a claim got its verdict: a sentence and a table, both read off its evaluation."""

import ast
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from switchback.expressions import syntax, values
from switchback.expressions.arithmetic import is_finite
from switchback.expressions.evaluation import Row, Scope, link_of, readings_in
from switchback.expressions.values import UNDEFINED, Number, Truth
from switchback.judge import reasoning, verdicts
from switchback.judge.reasoning import Quantifier, Site, Test, shown, words
from switchback.judge.table import Table
from switchback.model.explanation import Evidence, Explanation
from switchback.model.lock import Estimate
from switchback.model.outcome import Fit
from switchback.model.values import value_text
from switchback.model.verdicts import ClaimVerdict, Verdict
from switchback.model.wording import percent, plural, some_of

_OPENINGS = {Verdict.MISS: "Missed"}
_LONGEST_HEADING = 45
_LONGEST_CONDITION = 60  # characters; a longer one is left to the table


class _Line(NamedTuple):
    """A fit, group or seed on which something was tested or measured."""

    fits: list[Fit]
    quantity: str
    found: str
    needed: str = ""
    met: bool | None = None
    decides: bool = False
    part: int = 0  # of the claim's condition, from 1


def explain(table: Table, name: str, ruling: ClaimVerdict | None = None) -> Explanation:
    return _Explainer(table, name, ruling or verdicts.judge_claim(table, name)).explanation()


class _Explainer:
    def __init__(self, table: Table, name: str, ruling: ClaimVerdict) -> None:
        self.table, self.claim = table, table.lock.claims[name]
        self.ruling = ruling
        self.fits, self.behind = table.plan.selected(name), table.plan.behind(name)
        self.fit_of = {id(table.rows[fit]): fit for fit in self.fits}
        columns, alternative = table.lock.columns, self.claim.alternative
        self.texts = [self.claim.rule, self.claim.gate, alternative.holds if alternative else None]
        self.design = ["seed", *columns.strata, *columns.settings]
        self.reads_anchor = any(map(self._is_of_anchor, self._readings(*self.texts)))
        self.value: float | None = None
        self.qualifier = ""  # follows the verdict, as in "Missed on both seeds"

    def explanation(self) -> Explanation:
        claim, verdict = self.claim, self.ruling.verdict
        groups = verdicts.seed_groups(claim, self.fits)
        sites = {seed: Site(verdicts.scope_of(self.table, fits), {}) for seed, fits in groups.items()}
        gate = reasoning.positive(syntax.parse(claim.gate or "true"))
        if not self.fits:
            why, lines = "tuning chose none of the cells that it selects", list[_Line]()
        elif verdict == Verdict.UNJUDGEABLE and not all(site.truth(gate).value for site in sites.values()):
            why, lines = self._condition(gate, sites)
            state = "fails" if any(site.truth(gate).value is False for site in sites.values()) else "is undecided"
            self.qualifier, self.value = f", because its gate {state}{self.qualifier}", None
        elif claim.estimate:
            why, lines = self._estimate(claim.estimate)
        else:
            why, lines = self._condition(reasoning.positive(self._rule()), sites, gate)
        header, rows = self._tabulate(lines)
        sentence = f"{_OPENINGS.get(verdict, verdict.capitalize())}{self.qualifier}: {why}."
        return Explanation(sentence=sentence, header=header, rows=rows, value=self.value)

    def _rule(self) -> ast.expr:
        """Without what it says of divergence, if no fit is void."""
        node = syntax.parse(self.claim.rule)
        return node if any(map(self.table.is_void, self.behind)) else reasoning.without_divergence(node)

    # Naming fits

    def _setting(self, fit: Fit, column: str) -> str:
        value = self.table.value(fit, column)
        if column in self.table.lock.cells[fit.cell].settings:
            return value_text(value)
        return "–" if value is None else f"{value:.6g}" if isinstance(value, float) else value_text(value)

    def _naming(self, fits: list[Fit]) -> list[str]:
        """As few columns as tell these fits apart."""
        texts = {column: [self._setting(fit, column) for fit in fits] for column in self._varying(fits)}
        for column in reversed(list(texts)):
            others = {name: each for name, each in texts.items() if name != column}
            if len(set(zip(*others.values(), strict=True))) == len(fits):
                texts = others
        return list(texts)

    def _label(self, fit: Fit, columns: list[str]) -> str:
        texts = {column: self._setting(fit, column) for column in columns}
        return ", ".join(f"{column} {text}" for column, text in texts.items() if text != "–")

    def _fits(self, rows: list[Row]) -> list[Fit]:
        return list(dict.fromkeys(self.fit_of[id(row)] for row in rows))

    def _naming_members(self, quantifier: Quantifier, fits: list[Fit]) -> list[str]:
        if "cell" in quantifier.per:
            return [column for column in self._naming(fits) if column != "seed" or column in quantifier.per]
        return quantifier.per or self._naming(fits)

    def _place(self, site: Site, path: tuple[tuple[Quantifier, Row], ...]) -> str:
        """Where a test stands, as in "at stride 1"."""
        fits = self._fits(site.scope.rows)
        columns = [column for quantifier, _ in path for column in self._naming_members(quantifier, fits)]
        label = self._label(self.fit_of[id(path[-1][1])], columns)
        return label and f"{'on' if label.startswith('seed ') else 'at'} {label}"

    # Conditions

    def _condition(
        self, node: ast.expr, sites: dict[int | None, Site], gate: ast.expr | None = None
    ) -> tuple[str, list[_Line]]:
        sites_open = {seed: site for seed, site in sites.items() if not gate or site.truth(gate).value}
        truths = {seed: site.truth(node) if seed in sites_open else values.UNSURE for seed, site in sites.items()}
        overall = values.conjunction(list(truths.values()))
        seed = min(truths, key=lambda each: (truths[each].value != overall.value, truths[each].margin))
        lines = [
            line._replace(part=number)
            for each, site in sites_open.items()
            for number, part in enumerate(_parts(node), 1)
            for line in self._lines(site, part, each == seed and site.truth(part)[:2] == overall[:2])
        ]
        if overall.value is None:
            return self._unknown(lines, sites.values()) + self._where_it_holds(node, lines, truths), lines
        test = Test.deciding(sites[seed], node)
        found = values.to_plain(test.site.value(test.subject))
        self.value = found if isinstance(found, float) and math.isfinite(found) else None
        why = self._because(sites[seed], node)
        if len(sites) > 1:
            alike = sum(truth.value == overall.value for truth in truths.values())
            which = "most narrowly on " if overall.value else "most widely on "
            which = "namely " if alike == 1 else which if is_finite(overall.margin) else "for example on "
            self.qualifier = f" on {_some(alike, len(sites), 'seed')}, {which}seed {seed}"
        return why, lines

    def _lines(self, site: Site, node: ast.expr, decides: bool) -> Iterator[_Line]:
        def line(at: Site, part: ast.expr, rows: list[Row], truth: Truth) -> _Line:
            test = Test.deciding(at, part)
            return _Line(self._fits(rows), words(test.subject), test.found, test.needed, truth.value)

        overall = site.truth(node)
        decides &= overall.value is not None
        if (quantifier := Quantifier.of(node)) and (deciding := quantifier.deciding(site.scope, overall)):
            condition = quantifier.condition
            for member in site.scope.members(quantifier.call):
                rows = reasoning.rows_behind(quantifier.call, member)
                found = line(Site.of(quantifier.call, member), condition, rows, quantifier.truth_of(member))
                yield found._replace(decides=decides and member is deciding)
        else:
            yield line(site, node, site.fits_read(node), overall)._replace(decides=decides)

    def _because(self, site: Site, node: ast.expr) -> str:
        truth = site.truth(node)
        if isinstance(node, ast.BoolOp):
            deciding = self._because(site, reasoning.deciding_part(site, node))
            if truth.value != isinstance(node.op, ast.And):
                return deciding
            if len(node.values) > 2:
                parts = f"{'each' if truth.value else 'none'} of its {len(node.values)} parts"
                return f"{parts} holds; in the closest, {deciding}"
            return "; and ".join(self._because(site, part) for part in node.values)
        if not ((quantifier := Quantifier.of(node)) and (member := quantifier.deciding(site.scope, truth))):
            return Test.deciding(site, node).statement
        truths = list(map(quantifier.truth_of, site.scope.members(quantifier.call)))
        test = Test.deciding(Site.of(quantifier.call, member), quantifier.condition)
        place = self._place(site, ((quantifier, member.source[1]), *test.path))
        there = f"{place}, {test.statement}" if place else test.statement
        met, unknown, of = values.tally(truths)
        condition, closest = words(quantifier.condition), f"the closest is {place}"
        condition = condition if len(condition) <= _LONGEST_CONDITION else "the condition holds"
        within = "on" if quantifier.noun == "seed" else "in"
        why = f"{within} {_some(met, of, quantifier.noun)}, {condition}"
        if quantifier.kind == "count":
            needs = f"{unknown} unknown, " * bool(unknown) + quantifier.needs
            why = f"{within} {met:,} of {plural(of, quantifier.noun)} ({needs}), {condition}"
            closest = f"the margin is set {place}"
        elif quantifier.kind == "all" and of - met - unknown > 1:
            which = "the worst" if is_finite(truth.margin) else "one"
            return f"{_some(of - met - unknown, of, quantifier.noun)} fail; {which} is {place}, where {test.statement}"
        elif of == 1 or truth.value != (quantifier.kind == "all"):
            return there
        return f"{why}; {closest}, where {test.statement}" if place and is_finite(truth.margin) else why

    # What is not known

    def _unknown(self, lines: list[_Line], sites: Iterable[Site]) -> str:
        """Which fits are void, among those behind the lines that are undecided, and what else has no value."""
        table, faults = self.table, [fault for site in sites for fault in site.scope.faults[:1]][:1]
        fits = [fit for line in lines if line.met is None for fit in line.fits]
        anchors = [table.plan.anchors[fit] for fit in fits if self.reads_anchor and fit in table.plan.anchors]
        void: dict[tuple[str, str], list[str]] = {}
        own, columns = set(fits), [column for column in self._varying(self.behind) if column != "seed"]
        for fit in filter(table.is_void, dict.fromkeys(fits + anchors)):
            label = self._label(fit, columns) or table.lock.label(fit.cell)
            what = "failed" if table.rows[fit]["status"] is UNDEFINED else "diverged"
            void.setdefault((f"the {'fit' if fit in own else 'anchor'} at {label}", what), []).append(str(fit.seed))
        if void:
            several = len(table.lock.seeds) > 1
            told = [
                f"{label} {what}" + f" on seed{'s' * (len(seeds) > 1)} {some_of(seeds)}" * several
                for (label, what), seeds in list(void.items())[:2]
            ]
            more = [f"{plural(len(void) - 2, 'more setting')} gave no result"] if len(void) > 2 else []
            return "; also, ".join([", and ".join(told + more), *faults])
        if faults:
            return faults[0]
        scope = verdicts.scope_of(table, self.fits)
        for reading in self._readings(*self.texts):
            for fit in fits:
                value = scope.value(reading, table.rows[fit])
                if value is UNDEFINED or (isinstance(value, Number) and not value.known):
                    label = self._label(fit, self._naming(self.fits)) or table.lock.label(fit.cell)
                    return f"{words(reading)} has no value at {label}"
        return str(self.ruling.reason)

    def _where_it_holds(self, node: ast.expr, lines: list[_Line], truths: dict[int | None, Truth]) -> str:
        if seeds := [str(seed) for seed, truth in truths.items() if truth.value]:
            return f"; it does hold on {len(seeds)} of {len(truths)} seeds ({some_of(seeds)})"
        if (quantifier := Quantifier.of(node)) and (met := [line.fits[0] for line in lines if line.met]):
            columns = ["seed"] * (len(truths) > 1) + self._naming_members(quantifier, self.fits)
            labels = [self._label(fit, columns) for fit in met[:2]]
            counted = _some(len(met), len(lines), quantifier.noun)
            counted += f", with {quantifier.needs}" * (quantifier.kind == "count")
            return f"; it does hold in {counted}" + (f", at {' and at '.join(labels)}" if len(met) <= 2 else "")
        anchors = self.table.plan.anchors
        sound = [fit for fit in self.fits if not (self.table.is_void(fit) or self.table.is_void(anchors.get(fit, fit)))]
        groups = verdicts.seed_groups(self.claim, sound).values()
        rest = values.conjunction([Site(verdicts.scope_of(self.table, fits), {}).truth(node) for fits in groups])
        if rest.value is None:
            return ""
        return f"; on the other {plural(len(sound), 'fit')} alone it would {'hold' if rest.value else 'fail'}"

    # Estimates

    def _estimate(self, estimate: Estimate) -> tuple[str, list[_Line]]:
        node, lines, unknown = self._rule(), [], []
        seeds = verdicts.by_seed(self.fits)
        is_bare = isinstance(node, ast.Call) and not node.keywords and syntax.function_of(node) in ("mean", "the")
        quantity = words(node.args[0] if is_bare and isinstance(node, ast.Call) else node)
        for fits in seeds.values():
            site = Site(verdicts.scope_of(self.table, fits), {})
            value = site.value(node)
            lines.append(_Line(self._fits(site.fits_read(node)), quantity, shown(node, value)))
            if not (isinstance(value, Number) and value.known):
                unknown.append((lines[-1], site))
        if not (found := self.ruling.estimate):
            why = str(self.ruling.reason)
            if not self.ruling.void and (never := self._never(estimate.of)):
                why = f"{never}, and a mean needs a number from every seed; a new study could cap it with never="
            elif unknown:
                why = self._unknown([line for line, _ in unknown], [site for _, site in unknown])
                why += f", which leaves {_some(len(unknown), len(lines), 'seed')} without a number, and none is dropped"
            return why, lines
        above, below = (words(ast.Constant(bound)) for bound in (estimate.above, estimate.below))
        needed, inside, outside = f"{above} to {below}", f"between {above} and {below}", f"outside {above} to {below}"
        if estimate.below is None:
            needed, inside, outside = f"> {above}", f"above {above}", f"below {above}, and had to lie above"
        elif estimate.above is None:
            needed, inside, outside = f"< {below}", f"below {below}", f"above {below}, and had to lie below"
        holds = verdicts.TRUTHS[self.ruling.verdict].value
        standing = {True: f"wholly {inside}", False: f"wholly {outside}", None: f"only partly {inside}"}[holds]
        standing += ", so the data do not decide" * (holds is None)
        mean, low, high = (shown(node, values.from_plain(x)) for x in (found.value, found.low, found.high))
        level, self.value = percent(found.confidence or estimate.confidence), found.value
        why = f"over {found.n} seeds, {quantity} averages {mean}"
        why += f", and its {level} interval, {low} to {high}, lies {standing}"
        return why, [_Line([], quantity, f"{mean} ({low} to {high})", needed, holds, decides=True), *lines]

    def _never(self, text: str) -> str | None:
        scope = verdicts.scope_of(self.table, self.fits)
        for reading in self._readings(text):
            if fits := [fit for fit in self.fits if self._score(scope, fit, reading) == "never"]:
                first = self._label(fits[0], self._naming(self.fits))
                return f"{words(reading)} is never in {_some(len(fits), len(self.fits), 'fit')}, first at {first}"
        return None

    # The table

    def _readings(self, *texts: str | None) -> list[ast.expr]:
        nodes = [node for text in filter(None, texts) for node in readings_in(syntax.parse(text))]
        kinds = self.table.vocabulary.kinds
        return [node for node in nodes if not isinstance(node, ast.Name) or node.id in kinds]

    def _is_of_anchor(self, reading: ast.expr) -> bool:
        return link_of(reading) == "anchor" or getattr(reading, "id", None) in self.table.lock.columns.differences

    def _varying(self, fits: list[Fit]) -> list[str]:
        return [column for column in self.design if len({self._setting(fit, column) for fit in fits}) > 1]

    def _columns(self) -> tuple[list[str], dict[str, ast.expr]]:
        """Those of the design, and then by their headings the scores and all else that the claim reads."""
        claim, lock = self.claim, self.table.lock
        read = self._readings(*self.texts)
        names = {node.id for node in read + self._readings(claim.cells) if isinstance(node, ast.Name)}
        wanted = {*names, *self._varying(self.fits), *(lock.tune.over if lock.tune else ())}
        design = [column for column in (*self.design, *lock.columns.derived, "cell") if column in wanted]
        scores: list[ast.expr] = [ast.Name("status")] if self.ruling.void else []
        for delta, metric in lock.columns.differences.items():
            if delta == "delta" or delta in names:
                paired = [ast.Attribute(ast.Name("anchor"), metric), ast.Name(delta)] if self.reads_anchor else []
                scores += [ast.Name(metric), *paired]
        scores += [node for node in read if getattr(node, "id", None) not in design]
        return design or self.design[1:], {_heading(words(node)): node for node in scores}

    def _anchor(self, fit: Fit) -> str:
        """The settings in which a fit's anchor differs from it, and those that were tuned."""
        if not (anchor := self.table.plan.anchors.get(fit)):
            return "–"
        tuned = tune.over if (tune := self.table.lock.tune) else []
        own = self.table.lock.cells[anchor.cell].settings
        differing = [
            c for c in self.design if c in own and (c in tuned or self._setting(anchor, c) != self._setting(fit, c))
        ]
        return self._label(anchor, sorted(differing, key=tuned.__contains__)) or anchor.cell

    def _score(self, scope: Scope, fit: Fit, node: ast.expr) -> str:
        row = self.table.rows[fit]
        if self._is_of_anchor(node) and fit not in self.table.plan.anchors:
            return "–"
        is_failed = getattr(node, "id", None) == "status" and row["status"] is UNDEFINED
        return "failed" if is_failed else shown(node, scope.value(node, row))

    def _tabulate(self, lines: list[_Line]) -> tuple[list[str], list[Evidence]]:
        """A line of one fit is one row. Any other has a row for each of its fits beneath it."""
        design, scores = self._columns()
        scope = verdicts.scope_of(self.table, self.fits)
        quantities = sorted({_heading(line.quantity) for line in lines})
        is_new = len(quantities) == 1 and quantities[0] not in scores
        has_parts, has_quantities = any(line.part > 1 for line in lines), len(quantities) > 1
        has_values = has_quantities or is_new or any(len(line.fits) != 1 for line in lines)
        of_fits = [*design, *["anchor"] * self.reads_anchor, *scores]
        value = quantities[0] if is_new and len(quantities[0]) <= _LONGEST_HEADING else "value"
        header = [*["part"] * has_parts, *of_fits, *["quantity"] * has_quantities, *[value] * has_values, "needed"]

        def of_fit(fit: Fit) -> list[str]:
            fields = [self._setting(fit, column) for column in design] + [self._anchor(fit)] * self.reads_anchor
            return fields + [self._score(scope, fit, node) for node in scores.values()]

        def of_group(fits: list[Fit]) -> list[str]:
            shared = ({self._setting(fit, column) for fit in fits} for column in design)
            fields = [texts.pop() if len(texts) == 1 else "" for texts in shared]
            fields = fields if any(fields) else [f"all {len(fits):,} fits" if fits else "mean"]
            return fields + [""] * (len(of_fits) - len(fields))

        rows = []
        for line in lines:
            test = [*[_heading(line.quantity)] * has_quantities, *[line.found] * has_values, line.needed]
            fields = of_fit(line.fits[0]) if len(line.fits) == 1 else of_group(line.fits)
            if len(line.fits) == 1 and not has_values:
                fields[of_fits.index(quantities[0])] = line.found  # with the digits that tell it from its threshold
            rows.append(
                Evidence(fields=[str(line.part)] * has_parts + fields + test, met=line.met, decides=line.decides)
            )
            for fit in line.fits if len(line.fits) > 1 else ():
                fields = [""] * has_parts + of_fit(fit) + [""] * len(test)
                rows.append(Evidence(fields=fields, met=None, is_detail=True))
        return header, rows


def _parts(node: ast.expr) -> list[ast.expr]:
    return [part for each in node.values for part in _parts(each)] if isinstance(node, ast.BoolOp) else [node]


def _some(count: int, of: int, noun: str) -> str:
    if count == of > 1:
        return f"both {noun}s" if of == 2 else f"all {of:,} {noun}s"
    return f"{f'{count:,}' if count else 'none'} of {plural(of, noun)}"


def _heading(phrase: str) -> str:
    return phrase.removeprefix("the ")
