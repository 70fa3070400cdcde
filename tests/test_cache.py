import mmap
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import SMALL

import switchback
from switchback.experiments.readout import features, reservoir
from switchback.model.errors import InputError, SwitchbackError
from switchback.model.experiment import Capacity, Site
from switchback.storage.cache import Cache, user_folder
from switchback.workflow.jobs import FitJob
from switchback.workflow.progress import Reporter


def files(lab, pattern):
    return list((lab.root / "cache").glob(pattern))


def forget(lab, *folders):
    for folder in ("results", *folders):
        shutil.rmtree(lab.root / folder)


@pytest.fixture
def builds(monkeypatch):
    """The seeds of the reservoirs that have been run."""
    seeds, draw = [], reservoir.draw
    monkeypatch.setattr(reservoir, "draw", lambda settings, seed, n: seeds.append(seed) or draw(settings, seed, n))
    return seeds


def test_features_and_fits_are_shared_between_studies(lab, builds):
    lab.fit("small", SMALL)
    lab.fit("other", SMALL.replace("[2, 16]", "[2, 3, 16]").replace("{preset: tanh", "{name: t, preset: tanh"))
    assert (len(files(lab, "values/outcome/*")), builds) == (8 + 2, [5, 5])


def test_the_source_hash_covers_the_numerical_code_and_no_messages(tmp_path):
    package = Path(shutil.copytree(Path(switchback.__file__).parent / "experiments" / "readout", tmp_path / "readout"))

    def hash_after(file, old, new):
        path, scope = package / file, {"__file__": str(package / "settings.py"), "__name__": "copy"}
        before = path.read_text()
        assert old in before
        path.write_text(before.replace(old, new))
        exec((package / "settings.py").read_text(), scope)
        found = scope["source_hash"]()
        path.write_text(before)
        return found

    edits = [
        ("training.py", "protocol, np.zeros(size))", "protocol, np.ones(size))"),
        ("streams.py", "_stream(seed, 2)", "_stream(seed, 3)"),
        ("reservoir.py", "protocol.washout + 1 :", "protocol.washout :"),
        ("gradients.py", "SHARDS = 8", "SHARDS = 4"),
        ("settings.py", "abc", "acb"),
        ("kernels/elementary.py", "-60.0", "-50.0"),
        ("optimizers/base.py", "1e-6", "1e-7"),
    ]
    unchanged = hash_after("corpus.py", "", "")
    assert len({unchanged, *(hash_after(*edit) for edit in edits)}) == 1 + len(edits)
    for file, message in (
        ("corpus.py", "could not download"),
        ("fitting.py", "fits starting"),
        ("keys.py", "no preset"),
    ):
        assert hash_after(file, message, "other words") == unchanged


@pytest.mark.slow
def test_other_initial_weights_miss_the_cache_and_a_new_workspace_compiles_nothing(lab, other_lab, tmp_path):
    lab.freeze("small", SMALL)
    lab.run("run", "small")
    compiled = {path: path.stat().st_mtime_ns for path in user_folder().glob("kernels/*/**/*.nb?")}
    other_lab.freeze("small", SMALL)
    other_lab.run("run", "small")
    assert compiled and compiled == {path: path.stat().st_mtime_ns for path in user_folder().glob("kernels/*/**/*.nb?")}
    copy = Path(shutil.copytree(Path(switchback.__file__).parent, tmp_path / "src" / "switchback"))
    count = f"""import pathlib, switchback.workflow.tasks as t
workspace = t.Workspace(pathlib.Path({str(lab.root)!r}))
task = t.Task(workspace, t.locks.latest(workspace, "small"))
print(len(task.kept(task.lock.possible_fits)))"""
    kept, training = [], copy / "experiments" / "readout" / "training.py"
    for start in ("np.zeros(size))", "np.ones(size))"):
        training.write_text(training.read_text().replace("np.zeros(size))", start))
        kept.append(
            subprocess.check_output([sys.executable, "-c", count], env=os.environ | {"PYTHONPATH": str(copy.parent)})
        )
    assert list(map(int, kept)) == [8, 0]


