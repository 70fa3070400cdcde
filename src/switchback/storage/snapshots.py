"""Pinning a study's own code and data by hash."""

import ast
from pathlib import Path

from switchback.model.errors import InputError
from switchback.storage.files import file_digest, read_text
from switchback.model.lock import Lock

MAX_SOURCE_BYTES = 2_000_000


def syntax_tree(path: Path) -> ast.Module:
    try:
        return ast.parse(read_text(path, MAX_SOURCE_BYTES))
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"{path}: not readable as Python") from None


def pin_source(root: Path, file: str) -> dict[str, str]:
    """A Python file, and every file beside it that it imports, directly or not."""
    folder = (root / file).parent
    pins: dict[str, str] = {}
    pending = [root / file]
    while pending:
        path = pending.pop()
        if (name := path.relative_to(root).as_posix()) in pins:
            continue
        for module in _imported(syntax_tree(path)):
            pending += [*folder.glob(f"{module}.py"), *folder.glob(f"{module}/**/*.py")]
        pins[name] = file_digest(path)
    return pins


def _imported(tree: ast.Module) -> set[str]:
    modules = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.add(node.module)
    return {module.partition(".")[0] for module in modules}


def changed_pins(root: Path, lock: Lock) -> list[str]:
    return [
        file for file, digest in lock.pins.items() if not (root / file).is_file() or file_digest(root / file) != digest
    ]


def keep(root: Path, lock: Lock) -> None:
    """Store the lock's snapshot under snapshots/, by content."""
