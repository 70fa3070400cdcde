"""Failures that are reported as a message and an exit status, never as a traceback."""

import difflib
import errno
from collections.abc import Iterable


class SwitchbackError(Exception):
    """A job could not be done, or a check of integrity, audit or reproduction failed."""

    exit_status = 1


class InputError(SwitchbackError):
    """Something the user gave is wrong."""

    exit_status = 2


class Interrupted(SwitchbackError):
    exit_status = 130


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else all of them."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(name.lower(), names, n=1) or difflib.get_close_matches(name, names, n=1)
    if nearest:
        return f"; did you mean '{nearest[0]}'?"
    return f"; choose from {', '.join(names[:30])}" if names else ""


def explain(error: SwitchbackError | OSError) -> tuple[str, int]:
    """The message and exit status for a failure that is no bug."""
    if isinstance(error, SwitchbackError):
        return str(error), error.exit_status
    place = f"{error.filename}: " if error.filename else ""
    advice = "; free some space and run the same command again" if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    return f"{place}{error.strerror or error}{advice}", 1
