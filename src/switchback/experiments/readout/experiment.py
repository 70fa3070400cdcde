"""The readout as a kind of experiment: how its cells are checked, told apart, cut into jobs and described."""

import math
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from switchback.experiments import user_code
from switchback.experiments.readout import corpus as corpora
from switchback.experiments.readout import keys as registered
from switchback.experiments.readout.declarations import OUTCOMES, Declaration
from switchback.experiments.readout.settings import SPLITS, STOPPING, Corpus, FeatureSet, Protocol, source_hash
from switchback.model import wording
from switchback.model.document import Document
from switchback.model.errors import InputError, suggest
from switchback.model.experiment import Batch, Capacity, CellError, Columns, Experiment, Files, Goal, Job, Site
from switchback.model.lock import Lock
from switchback.model.outcome import Fit, Stratum
from switchback.model.values import Settings, describe, digest_of, text_digest, to_json
from switchback.storage import snapshots
from switchback.storage.cache import Cache

FLOPS_PER_CORE = 80e9  # sustained over a whole fit with AVX2
FEATURE_VALUES_PER_CORE = 1.2e8  # a second
JOB_OVERHEAD_BYTES = 700_000_000
MOST_USEFUL_THREADS = 16
SLOW_NODE_ALLOWANCE = 3  # run time is declared for a node this many times slower than our estimate
BRIEF_CORE_SECONDS = 60  # up to this, starting a job for one seed's features and another for its fits is a real cost
MANY_GROUPS = 4


