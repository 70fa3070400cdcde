"""The `switchback` command. Each command imports what it needs, so that the quick ones start quickly."""

import os
import sys

from switchback.cli import inspecting, running, writing
from switchback.cli.app import app
from switchback.errors import SwitchbackError, explain

__all__ = ["app", "inspecting", "main", "running", "writing"]


def main() -> None:
    # Looking for pydantic's plug-ins reads every installed package's metadata, for a tenth of a second.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    try:
        app(prog_name="switchback")
    except (SwitchbackError, OSError) as error:
        message, status = explain(error)
        print(f"error: {message}", file=sys.stderr)
        sys.exit(status)