@pytest.mark.parametrize("pattern", ["large/*", "values/label/*", "values/outcome/*", "corpus/*"])
@pytest.mark.parametrize(
    "damage",
    [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:]],
    ids=["cut", "empty", "one bit"],
)
def test_a_damaged_cache_file_is_rebuilt(lab, recorded_bytes, pattern, damage):
    lab.fit("small", SMALL)
    assert files(lab, pattern)
    for path in files(lab, pattern):
        path.write_bytes(damage(path.read_bytes()))
    forget(lab, *([] if "outcome" in pattern else ["cache/values/outcome"]))
    lab.fit("small")
    assert lab.record_bytes("small") == recorded_bytes


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_cache_that_came_with_the_workspace_is_neither_unpickled_nor_believed(lab, recorded_bytes, builds, tmp_path):
    """Even by an author who has learnt the reader's file names, and signs with a secret of their own."""
    lab.fit("small", SMALL)
    task = lab.task("small")
    keys, mine = task.keys(task.lock.possible_fits), task.cache

    class Theirs(Cache):
        private_name = staticmethod(mine.private_name)

    theirs = Theirs(mine.folder, mine.limit, b"the author's secret")
    for key in keys:
        theirs.save(key, "outcome", Trap(tmp_path / "sprung"))
        theirs.save(key, "checkpoint", Trap(tmp_path / "sprung"))
    for key in task.lock.experiment.features_keys(task.site, [5]).values():
        theirs.publish(key, "features", {"features_xxh3": Trap(tmp_path / "sprung")})
    forget(lab)
    builds.clear()
    lab.cli("cache")
    lab.fit("small")
    assert not (tmp_path / "sprung").exists()
    assert (lab.record_bytes("small"), builds) == (recorded_bytes, [5, 5])
    theirs.save("key", "outcome", Trap(tmp_path / "sprung"))
    theirs.load("key", "outcome")
    assert (tmp_path / "sprung").exists()  # so the trap was a real one


def test_a_value_is_good_only_for_its_user_key_and_name(tmp_path, monkeypatch):
    site = Site(tmp_path, tmp_path / "cache", 10**9)
    mine = Cache.at(site)
    mine.save("a", "outcome", 1)
    signed = tmp_path / "cache" / "values" / "outcome" / mine.private_name("a")
    shutil.copy(signed, signed.with_name(mine.private_name("b")))
    shutil.copytree(signed.parent, signed.parent.with_name("checkpoint"))
    assert [mine.load("a", "outcome"), mine.load("b", "outcome"), mine.load("a", "checkpoint")] == [1, None, None]
    monkeypatch.setenv("SWITCHBACK_HOME", str(tmp_path / "somebody"))
    assert Cache.at(site).load("a", "outcome") is None
    assert (tmp_path / "somebody" / "cache-secret").stat().st_mode & 0o777 == 0o600


def test_links_in_a_cache_lead_neither_writes_nor_pruning_elsewhere(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "thesis").write_text("precious")
    (tmp_path / "cache" / "notes").mkdir(parents=True)
    for name in ("large", "values", "corpus", "features", "mutexes"):
        (tmp_path / "cache" / name).symlink_to(tmp_path / "home")
    cache = Cache.at(Site(tmp_path, tmp_path / "cache", 10**9))
    cache.save("key", "outcome", 1)
    cache.prune()
    cache.prune(everything=True)
    assert os.listdir(tmp_path / "home") == ["thesis"]  # noqa: PTH208
    assert (tmp_path / "cache" / "notes").exists()


def test_features_are_flushed_before_they_are_published(lab, monkeypatch):
    events, publish = [], Cache.publish

    class Watched(mmap.mmap):
        def flush(self, *arguments):
            events.append("flush")
            return super().flush(*arguments)

    monkeypatch.setattr(mmap, "mmap", Watched)
    monkeypatch.setattr(Cache, "publish", lambda *arguments: (events.append("publish"), publish(*arguments)))
    lab.fit("small", SMALL)
    assert events == ["flush", "publish"] * 2


