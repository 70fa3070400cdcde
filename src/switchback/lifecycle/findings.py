"""The standing of each claim, from every attempt at it. Recorded verdicts and promotions are not touched."""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache, partial
from itertools import permutations

from switchback.judge import verdicts
from switchback.judge.estimates import lies_in_region
from switchback.lifecycle import programme
from switchback.lifecycle.programme import Result, State, StudyStatus
from switchback.lifecycle.recorded import RecordedStudy
from switchback.model.errors import SwitchbackError
from switchback.model.lock import Claim, Lock
from switchback.model.outcome import Fit, Stratum
from switchback.model.verdicts import Verdict
from switchback.storage import git, ledger, snapshots
from switchback.storage.workspace import Workspace

_DECIDED = (Verdict.HIT, Verdict.MISS)
_STRENGTH = (Verdict.MISS, Verdict.UNJUDGEABLE, Verdict.INCONCLUSIVE, Verdict.HIT)  # the first wins over several seeds
_OF_TRUTH: dict[bool | None, Verdict | None] = {True: Verdict.HIT, False: Verdict.MISS, None: Verdict.UNJUDGEABLE}
_PAST = dict.fromkeys(Verdict, "undecided") | {Verdict.HIT: "held", Verdict.MISS: "missed"}
_READS_ANCHOR = {"delta", "test_delta", "anchor", "paired"}


class Standing(StrEnum):
    CONFIRMED = "confirmed"
    CONTESTED = "contested"
    NOT_REPLICATED = "not replicated"
    HELD_ONCE = "held once"
    EXPLORATORY = "exploratory"
    MISSED = "missed"
    UNDECIDED = "undecided"
    UNTESTED = "untested"

    @property
    def meaning(self) -> str:
        return {
            Standing.CONFIRMED: "It held as predicted in two or more attempts on separate seeds, and never missed.",
            Standing.CONTESTED: "It held in some attempts and missed in others.",
            Standing.NOT_REPLICATED: "It held in one attempt only, and on no more than half of the other seeds.",
            Standing.HELD_ONCE: "It held as predicted in one attempt, and no independent one has decided it since.",
            Standing.EXPLORATORY: "It held only where its results could have been seen before it was fixed.",
            Standing.MISSED: "It missed in every attempt that decided it.",
            Standing.UNDECIDED: "It has been tested, but no attempt decided it.",
            Standing.UNTESTED: "It is frozen, and has no record yet.",
        }[self]


@dataclass
class Attempt:
    study: str
    version: int
    claim: str  # its name in that study
    seeds: list[int]
    verdict: Verdict | None = None
    state: State = State.JUDGED  # of the study, where there is no verdict
    on_seeds: dict[int, Verdict] = field(default_factory=dict)
    is_removed: bool = False
    is_marked: bool = False  # seen, deviating or a second record, and so no confirmation
    counted_as: Verdict | None = None  # its verdict on the seeds that no other attempt has counted
    remarks: list[str] = field(default_factory=list)

    @property
    def counts(self) -> bool:
        return self.counted_as is not None

    @property
    def summary(self) -> str:
        held = sum(verdict == Verdict.HIT for verdict in self.on_seeds.values())
        share = [f"held on {held} of {len(self.seeds)} seeds"] if len(self.on_seeds) > 1 else []
        remarks = "; ".join(share + self.remarks)
        return f"{self.verdict or self.state}" + (f" ({remarks})" if remarks else "")


