"""A job's work on a readout: features, optimizers and checkpoints around the training itself."""

import importlib
import pickle
from contextlib import AbstractContextManager, chdir, nullcontext, suppress
from importlib.metadata import version
from typing import Any, cast

import cloudpickle  # type: ignore[import-untyped]

from switchback.experiments import user_code
from switchback.experiments.readout import corpus
from switchback.experiments.readout.experiment import Readout, by_features
from switchback.experiments.readout.features import Features, Opened
from switchback.experiments.readout.kernels.threads import ThreadPool
from switchback.experiments.readout.optimizers import angle, baselines, traverse
from switchback.experiments.readout.settings import source_hash
from switchback.experiments.readout.training import Descent, Trainer
from switchback.model.experiment import Job
from switchback.model.outcome import Fit, Outcome
from switchback.storage.cache import Cache, user_folder

CHECKPOINT_BYTES_PER_WEIGHT = 40  # the weights, the best ones, and an optimizer's state
PACKAGES = {name: version(name) for name in ("numpy", "numba", "llvmlite")}


def prepare(readout: Readout, job: Job) -> dict[str, Any]:
    """If the cache is full of this study's other features, these are left to the job that needs them."""
    work = _Work(readout, job)
    features = work.features(job.fits[0])
    others = readout.features_keys(job.site, {fit.seed for fit in job.lock.possible_fits}).values()
    with suppress(BlockingIOError), features.cached(work.cache, work.checkpoint_bytes(job.fits), others) as (_, hashes):
        return {"built": True, **hashes}
    return {"built": False}


def run(readout: Readout, job: Job) -> None:
    work, site = _Work(readout, job), job.site
    has_plugins = any(readout.declaration(work.settings(fit)).file for fit in job.fits)
    with user_code.frozen(site.root, job.lock, [site.cache, user_folder()]) if has_plugins else nullcontext() as code:
        importlib.invalidate_caches()  # a relative entry of sys.path may have led to another snapshot before
        work.code = code
        work.run()


class _Work:
    code: user_code.FrozenCode | None = None  # of the plug-ins

    def __init__(self, readout: Readout, job: Job) -> None:
        self.readout, self.job, self.cache = readout, job, Cache.at(job.site)
        self.pool, self.symbols = ThreadPool(job.capacity.cores), corpus.symbols(readout.corpus, job.site)
        self.groups = by_features(job.fits)
        self.keys = readout.features_keys(job.site, {seed for seed, _ in self.groups})
        self.epochs_left = {fit: readout.protocol_of(self.settings(fit)).most_epochs for fit in job.fits}
        self.epochs, self.epochs_done = sum(self.epochs_left.values()), 0

    def settings(self, fit: Fit) -> dict[str, Any]:
        return self.job.lock.cells[fit.cell].settings

    def features(self, fit: Fit) -> Features:
        readout, settings = self.readout, self.readout.feature_set(fit.stratum)
        key = self.keys[fit[:2]]
        return Features(key, readout.corpus, self.symbols, readout.protocol, settings, fit.seed, self.pool, self.report)

    def shape(self, fit: Fit) -> tuple[int, int]:
        return self.readout.corpus.classes, self.readout.feature_set(fit.stratum).units + 1

    def checkpoint_bytes(self, fits: list[Fit]) -> int:
        classes, inputs = self.shape(fits[0])
        return len(fits) * classes * inputs * CHECKPOINT_BYTES_PER_WEIGHT

    def report(self, state: str) -> None:
        self.job.report(state, self.epochs_done / self.epochs)

    def in_snapshot(self) -> AbstractContextManager[None]:
        """So that a plug-in's relative paths lead to frozen files. The job's own lead to the workspace."""
        return chdir(self.code.folder) if self.code else nullcontext()

    def run(self) -> None:
        for group in self.groups.values():
            running = {descent: fit for fit in group if (descent := self.resume(fit))}
            if not running:
                continue
            features, is_one_of_many = self.features(group[0]), len(self.groups) > 1
            beside = self.checkpoint_bytes(group)
            with nullcontext(features.in_memory()) if is_one_of_many else features.cached(self.cache, beside) as opened:
                self.train(running, opened)
            del opened  # before the next matrix is made

    def train(self, running: dict[Descent, Fit], opened: Opened) -> None:
        (splits, hashes), first, protocol = opened, next(iter(running.values())), self.readout.protocol
        count, trainer = len(running), Trainer(splits, protocol, self.shape(first), first.seed, len(running), self.pool)
        origin = hashes | {"batch_sha256": trainer.first_batch_digest()}
        self.report(f"{count} fits starting")
        epochs = trainer.train(list(running))
        while running:
            with self.in_snapshot():
                descent, outcome = next(epochs)
            fit, is_over = running[descent], outcome or descent.error
            left = 0 if is_over else descent.protocol.most_epochs - descent.epochs
            self.epochs_done += self.epochs_left[fit] - left
            self.epochs_left[fit] = left
            if descent.error:
                self.finish(running.pop(descent), Outcome.failure(user_code.describe_error(descent.error)))
            elif outcome:
                if digest := outcome.provenance.get("weights_sha256"):  # by which the audit finds them
                    self.cache.save(digest, "weights", descent.scored_weights)
                outcome.provenance |= origin
                self.finish(running.pop(descent), outcome)
            elif not (self.code and self.code.unfrozen):
                self.checkpoint(fit, descent)
            self.report(f"epoch {descent.epochs}, {len(running)} of {count} fits")

    def resume(self, fit: Fit) -> Descent | None:
        """From its checkpoint, or else from the start. None if its optimizer cannot even be set up."""
        settings, lock = self.settings(fit), self.job.lock
        declaration, protocol = self.readout.declaration(settings), self.readout.protocol_of(settings)
        if self.code and declaration.file:  # a faulty file stops the job
            with self.in_snapshot():
                kind = self.code.load(declaration.file, declaration.class_name)
        else:
            kind = (vars(angle) | vars(baselines) | vars(traverse))[declaration.class_name]
        if checkpoint := self.cache.load(self.job.key(fit), "checkpoint"):
            with suppress(Exception), self.in_snapshot():  # if a plug-in's state will not load, its fit starts over
                return cast(Descent, pickle.loads(checkpoint))
        try:
            own = declaration.arguments(settings, as_floats=lock.values == "typed")
            with self.in_snapshot():
                return Descent.start(kind, own, protocol, self.shape(fit), fit.seed)
        except (Exception, SystemExit) as error:
            self.finish(fit, Outcome.failure(user_code.describe_error(error)))
            return None

    def checkpoint(self, fit: Fit, descent: Descent) -> None:
        try:
            content = cloudpickle.dumps(descent)  # which, unlike pickle, takes the closures that optax is made of
        except Exception:  # a plug-in holds a file or a generator: if interrupted, its fit starts over
            return
        self.cache.save(self.job.key(fit), "checkpoint", content)

    def finish(self, fit: Fit, outcome: Outcome) -> None:
        packages = dict(PACKAGES)
        if self.code and self.readout.declaration(self.settings(fit)).file:
            packages |= user_code.imported_packages()
            if self.code.unfrozen:  # even if the plug-in caught the error; which of them it was cannot be told
                outcome = Outcome.failure(self.code.complaint)
        outcome.provenance |= {"source_sha256": source_hash(), "threads": self.pool.threads, "packages": packages}
        self.job.finish(fit, outcome)
        self.cache.discard(self.job.key(fit), "checkpoint")
