"""Comparing a study fitted afresh with its record."""

import csv
import io
import json
from itertools import zip_longest

from switchback.model.errors import SwitchbackError
from switchback.model.lock import Lock
from switchback.storage import records as record

_CAUSES = {
    "reservoir_sha256": "the reservoir's weights differ: this NumPy draws other random numbers",
    "batch_sha256": "the batch order differs: this NumPy draws other random numbers",
    "features_xxh3": "the features differ",
    "weights_sha256": "the fitted weights differ",
}


def compare(lock: Lock, recorded: dict[str, str], fresh: dict[str, str]) -> str:
    differences, count = [], 0
    for name in (record.CELLS, record.TRACES, record.BLOCKS):
        old_rows, new_rows = (list(csv.DictReader(io.StringIO(files[name]))) for files in (recorded, fresh))
        for line, (old, new) in enumerate(zip_longest(old_rows, new_rows, fillvalue=dict[str, str]()), 2):
            count += sum(bool(value) for key, value in old.items() if key not in (*lock.id_columns, "split"))
            differences += [
                f"{name}:{line}: {key} was {old.get(key) or 'empty'}, is now {new.get(key) or 'empty'}"
                for key in old | new
                if old.get(key) != new.get(key)
            ]
    before, now = (record.substance(json.loads(files[record.VERDICTS])) for files in (recorded, fresh))
    causes = _causes(json.loads(recorded[record.PROVENANCE]), json.loads(fresh[record.PROVENANCE]))
    if not differences and before == now:
        return f"{lock.study}: reproduced. All {count:,} values of {len(lock.fits)} fits are identical to the record."
    raise SwitchbackError(
        "\n  ".join([
            f"{lock.study}: not reproduced: {len(differences):,} of {count:,} values differ from the record",
            *differences[:8],
            *_changed_verdicts(before["claims"], now["claims"]),
            *(f"possible cause: {cause}" for cause in causes),
        ])
    )  # fmt: skip


def _changed_verdicts(old: dict, new: dict) -> list[str]:
    changed = [
        f"{name} was a {old[name]['verdict']}, is now a {claim['verdict']}"
        for name, claim in new.items()
        if claim["verdict"] != old[name]["verdict"]
    ]
    return changed or ["every verdict is the same"]


def _causes(old: dict, new: dict) -> list[str]:
    """The earliest stage whose hash differs, and what differs in the environment."""
    stages = [
        cause
        for key, cause in _CAUSES.items()
        if any(fit.get(key) != old["fits"].get(name, {}).get(key) for name, fit in new["fits"].items())
    ]
    before, now = ({**e, **e["packages"], "packages": ""} for e in (old["environments"][0], new["environments"][0]))
    return stages[:1] + [
        f"{key} was {before.get(key)}, is now {now[key]}" for key in now if before.get(key) != now[key]
    ]
