"""How a job tells `switchback run` where it stands: a small file beside its marker, which works across nodes."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Reporter:
    marker: Path
    epochs_done: int = 0

    def update(self, state: str, epochs_left: int, advance: int = 0) -> None:
        """`epochs_left` is the most that the job's fits can still take; `advance` counts epochs just fitted."""
        self.epochs_done += advance
        self.marker.parent.mkdir(parents=True, exist_ok=True)
        self.marker.with_suffix(".progress").write_text(json.dumps([state, epochs_left, self.epochs_done]))

    def read(self) -> tuple[str, int, int] | None:
        """None before the job starts, and for the instant in which the file is being rewritten."""
        try:
            state, epochs_left, epochs_done = json.loads(self.marker.with_suffix(".progress").read_text())
        except (FileNotFoundError, ValueError):
            return None
        return state, epochs_left, epochs_done
