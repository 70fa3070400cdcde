"""What is printed of results: verdicts, their audit, and the programme's state."""

from switchback.api import Audited, Programme
from switchback.cli import terminal
from switchback.cli.terminal import MOST_LISTED
from switchback.lifecycle import findings, programme, verification
from switchback.lifecycle.recorded import JudgedStudy, RecordedStudy
from switchback.model import wording
from switchback.model.audit import Rescoring


def show(study: JudgedStudy) -> None:
    lock, verdicts = study.lock, study.verdicts
    terminal.paragraph(f"{lock.study} ({lock.short_digest}): {lock.title}")
    print()
    if verdicts.choices:
        chosen = [" ".join([*choice.stratum, lock.label(choice.cell)]) for choice in verdicts.choices]
        terminal.paragraph(f"Tuning chose: {'; '.join(chosen[:MOST_LISTED])}")
        print()
    rows = []
    for name, claim in verdicts.claims.items():
        lines = [" ".join(claim.says.split()), study.explain(name).sentence]
        lines += [f"Its alternative: {claim.alternative}."] if claim.alternative else []
        lines += [f"[{note}]" for note in wording.remarks(name, verdicts) if note != claim.reason]
        rows.append([name, claim.verdict, "\n".join(lines)])
    terminal.table(["claim", "verdict", "prediction, and why"], rows)
    print()
    lines = wording.withdrawn(verdicts)
    if lock.amendment:
        when = "after" if lock.amendment.after_results else "before"
        lines.append(f"Amendment {lock.version}, made {when} results: {lock.amendment.reason}")
    lines.append(f"Seen before freezing: {lock.seen}")
    if isinstance(study, RecordedStudy):
        lines += [mark.sentence for mark in verification.evidence(study.workspace, lock).marks]
    lines += [f"Promotion: {wording.promotion(lock.promote, verdicts)}"] if lock.promote else []
    for line in lines:
        terminal.paragraph(line)
    if isinstance(study, RecordedStudy):
        _show_other_attempts(study)


def _show_other_attempts(study: RecordedStudy) -> None:
    found = findings.findings(study.workspace).of(study.lock.study)
    rows = [[name, each.standing, each.sentence] for name, each in found.items() if each.attempts[1:]]
    if rows:
        print()
        terminal.table(["claim", "standing", "over every attempt in this workspace"], rows)


def show_cells(study: JudgedStudy, everything: bool) -> None:
    marks = {True: "met", False: "not met", None: ""}
    for name, claim in study.lock.claims.items():
        explanation = study.explain(name)
        terminal.paragraph(f"{name}: {claim.rule}")
        shown = [row for place, row in enumerate(explanation.rows) if everything or place < MOST_LISTED or row.decides]
        rows = [[*row.fields, marks[row.met] + " ← decides" * row.decides] for row in shown]
        terminal.table([*explanation.header, ""], rows, 2)
        terminal.more(len(explanation.rows), len(rows), "--all lists them", 2)
        print()


def show_programme(found: Programme) -> None:
    if not found.studies:
        print("No studies yet. Start one with `switchback new NAME`.")
        return
    terminal.table(programme.COLUMNS, [status.row() for status in found.studies])
    rows = []
    for each in found.findings:
        lines = [" ".join(each.says.split()), f"{each.sentence} {each.seeds_sentence}"]
        attempts = [*each.attempts, *each.related]
        lines += [f"- {attempt.study}: {attempt.summary}" for attempt in attempts if attempts[1:]]
        rows.append([each.study, each.label, each.standing, "\n".join(lines)])
    if rows:
        print()
        terminal.table(["first in", "claim", "standing", "prediction, and every attempt at it"], rows)
        print()
    for standing in dict.fromkeys(each.standing for each in found.findings):
        terminal.paragraph(f"{standing}: {standing.meaning}")
    for caveat in filter(None, [*found.findings.caveats, found.findings.history_gap]):
        terminal.paragraph(caveat)


def show_audit(audited: Audited, weights: bool) -> None:
    audit = audited.audit
    print(f"Audit of {audit.study} ({audit.digest[:12]})\n")
    for each in audit.tables:
        print(each.title)
        terminal.table(each.header, each.rows[:MOST_LISTED])
        terminal.more(len(each.rows), MOST_LISTED, "--json lists them")
        terminal.paragraph(each.note)
        print()
    lists = {
        "Disclosures, which change no verdict": audit.disclosures,
        "FAILURES": audit.all_failures(audited.rescoring),
    }
    for heading, notes in lists.items():
        if notes:
            print(f"{heading}:")
            for note in notes[:MOST_LISTED]:
                terminal.paragraph(f"{note.kind}: {note.text}", 2)
            terminal.more(len(notes), MOST_LISTED, "--json lists them", 2)
            print()
    if weights and audit.can_rescore and not audit.failures:
        terminal.paragraph(Rescoring.sentence(audited.rescoring))
    print(audit.summary(audited.rescoring))
