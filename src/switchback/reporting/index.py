"""results/README.md: every study's state, and the confirmed findings."""

from urllib.parse import quote

from switchback.files import write_atomically
from switchback.records import programme
from switchback.records.programme import Standing
from switchback.reporting.markup import markdown, markdown_code, markdown_table
from switchback.workspace import Workspace


def write_index(workspace: Workspace) -> None:
    write_atomically(workspace.results / "README.md", index_text(workspace))


def index_text(workspace: Workspace) -> str:
    standings = programme.standings(workspace)
    rows = [[_link(workspace, standing), *map(markdown, standing.row()[1:])] for standing in standings]
    parts = [
        "# Studies",
        "Switchback writes this page; `switchback status` prints the same.",
        markdown_table(programme.COLUMNS, rows),
        "## Confirmed findings",
    ]
    findings = programme.confirmed_findings(standings)
    for finding in findings:
        attempts = [
            [attempt.study, ", ".join(map(str, attempt.seeds)), attempt.outcome, *attempt.claims.values()]
            for attempt in finding.attempts
        ]
        parts += [
            f"### {markdown(finding.study)}: {markdown_code(finding.rule)}",
            *(["**Promoted by an amendment made after results.**"] if finding.deviating else []),
            "\n".join(f"- **{markdown(name)}** {markdown(says)}" for name, says in finding.says.items()),
            markdown_table(
                ["every attempt", "seeds", "rule", *map(markdown, finding.says)],
                [list(map(markdown, row)) for row in attempts],
            ),
        ]
    return "\n\n".join([*parts, *([] if findings else ["No promotion rule has promoted anything."])]) + "\n"


def _link(workspace: Workspace, standing: Standing) -> str:
    if not (standing.lock and standing.judged):
        return markdown(standing.study)
    folder = workspace.record_folder(standing.lock).relative_to(workspace.results)
    return f"[{markdown(standing.study)}]({quote(folder.as_posix())}/)"
