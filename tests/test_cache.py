import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from support import SMALL

from switchback.model.errors import InputError, SwitchbackError
from switchback.experiments.readout import paging
from switchback.experiments.readout import reservoir
from switchback.storage.cache import Cache
from switchback.pipeline import store as stores


def forget_fits(lab):
    shutil.rmtree(lab.root / "results")
    shutil.rmtree(lab.root / "cache" / "fits")


def test_features_and_fits_are_shared_between_studies(recorded, monkeypatch):
    monkeypatch.setattr(reservoir, "write_states", None)
    recorded.record("other", SMALL.replace("[2, 16]", "[2, 3, 16]").replace("{preset: tanh", "{name: t, preset: tanh"))
    assert len(list((recorded.root / "cache" / "fits").iterdir())) == 8 + 2


def test_a_change_to_the_numerical_source_misses_the_cache(recorded, monkeypatch):
    lock = recorded.lock("small")
    assert stores.Store(recorded.workspace, lock).is_finished(lock.fits[0])
    monkeypatch.setattr(stores, "numerical_source_hash", lambda: "edited")
    assert not stores.Store(recorded.workspace, lock).is_finished(lock.fits[0])


@pytest.mark.parametrize("pattern", ["features/*.npy", "features/*.json", "fits/*"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b"",
        lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:],
        lambda b: b[:20] + b"\xff(" + b[22:],
    ],
    ids=["cut", "empty", "one bit", "header"],
)
def test_a_damaged_cache_file_is_rebuilt(recorded, pattern, damage):
    before = recorded.record_bytes("small")
    for path in (recorded.root / "cache").glob(pattern):
        path.write_bytes(damage(path.read_bytes()))
    forget_fits(recorded) if pattern != "fits/*" else shutil.rmtree(recorded.root / "results")
    recorded.record("small")
    assert recorded.record_bytes("small") == before


def test_the_least_recently_used_idle_features_are_evicted(tmp_path):
    cache = Cache(tmp_path, 3500)
    (tmp_path / "features").mkdir()
    for age, key in enumerate(["busy", "old", "new"]):
        cache.matrix_path(key).write_bytes(bytes(1000))
        cache.manifest_path(key).write_text("{}")
        os.utime(cache.manifest_path(key), (age + 1, age + 1))
    with cache.lock("use-busy", shared=True), cache.room_for(1000, "it"):
        assert [entry.key for entry in cache.feature_entries()] == ["busy", "new"]
    with pytest.raises(InputError, match="raise cache_limit_gb"), cache.room_for(4000, "it"):
        pass


def test_a_study_larger_than_the_cache_runs_within_it(lab, recorded_bytes):
    lab.write("config/config.yaml", "cache_limit_gb: 0.0012")
    lab.record("small", SMALL)
    assert lab.record_bytes("small") == recorded_bytes
    assert len(list(lab.root.glob("cache/features/*.npy"))) == 1


def test_free_disk_is_checked_before_writing(lab, monkeypatch):
    lab.freeze("small", SMALL)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(SwitchbackError, match="free some disk"):
        lab.fit("small")
    assert not list(lab.root.glob("cache/features/*"))


def test_reading_ahead_changes_no_bit(lab, recorded_bytes, monkeypatch):
    asked = []
    request = paging.Pager._request
    monkeypatch.setattr(paging, "BLOCKS_THAT_SHOW_PAGING", 0)
    monkeypatch.setattr(paging.Pager, "_request", lambda self, rows: (asked.append(rows), request(self, rows)))
    lab.record("small", SMALL)
    assert len(np.concatenate(asked)) > 60_000
    assert lab.record_bytes("small") == recorded_bytes


def test_cache_lists_and_prunes(recorded):
    assert "tanh, 20 units, seed 5" in recorded.cli("cache").out
    listing = recorded.cli("cache", "prune").out
    assert "20 units" not in listing
    assert "8 entries" in listing
    with stores.cache_of(recorded.workspace).lock("jobs", shared=True):
        assert "a running job" in recorded.cli("cache", "prune", "--all", status=1).err
    assert "entries" not in recorded.cli("cache", "prune", "--all").out
    recorded.cli("verify")