def test_the_least_recently_used_idle_files_are_evicted(tmp_path):
    cache = Cache.at(Site(tmp_path, tmp_path, 38_000))
    for age, key in enumerate(["busy", "old", "new"]):
        with cache.room_for(10_000, "it"):
            cache.large_path(key).write_bytes(bytes(10_000))
        cache.publish(key, key, {})
        os.utime(tmp_path / "values" / "label" / cache.private_name(key), (age + 1, age + 1))
    with cache.using("busy"):
        with pytest.raises(BlockingIOError), cache.room_for(10_000, "it", sparing=["old", "new"]):
            pass
        with cache.room_for(10_000, "it"):
            assert [entry.description for entry in cache.entries()] == ["new", "busy"]
    with pytest.raises(InputError, match="raise cache_limit_gb"), cache.room_for(40_000, "it"):
        pass


def test_twenty_seeds_stay_under_the_limit_even_if_all_features_are_asked_for_first(lab, builds, monkeypatch):
    lab.write("config/config.yaml", "cache_limit_gb: 0.003")
    one_set = SMALL.replace(", {preset: addressed, units: 40}", "").replace(">= 2", ">= 1")
    lock = lab.freeze("many", one_set.replace("[5]", str(list(range(20)))))
    task, sizes, finish = lab.task("many"), [], FitJob.finish
    monkeypatch.setattr(FitJob, "finish", lambda *arguments: (sizes.append(task.cache.size()), finish(*arguments)))
    jobs = [FitJob(task, lock.fits_on([seed]), Capacity(1, 10**10), Reporter()) for seed in range(20)]
    built = [job.prepare()["built"] for job in jobs]
    assert built == [True] * 5 + [False] * 15  # 512 kB each
    task.cache.evict(lock.experiment.features_keys(task.site, [0])[0, ("tanh",)])
    for job in jobs:
        job.fit()
    assert sorted(builds) == [0, *range(20)]
    assert len(sizes) == 80
    assert 2_000_000 < max(sizes) <= 3_000_000


def test_free_disk_is_checked_before_writing(lab, monkeypatch):
    lab.freeze("small", SMALL)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(SwitchbackError, match="free some disk"):
        lab.fit("small")
    assert not files(lab, "large/*")


def test_reading_ahead_changes_no_bit(lab, recorded_bytes, monkeypatch):
    asked, request = [], features.Pager._request
    monkeypatch.setattr(features, "BLOCKS_THAT_SHOW_PAGING", 0)
    monkeypatch.setattr(features.Pager, "_request", lambda self, rows: (asked.append(rows), request(self, rows)))
    lab.fit("small", SMALL)
    assert len(np.concatenate(asked)) > 60_000
    assert lab.record_bytes("small") == recorded_bytes


def test_cache_lists_and_prunes(lab):
    lab.fit("small", SMALL)
    cache = Cache.at(lab.workspace.site)
    assert "tanh, 20 units, seed 5" in lab.cli("cache").out
    lab.cli("cache", "prune")
    assert {entry.description: entry.count for entry in cache.entries()} == {"outcome": 8, "weights": 6, "corpus": 1}
    with cache.mutex("jobs", shared=True):
        lab.cli("cache", "prune", "--all", status=1)
    lab.cli("cache", "prune", "--all")
    assert (cache.entries(), cache.size()) == ([], 0)
    lab.cli("verify")


def test_an_earlier_releases_cache_gives_up_its_room(lab, recorded_bytes):
    lab.write("config/config.yaml", "cache_limit_gb: 0.002")
    lab.write("cache/locks/jobs.lock", "")
    old = lab.write("cache/features/old.npy", bytes(2_000_000))
    lab.fit("small", SMALL)
    assert (old.exists(), lab.record_bytes("small")) == (False, recorded_bytes)
