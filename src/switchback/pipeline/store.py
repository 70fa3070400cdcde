"""Where one lock's fits and features sit in the cache."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

from switchback.experiment.cache import Cache
from switchback.experiment.outcome import Outcome
from switchback.experiment.source import numerical_source_hash
from switchback.files import digest_of
from switchback.lock import FitId, FunctionExperiment, Lock, ReadoutExperiment
from switchback.records.provenance import environment
from switchback.settings import SPLITS, STOPPING, FeatureSet, Protocol
from switchback.workspace import Workspace


def cache_of(workspace: Workspace) -> Cache:
    return Cache(workspace.cache_folder, int(workspace.config.cache_limit_gb * 1e9))


@dataclass(frozen=True)
class Store:
    workspace: Workspace
    lock: Lock
    apart: bool = False  # for reproducing: keys that no ordinary run shares, so that it starts from nothing

    @cached_property
    def cache(self) -> Cache:
        return cache_of(self.workspace)

    @cached_property
    def _origin(self) -> list[Any]:
        return [numerical_source_hash(), version("numpy"), self.lock.digest if self.apart else None]

    @property
    def readout(self) -> ReadoutExperiment:
        assert self.lock.readout
        return self.lock.readout

    def feature_set(self, name: str) -> FeatureSet:
        return next(features for features in self.readout.features if features.name == name)

    def protocol(self, cell: str) -> Protocol:
        settings = self.lock.cells[cell].settings
        return self.readout.protocol.model_copy(update={name: settings[name] for name in STOPPING if name in settings})

    def features_key(self, seed: int, name: str) -> str:
        corpus, protocol = self.readout.corpus, self.readout.protocol
        text = [corpus.sha256, protocol.washout, [protocol.span(corpus, split) for split in SPLITS]]
        return digest_of([self._origin, text, self.feature_set(name).model_dump(exclude={"name"}), seed])[:32]

    def fit_key(self, fit: FitId) -> str:
        settings, experiment = self.lock.cells[fit.cell].settings, self.lock.experiment
        if isinstance(experiment, FunctionExperiment):
            code: list[Any] = [experiment.model_dump(), self.lock.pins, self.lock.columns.outcomes]
            return digest_of([self._origin, code, settings, fit.seed])[:32]
        optimizer = experiment.optimizers[str(settings["optimizer"])]
        code = [optimizer.file, optimizer.class_name, self.lock.pins if optimizer.file else None]
        features = self.features_key(fit.seed, fit.features)
        return digest_of([features, self.protocol(fit.cell).model_dump(), code, settings])[:32]

    def outcome(self, fit: FitId) -> Outcome | None:
        outcome: Outcome | None = self.cache.load("fits", self.fit_key(fit))
        return outcome

    def is_finished(self, fit: FitId) -> bool:
        """A fit whose code raised is tried again."""
        outcome = self.outcome(fit)
        return outcome is not None and outcome.status != "failed"

    def finish(self, fit: FitId, outcome: Outcome) -> None:
        outcome.provenance["environment"] = environment()
        if outcome.weights is not None:  # under their own hash, which the record keeps, for the audit to find
            self.cache.save_weights(outcome.weights.tobytes())
            outcome.weights = None
        self.cache.save("fits", self.fit_key(fit), outcome)
        self.cache.discard("checkpoints", self.fit_key(fit))

    def clear(self) -> None:
        for fit in self.lock.fits:
            self.cache.discard("fits", self.fit_key(fit))
        for seed, name in {fit[:2] for fit in self.lock.fits if self.lock.readout}:
            self.cache.evict(self.features_key(seed, name))
