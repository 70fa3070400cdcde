"""How a job tells `switchback run` where it stands: a small file beside its marker, which works across nodes."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Reporter:
    marker: Path

    def update(self, state: str, epochs_left: int) -> None:
        self.marker.parent.mkdir(parents=True, exist_ok=True)
        self.marker.with_suffix(".progress").write_text(json.dumps([state, epochs_left]))

    def read(self) -> tuple[str, int] | None:
        """None before the job starts, and for the instant in which the file is being rewritten."""
        try:
            state, epochs_left = json.loads(self.marker.with_suffix(".progress").read_text())
        except (FileNotFoundError, ValueError):
            return None
        return state, epochs_left