@dataclass(eq=False)
class Finding:
    """One claim on one experiment, named after the study that first registered it."""

    study: str
    claim: str
    says: str
    is_pooled: bool  # an estimate, or a claim on all seeds together
    aliases: list[str] = field(default_factory=list)  # its other names
    attempts: list[Attempt] = field(default_factory=list)
    related: list[Attempt] = field(default_factory=list)  # replications that test something else, and so do not count
    promoted_by: list[str] = field(default_factory=list)
    on_seeds: dict[int, Verdict] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return " = ".join([self.claim, *self.aliases])

    def _seeds(self, *wanted: Verdict) -> list[int]:
        return sorted(seed for seed, verdict in self.on_seeds.items() if verdict in wanted)

    @property
    def held_on(self) -> list[int]:
        return self._seeds(Verdict.HIT)

    @property
    def failed_on(self) -> list[int]:
        return self._seeds(Verdict.MISS)

    @property
    def undecided_on(self) -> list[int]:
        return self._seeds(Verdict.INCONCLUSIVE, Verdict.UNJUDGEABLE)

    @property
    def standing(self) -> Standing:
        found = {attempt.verdict for attempt in self.attempts}
        hits = [attempt for attempt in self.attempts if Verdict.HIT in (attempt.counted_as, attempt.verdict)]
        if not hits:
            return Standing.MISSED if Verdict.MISS in found else Standing.UNDECIDED if any(found) else Standing.UNTESTED
        if Verdict.MISS in found:
            others = [verdict for seed, verdict in self.on_seeds.items() if seed not in hits[0].seeds]
            is_alone = sum(attempt.counts for attempt in hits) == 1
            fails = 0 < len(others) >= 2 * others.count(Verdict.HIT) and Verdict.MISS in self._counted
            return Standing.NOT_REPLICATED if is_alone and fails else Standing.CONTESTED
        predicted = sum(attempt.counts and not attempt.is_marked for attempt in hits)
        return (Standing.EXPLORATORY, Standing.HELD_ONCE, Standing.CONFIRMED)[min(predicted, 2)]

    @property
    def _counted(self) -> list[Verdict]:
        return [attempt.counted_as for attempt in self.attempts if attempt.counted_as]

    @property
    def sentence(self) -> str:
        if not (counted := self._counted):
            return "Not yet tested."
        text = f"Held in {counted.count(Verdict.HIT)} of {len(counted)} attempts"
        if len(counted) == 1:
            text = f"{_PAST[counted[0]].capitalize()} in its one attempt"
        elif undecided := sum(verdict not in _DECIDED for verdict in counted):
            text += f" ({undecided} undecided)"
        if len(self.on_seeds) > 1 and (self.held_on or self.failed_on):
            joint = "on" if counted == [Verdict.HIT] else "and held on" if len(counted) == 1 else "and on"
            text += f", {joint} {len(self.held_on)} of {len(self.on_seeds)} seeds"
        differs = {attempt.verdict for attempt in self.attempts if attempt.verdict in _DECIDED} - set(counted)
        return text + "".join(f"; another look at the same seeds was a {verdict}" for verdict in sorted(differs)) + "."

    @property
    def seeds_sentence(self) -> str:
        parts = {"held": self.held_on, "failed": self.failed_on, "undecided": self.undecided_on}
        texts = [f"{word} on {seed_list(seeds)}" for word, seeds in parts.items() if seeds]
        if self.is_pooled and not (self.held_on or self.failed_on):
            texts = [
                f"{_PAST[each.counted_as]} on {seed_list(each.seeds)}{' taken together' * (len(each.seeds) > 1)}"
                for each in self.attempts
                if each.counted_as and each.seeds
            ]
        return f"{'; '.join(texts).capitalize()}." if texts else ""


@dataclass
class Findings:
    all: list[Finding]
    by_study: dict[str, dict[str, Finding]]
    caveats: list[str]  # what is known to be missing from the count
    history_gap: str | None  # why this copy cannot show studies that were removed from git

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.all)

    def of(self, study: str) -> dict[str, Finding]:
        """For each claim of the study's latest lock."""
        return self.by_study.get(study, {})


