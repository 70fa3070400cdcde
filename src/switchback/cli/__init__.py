"""The `switchback` command. Each command imports what it needs, so that the quick ones start quickly."""

import sys

from switchback.cli import inspecting, running, writing
from switchback.cli.app import app
from switchback.errors import SwitchbackError, explain

__all__ = ["app", "inspecting", "main", "running", "writing"]


def main() -> None:
    try:
        app(prog_name="switchback")
    except (SwitchbackError, OSError) as error:
        message, status = explain(error)
        print(f"error: {message}", file=sys.stderr)
        sys.exit(status)
