"""An audit, for the terminal."""

from typing import Any

from switchback.model import wording
from switchback.cli import layout

MOST_SHOWN = 100


def show(audit: dict[str, Any], rescored: dict[str, Any] | None, can_rescore: bool) -> None:
    print(f"Audit of {audit['study']} ({str(audit['digest'])[:12]})\n")
    if any("on_test" in claim for claim in audit["claims"].values()):
        rows = [[name, claim["verdict"], claim["on_test"]] for name, claim in audit["claims"].items()]
        layout.table(["claim", "verdict", "on the test split"], rows)
        print()
    if rows := [_difference(entry) for entry in audit["differences"][:MOST_SHOWN] if "swing" in entry]:
        layout.table(["fit", "Δ", "95% interval", "Δ on test", "swing (anchor's)", "rebound (anchor's)"], rows)
        layout.paragraph(audit["caveat"])
        print()
    if rows := [_spread(entry) for entry in audit["across_seeds"][:MOST_SHOWN]]:
        layout.table(["cell", "seeds", "mean Δ", "sd", "range"], rows)
        print()
    failures = audit["failures"] + (rescored["failures"] if rescored else [])
    for heading, entries in (("Disclosures, which change no verdict", audit["disclosures"]), ("FAILURES", failures)):
        if entries:
            print(f"{heading}:")
            for entry in entries[:MOST_SHOWN]:
                layout.paragraph(f"{entry['kind']}: {entry['text']}", "  ")
            print(f"  … and {len(entries) - MOST_SHOWN} more; --json lists them\n" if entries[MOST_SHOWN:] else "")
    if can_rescore:
        layout.paragraph(wording.rescoring(rescored))
    print(wording.audit_summary(audit, failures))


def _difference(entry: dict[str, Any]) -> list[str]:
    interval = wording.interval(entry.get("delta_interval"))
    pairs = ("{:.3f} ({:.3f})".format(*entry[name]) for name in ("swing", "rebound"))
    return [entry["fit"], wording.signed(entry["delta"]), interval, wording.signed(entry.get("test_delta")), *pairs]


def _spread(entry: dict[str, Any]) -> list[str]:
    return [f"{entry['features']} {entry['cell']}".strip(), *wording.spread(entry)]
