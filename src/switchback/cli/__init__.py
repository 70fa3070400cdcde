"""The `switchback` command. Each command imports what it needs, so that the quick ones start quickly."""

import atexit
import gc
import os
import sys

from switchback.cli import inspecting, running, writing
from switchback.cli.app import app
from switchback.model.errors import SwitchbackError, explain

# In the order of a study's life, which is the order of --help.
for command in (
    running.demo, writing.init, writing.new, writing.check, running.pilot, writing.power, writing.freeze, writing.seal,
    running.run, running.logs, running.record, inspecting.judge, writing.amend, inspecting.status, inspecting.verify,
    inspecting.audit, running.reproduce, inspecting.figures, inspecting.report, running.cache, writing.schema,
):  # fmt: skip
    app.command()(command)


def main() -> None:
    # Looking for pydantic's plug-ins reads every installed package's metadata, for a tenth of a second.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    gc.set_threshold(100_000)  # a large study makes many long-lived objects, which the usual rate keeps rescanning
    atexit.register(gc.freeze)  # there is no need to collect garbage only to exit
    try:
        app(prog_name="switchback")
    except (SwitchbackError, OSError) as error:
        message, status = explain(error)
        print(f"error: {message}", file=sys.stderr)
        sys.exit(status)