class Readout(Experiment):
    kind: Literal["readout"] = "readout"
    corpus: Corpus
    protocol: Protocol
    features: list[FeatureSet]
    optimizers: dict[str, Declaration]
    code: list[str] = []
    data: list[str] = []

    Keys = registered.Keys
    never_negative = OUTCOMES
    labels: ClassVar[dict[str, str]] = {
        "delta": "Δ validation (bits per character)",
        "test_delta": "Δ test (bits per character)",
        "val_bpc": "validation loss (bits per character)",
        "test_bpc": "test loss (bits per character)",
        "amplitude": "amplitude (distance in weight space)",
        "aspect": "aspect ratio (amplitude ÷ effective stride)",
        "eta_eff": "effective stride (distance per step)",
        "leg": "leg (steps)",
        "epoch": "epoch",
        "gradients": "gradient evaluations",
        "seconds": "share of wall time (s)",
    }
    stage_hashes: ClassVar[dict[str, str]] = {
        "reservoir_sha256": "the reservoir's weights differ: this NumPy draws other random numbers",
        "batch_sha256": "the batch order differs: this NumPy draws other random numbers",
        "features_xxh3": "the features differ",
        "weights_sha256": "the fitted weights differ",
    }

    # Registering

    @classmethod
    def register(cls, keys: dict[str, Any], root: Path, document: Document) -> Self | None:
        parts = registered.resolve(keys, root, document)
        return cls(**parts) if parts else None

    def as_keys(self) -> dict[str, Any]:
        corpus = self.corpus
        own = {"file": corpus.file} | ({"alphabet": "own"} if corpus.alphabet else {})
        return {
            "corpus": own if corpus.file else {"frozen": corpus.model_dump()},
            "protocol": self.protocol.model_dump(),
            "features": [features.model_dump() for features in self.features],
            "optimizers": {name: f"{each.file}:{each.class_name}" for name, each in self._plugins.items()},
            "code": self.code,
            "data": self.data,
        }

    @classmethod
    def inherit(cls, base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
        merged = ["optimizers"] + ["protocol"] * ("preset" not in (own.get("protocol") or {}))
        return base | own | {key: (base.get(key) or {}) | own[key] for key in merged if own.get(key) is not None}

    def strata(self) -> dict[str, list[str]]:
        return {"features": [features.name for features in self.features]}

    def declaration(self, settings: Settings) -> Declaration:
        name = settings.get("optimizer")
        if not isinstance(name, str) or name not in self.optimizers:
            cause = "every cell needs one" if name is None else f"no optimizer '{name}'"
            raise CellError("optimizer", cause + suggest(str(name or ""), self.optimizers))
        return self.optimizers[name]

    def complete(self, given: Settings) -> Settings:
        return self.declaration(given).complete(given)

    def accepted(self, settings: Settings) -> list[str]:
        return ["optimizer", *(setting.name for setting in self.declaration(settings).settings), *STOPPING]

    def declared_kinds(self) -> dict[str, Literal["text", "any"]]:
        kinds: dict[str, Literal["text", "any"]] = {}
        for each in self.optimizers.values():
            kinds |= {setting.name: "text" if setting.type == "str" else "any" for setting in each.settings}
            kinds |= dict.fromkeys(each.derived, "any")
        return kinds

    def derived(self, settings: Settings) -> dict[str, str]:
        return self.declaration(settings).derived

    def requires(self, settings: Settings) -> list[str]:
        return self.declaration(settings).requires

    def narrowed(self, cells: Iterable[Settings]) -> Self:
        return self.revised(optimizers={settings["optimizer"]: self.declaration(settings) for settings in cells})

    def columns(self, cells: Iterable[Settings]) -> Columns:
        cells = list(cells)
        used = self.narrowed(cells).optimizers.values()
        stopping = [name for name in STOPPING if any(name in settings for settings in cells)]
        settings = ["optimizer", *dict.fromkeys(setting.name for each in used for setting in each.settings), *stopping]
        return Columns(
            strata=["features"],
            settings=settings,
            derived=list(dict.fromkeys(name for each in used for name in each.derived if name not in settings)),
            outcomes=[*OUTCOMES, *dict.fromkeys(name for each in used for name in each.records)],
            metric="val_bpc",
            test_metric="test_bpc",
            goal=Goal.MIN,
        )

    def files(self, root: Path) -> Files:
        sources = self._sources
        return (
            snapshots.collect(root, sources, code=self.code, data=self.data, skip=self.corpus.file)
            if sources
            else Files()
        )

    def check(self, lock: Lock, root: Path, document: Document) -> None:
        try:
            user_code.Sources(root, lock.snapshot or {}, self._sources)  # parses all that the plug-ins import
        except InputError as error:
            document.report(("optimizers",), str(error))

    def has_diverged(self, metric: float) -> bool:
        return metric > self.protocol.tripwire

    @property
    def _plugins(self) -> dict[str, Declaration]:
        return {name: each for name, each in self.optimizers.items() if each.file}

    @property
    def _sources(self) -> list[str]:
        return [each.file for each in self.optimizers.values() if each.file]

    # Telling fits apart

    def feature_set(self, stratum: Stratum) -> FeatureSet:
        return next(features for features in self.features if (features.name,) == stratum)

    def protocol_of(self, settings: Settings) -> Protocol:
        return self.protocol.model_copy(update={name: settings[name] for name in STOPPING if name in settings})

    def setup(self, stratum: Stratum) -> Any:
        """A fit that differs only in names, storage, evaluation sizes or a plug-in's source counts as seen."""
        training = self.protocol.model_dump(include={"train_chars", "batch_size", "clip", "momentum"})
        network = {"units", "activation", "recurrence", "connections", "radius", "leak_rate", "inputs", "input_scale"}
        return [self.corpus.sha256, training, self.feature_set(stratum).model_dump(include=network)]

    def identifying(self, settings: Settings) -> Settings:
        return {name: value for name, value in settings.items() if name not in STOPPING}

    def features_keys(self, site: Site, seeds: Iterable[int]) -> dict[tuple[int, Stratum], str]:
        corpus, protocol = self.corpus, self.protocol
        text = [corpus.sha256, corpus.classes, protocol.washout, [protocol.span(corpus, split) for split in SPLITS]]
        origin = [source_hash(), version("numpy"), site.namespace, text]
        networks = {(each.name,): digest_of([origin, each.model_dump(exclude={"name"})]) for each in self.features}
        return {(seed, name): text_digest(f"{key} {seed}")[:32] for seed in seeds for name, key in networks.items()}

    def cache_keys(self, lock: Lock, site: Site, fits: list[Fit]) -> list[str]:
        """Studies share the fits of built-in optimizers. A plug-in's belong to its study, code and packages."""
        features, cells = self.features_keys(site, {fit.seed for fit in fits}), {}
        own_code = user_code.identity(lock, site) if self._plugins else None
        for cell in {fit.cell for fit in fits}:
            settings = lock.cells[cell].settings
            optimizer = self.declaration(settings)
            code = [optimizer.file, optimizer.class_name, [lock.values, own_code] if optimizer.file else None]
            cells[cell] = digest_of([self.protocol_of(settings).model_dump(), code, to_json(settings)])
        return [text_digest(features[fit[:2]] + cells[fit.cell])[:32] for fit in fits]

    # Running

    def batches(self, lock: Lock, site: Site, fits: list[Fit], capacity: Capacity) -> list[Batch]:
        """The cells of one seed and feature set share each pass over the features, and so a job."""
        groups = by_features(fits)
        threads = MOST_USEFUL_THREADS if capacity.cluster_jobs else min(capacity.cores, MOST_USEFUL_THREADS)
        is_brief = {
            place: len(group) <= capacity.cells_per_job and self._core_seconds(lock, group) <= BRIEF_CORE_SECONDS
            for place, group in groups.items()
        }
        brief = [groups.pop(place) for place in list(groups) if is_brief[place] and len(is_brief) >= MANY_GROUPS]
        keys, batches = self.features_keys(site, {seed for seed, _ in groups}), []
        for place, group in groups.items():
            parts = math.ceil(len(group) / capacity.cells_per_job)
            cuts = (group[part * len(group) // parts : (part + 1) * len(group) // parts] for part in range(parts))
            batches += [self._batch(lock, cut, threads, None if is_brief[place] else keys[place]) for cut in cuts]
        return batches + (self._side_by_side(lock, brief, capacity) if brief else [])

    def _side_by_side(self, lock: Lock, groups: list[list[Fit]], capacity: Capacity) -> list[Batch]:
        """Many brief groups: a few jobs take them in turn, with fewer threads each and features in memory only."""
        memory = self._batch(lock, [group[0] for group in groups], 1).memory
        jobs = min(len(groups), capacity.cluster_jobs or max(min(capacity.cores, capacity.memory // memory), 1))
        while not capacity.cluster_jobs and -len(groups) % jobs > len(groups) / 8:  # the last round would idle cores
            jobs -= 1
        threads = 1 if capacity.cluster_jobs else min(capacity.cores // jobs, MOST_USEFUL_THREADS)
        groups = sorted(groups, key=lambda group: -self._core_seconds(lock, group))
        return [
            self._batch(lock, [fit for group in groups[job::jobs] for fit in group], threads) for job in range(jobs)
        ]

    def _batch(self, lock: Lock, fits: list[Fit], threads: int, features: str | None = None) -> Batch:
        size = max(self.protocol.feature_bytes(self.feature_set(stratum)) for stratum in {fit.stratum for fit in fits})
        seconds = self._core_seconds(lock, fits)
        # The features count as memory, because a job slows down badly once they leave the page cache.
        memory, minutes = size + JOB_OVERHEAD_BYTES, 5 + math.ceil(SLOW_NODE_ALLOWANCE * seconds / min(threads, 8) / 60)
        return Batch(
            tuple(fits),
            threads,
            memory,
            minutes,
            disk=size if len(by_features(fits)) == 1 else 0,
            work=seconds,
            features=features,
        )

    def _core_seconds(self, lock: Lock, fits: list[Fit]) -> float:
        """At one gradient a step, if no fit stops early."""
        protocol, seconds = self.protocol, 0.0
        epoch_flops = 2 * self.corpus.classes * (2 * protocol.train_chars + protocol.valid_chars)
        for (_, stratum), group in by_features(fits).items():
            epochs = sum(self.protocol_of(lock.cells[fit.cell].settings).most_epochs for fit in group)
            features = sum(map(protocol.rows, SPLITS)) / FEATURE_VALUES_PER_CORE
            seconds += self.feature_set(stratum).width * (epochs * epoch_flops / FLOPS_PER_CORE + features)
        return seconds

    def fetch(self, lock: Lock, site: Site) -> None:
        corpora.fetch(self.corpus, site)

    def prepare(self, job: Job) -> dict[str, Any]:
        fit = job.fits[0]
        if hashes := Cache.at(job.site).published(self.features_keys(job.site, [fit.seed])[fit[:2]]):
            return {"built": True, **hashes}  # the job that uses them checks them
        from switchback.experiments.readout import fitting

        return fitting.prepare(self, job)

    def run(self, job: Job) -> None:
        from switchback.experiments.readout import fitting

        fitting.run(self, job)

    def release(self, lock: Lock, site: Site) -> None:
        cache = Cache.at(site)
        for key in self.features_keys(site, {fit.seed for fit in lock.possible_fits}).values():
            cache.evict(key)

    # Describing

    def describe(self) -> list[tuple[str, str]]:
        corpus = self.corpus
        alphabet = f"its own {corpus.classes} symbols" if corpus.alphabet else "a–z and space"
        alphabet += f", the last of which pools the {corpus.pooled:,} rarest characters" if corpus.pooled else ""
        return [
            (
                "Corpus",
                f"{corpus.file or corpus.name}: {corpus.length:,} characters in {alphabet}, SHA-256 {corpus.sha256}",
            ),
            ("Protocol", describe(self.protocol.model_dump())),
            *((f"Features {each.name}", describe(each.model_dump(exclude={"name"}))) for each in self.features),
            *((f"Optimizer {name}", f"{each.file}:{each.class_name}") for name, each in self._plugins.items()),
        ]

    def cost(self, lock: Lock, site: Site, capacity: Capacity) -> str:
        batches = self.batches(lock, site, lock.possible_fits, capacity)
        seconds = sum(batch.work for batch in batches) / capacity.cores
        stored = {batch.fits[0][:2]: batch.disk for batch in batches}.values()
        sentence = (
            f"Estimate: up to {wording.duration(seconds)} of fitting on {capacity.cores} core(s) at one gradient a "
            f"step, less if fits stop early; {wording.size(max(batch.memory for batch in batches))} of memory a job; "
            f"{wording.size(min(sum(stored), max(site.cache_limit, *stored)))} of disk for features."
        )
        if max(stored) > site.cache_limit:
            limit = wording.size(site.cache_limit)
            sentence += f" One feature set alone is over the cache's limit of {limit}: raise cache_limit_gb."
        return sentence


def by_features(fits: Iterable[Fit]) -> dict[tuple[int, Stratum], list[Fit]]:
    groups: dict[tuple[int, Stratum], list[Fit]] = {}
    for fit in fits:
        groups.setdefault(fit[:2], []).append(fit)
    return groups
