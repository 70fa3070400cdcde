"""A hash of the code that decides a fit's numbers. It keys the cache, so nothing stale is served."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def numerical_source_hash() -> str:
    digest = hashlib.sha256()
    folder = Path(__file__).parent
    for path in [folder.with_name("settings.py"), *sorted(folder.rglob("*.py"))]:
        digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()