def seed_list(seeds: list[int]) -> str:
    """Such as `seeds 1, 3–6`."""
    runs: list[list[int]] = []
    for seed in sorted(seeds):
        if runs and runs[-1][-1] == seed - 1:
            runs[-1].append(seed)
        else:
            runs.append([seed])
    texts = [f"{run[0]}–{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    return f"seed{'s' * (len(seeds) != 1)} {', '.join(texts)}"


def inputs(lock: Lock, name: str, expressions: list[str | None], cell_key: Callable[[str], Hashable]) -> Hashable:
    """All that some of a claim's expressions can read, apart from the seeds and the experiment's code."""
    words, pending = set[str](), [text for text in expressions if text]
    for text in pending:
        new = {quoted or bare for quoted, bare in re.findall(r"`([^`]*)`|(\w+)", text)} - words
        words |= new
        pending += [lock.derived[word] for word in new if word in lock.derived]
    groups = lock.tune.groups if lock.tune else {}
    group_of = {cell: group for group, cells in groups.items() for cell in cells}

    @cache
    def rivals(group: str) -> Hashable:
        return frozenset(map(cell_key, groups[group]))

    def place(stratum: Stratum, cell: str) -> Hashable:
        anchor = lock.cells[cell].anchor if words & _READS_ANCHOR else None
        against = anchor and (rivals(anchor) if anchor in groups else cell_key(anchor))
        return setups[stratum], cell_key(cell), cell in group_of and rivals(group_of[cell]), against

    setups, columns = ledger.setup_identities(lock), lock.columns
    places = {Fit.named(fit)[1:] for fit in lock.selected[name]}
    return (
        frozenset(place(*each) for each in places if each[1] in lock.cells),
        (columns.metric, columns.goal, "test_delta" in words and columns.test_metric),
        frozenset(item for item in lock.derived.items() if item[0] in words),
        frozenset((alias, other.digest) for alias, other in lock.references.items() if alias in words),
    )


def _questions(lock: Lock) -> Iterator[Hashable]:
    """Equal for claims that apply one rule to the same cells of the same experiment, whatever their names and seeds."""
    cell_key = cache(partial(ledger.cell_identity, lock))
    for name, claim in lock.claims.items():
        test = claim.estimate.revised(family=None) if claim.estimate else claim.seeds
        yield claim.rule, claim.gate, test, inputs(lock, name, [claim.rule, claim.gate], cell_key)


def _is_pooled(claim: Claim) -> bool:
    return bool(claim.estimate) or claim.seeds == "together"


def findings(workspace: Workspace, statuses: list[StudyStatus] | None = None) -> Findings:
    statuses = programme.statuses(workspace) if statuses is None else statuses
    latest = {status.study: status.lock for status in statuses if status.lock}
    results = [result for status in statuses for result in status.results]
    results.sort(key=lambda each: (each.summary.recorded_at, len(each.lock.lineage(latest.get))))
    found: dict[tuple[Hashable, Hashable], Finding] = {}
    of_lock: dict[str, dict[str, Finding]] = {}
    for lock in {each.digest: each for each in [*(result.lock for result in results), *latest.values()]}.values():
        data = frozenset(digest for name, digest in lock.pins.items() if not snapshots.is_code(name))
        of_lock[lock.digest] = {
            name: found.setdefault((question, data), Finding(lock.study, name, claim.says, _is_pooled(claim)))
            for (name, claim), question in zip(lock.claims.items(), _questions(lock), strict=True)
        }
    _add_attempts(workspace, results, of_lock)
    for status in statuses:
        if status.lock and not status.recorded:
            lock = status.lock
            for name, finding in of_lock[lock.digest].items():
                seeds = [] if lock.awaits_seeds else sorted({Fit.named(fit).seed for fit in lock.selected[name]})
                finding.attempts.append(Attempt(lock.study, lock.version, name, seeds, state=status.state))
    for finding in found.values():
        _count(finding)
    by_study = {study: of_lock[lock.digest] for study, lock in latest.items()}
    _relate(found, latest, by_study)
    history = git.history(workspace.root)
    is_partial = history.is_refused or (history.repository and history.obstacle)
    gap = f"Studies that only git's history holds may be missing: {history.obstacle}." if is_partial else None
    caveats = [
        f"Part of {status.study} is missing or damaged, so its attempts may not all be counted."
        for status in statuses
        if status.has_gaps
    ]
    return Findings(list(found.values()), by_study, caveats, gap)


def _add_attempts(workspace: Workspace, results: list[Result], of_lock: dict[str, dict[str, Finding]]) -> None:
    recorded_before, first_code = set[str](), dict[Finding, Hashable]()
    for result in results:
        lock, findings = result.lock, of_lock[result.lock.digest]
        promoting = verdicts.promoting_claims(lock) if result.summary.promoted and result.recorded else set()
        code = frozenset(
            digest for name, digest in (lock.pins | (lock.snapshot or {})).items() if snapshots.is_code(name)
        )
        on_seeds = result.summary.per_seed | _estimates_on_seeds(workspace, result)
        attempted = set[Finding]()
        for name, finding in findings.items():
            if name in promoting and lock.study not in finding.promoted_by:
                finding.promoted_by.append(lock.study)
            if name not in (finding.claim, *finding.aliases):
                finding.aliases.append(name)
            if finding in attempted:  # the study registered it under two names
                continue
            attempted.add(finding)
            attempt = _attempt(result, name, on_seeds.get(name, {}), is_second=lock.digest in recorded_before)
            if first_code.setdefault(finding, code) != code:
                attempt.remarks.append("frozen with other code")
            finding.attempts.append(attempt)
        recorded_before.add(lock.digest)


def _attempt(result: Result, name: str, on_seeds: dict[int, Verdict | None], *, is_second: bool) -> Attempt:
    lock, summary, recorded = result
    claim = lock.claims[name]
    has_own_verdicts = claim.estimate or claim.seeds == "each"
    judged = recorded.claims[name] if recorded else None
    remarks = {
        f"amendment {lock.version}": lock.version,
        "seen": judged and judged.seen,
        "deviating": judged and judged.deviating,
        "seen or deviating": not judged and name in summary.marked,
        "recorded again": is_second,
        "not run by Switchback": not lock.experiment.is_run_here,
        "removed from the workspace": not recorded,
    }
    return Attempt(
        lock.study,
        lock.version,
        name,
        list(on_seeds),
        summary.claims.get(name),
        on_seeds={seed: verdict for seed, verdict in on_seeds.items() if verdict and has_own_verdicts},
        is_removed=not recorded,
        is_marked=is_second or name in summary.marked,
        remarks=[remark for remark, applies in remarks.items() if applies],
    )


def _estimates_on_seeds(workspace: Workspace, result: Result) -> dict[str, dict[int, Verdict | None]]:
    """An estimate holds on a seed whose own number lies in the claimed region."""
    lock, summary, recorded = result
    estimated, found = {name: claim.estimate for name, claim in lock.claims.items() if claim.estimate}, {}
    with suppress(SwitchbackError):  # a removed record may read studies that are gone too
        if estimated and not recorded:
            for record in ledger.committed_records(workspace, git.history(workspace.root), lock):
                recorded = RecordedStudy(workspace, lock, record) if ledger.summary(record) == summary else recorded
        for name, estimate in estimated.items():
            if recorded:
                numbers = verdicts.on_each_seed(recorded.table, estimate.of, recorded.plan.selected(name), [])
                found[name] = {seed: _OF_TRUTH[lies_in_region(each, estimate).value] for seed, each in numbers.items()}
    return found


def _count(finding: Finding) -> None:
    """Each seed counts in one attempt: the earliest that decided the claim. On a seed, any miss outweighs a hit."""
    taken: set[int] = set()
    for attempt in sorted(finding.attempts, key=lambda each: (each.verdict not in _DECIDED, each.is_marked)):
        if not attempt.verdict:
            continue
        fresh = [seed for seed in attempt.seeds if seed not in taken]
        if len(fresh) == len(attempt.seeds):
            attempt.counted_as = attempt.verdict
        elif fresh and not finding.is_pooled:
            attempt.counted_as = min((attempt.on_seeds[seed] for seed in fresh), key=_STRENGTH.index)
            attempt.remarks.append(f"counted on {seed_list(fresh)} only")
        else:
            attempt.remarks.append("not counted again: it shares seeds with another attempt")
        taken.update(attempt.seeds)
        for seed in attempt.seeds:
            known = [finding.on_seeds.get(seed), attempt.on_seeds.get(seed)]
            finding.on_seeds[seed] = next((v for v in (Verdict.MISS, Verdict.HIT) if v in known), Verdict.UNJUDGEABLE)


def _relate(
    found: dict[tuple[Hashable, Hashable], Finding], latest: dict[str, Lock], by_study: dict[str, dict[str, Finding]]
) -> None:
    """A replication on other data, or a declared one that changed the claim, is shown beside the original."""
    reasons: dict[tuple[Finding, Finding], str] = {}
    on_any_data: dict[Hashable, list[Finding]] = {}
    for study, lock in latest.items():
        for earlier in lock.lineage(latest.get)[1:]:
            for name in by_study[study].keys() & by_study[earlier.study].keys():
                reasons[by_study[earlier.study][name], by_study[study][name]] = "another rule, experiment or cells"
    for (question, _), finding in found.items():
        on_any_data.setdefault(question, []).append(finding)
    for alike in on_any_data.values():
        reasons |= dict.fromkeys(permutations(alike, 2), "other data")
    for (original, other), reason in reasons.items():
        for each in other.attempts if other is not original else []:
            original.related.append(replace(each, counted_as=None, remarks=[*each.remarks, f"not counted: {reason}"]))
