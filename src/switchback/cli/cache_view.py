"""What `cache` prints and prunes."""

import shutil
from datetime import datetime

from switchback.model import wording
from switchback.cli import layout
from switchback.model.errors import SwitchbackError
from switchback.storage.cache import Cache

_OTHER_KINDS = ("fits", "weights", "checkpoints", "corpus", "compiled")


def show(cache: Cache) -> None:
    print(f"{cache.folder}: {wording.size(cache.size())} of at most {wording.size(cache.limit)}")
    rows = [
        [
            "features",
            wording.size(entry.size),
            f"{datetime.fromtimestamp(entry.last_used):%Y-%m-%d %H:%M}",
            entry.description,
        ]
        for entry in reversed(cache.feature_entries())
    ]
    for kind in _OTHER_KINDS:
        if count := len(list((cache.folder / kind).glob("*"))):
            rows.append([kind, wording.size(cache.size(kind)), "", f"{count} entries"])
    if rows:
        layout.table(["kind", "size", "last used", "what"], rows)


def prune(cache: Cache, keep: int, everything: bool) -> None:
    before = cache.size()
    if everything:
        try:
            with cache.lock("jobs", wait=False):
                for kind in ("features", *_OTHER_KINDS):
                    shutil.rmtree(cache.folder / kind, ignore_errors=True)
        except BlockingIOError:
            raise SwitchbackError(f"a running job is using {cache.folder}; without --all, idle features go") from None
    else:
        cache.evict_oldest(cache.size("features") - keep)
    print(f"Freed {wording.size(before - cache.size())}.")
