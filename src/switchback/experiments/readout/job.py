"""A job that fits readout cells of one seed and feature set, from their checkpoints if they have any."""

import hashlib

import numpy as np

from switchback.experiments import user_code as plugins
from switchback.experiments.readout import streams
from switchback.experiments.readout.descent import Fit, Progress
from switchback.experiments.readout.features import FeatureRequest, open_features
from switchback.experiments.readout.settings import CLASSES
from switchback.experiments.readout.thread_pool import Crew
from switchback.experiments.readout.training import Trainer
from switchback.model.lock import FitId
from switchback.model.outcome import Outcome
from switchback.pipeline.corpus_text import corpus_text
from switchback.pipeline.store import Store
from switchback.workflow.progress import Reporter


def fit_readouts(store: Store, wanted: list[FitId], threads: int, reporter: Reporter) -> None:
    seed, name, _ = wanted[0]
    readout, crew = store.readout, Crew(threads)
    request = FeatureRequest(
        store.features_key(seed, name), readout.corpus, readout.protocol, store.feature_set(name), seed
    )
    running: dict[Fit, FitId] = {}
    for fit_id in wanted:
        optimizer = readout.optimizers[str(store.lock.cells[fit_id.cell].settings["optimizer"])]
        plugins.load(store.workspace.root, optimizer.file, optimizer.class_name)  # a faulty file stops the job
        try:
            running[_resume(store, fit_id)] = fit_id
        except (Exception, SystemExit) as error:
            store.finish(fit_id, Outcome.failure(error))
    if not running:
        return

    def announce(state: str, advance: int = 0) -> None:
        reporter.update(state, sum(fit.protocol.most_epochs - fit.epochs for fit in running), advance)

    text = corpus_text(store.workspace, readout.corpus)
    with open_features(store.cache, request, text, crew, announce) as (splits, hashes):
        first_batch = streams.batches(seed, 0, readout.protocol.train_chars, readout.protocol.batch_size)[0]
        hashes["batch_sha256"] = hashlib.sha256(first_batch.tobytes()).hexdigest()
        announce(f"{len(running)} fits starting")
        trainer = Trainer(splits, request.settings.units, seed, len(running), crew)
        for fit, outcome in trainer.train(list(running)):
            if outcome:
                outcome.provenance |= hashes | {"threads": threads}
                store.finish(running.pop(fit), outcome)
            else:
                _checkpoint(store, fit)
            announce(f"epoch {fit.epochs}, {len(running)} of {len(wanted)} fits", advance=1)


def _resume(store: Store, fit_id: FitId) -> Fit:
    settings, protocol = store.lock.cells[fit_id.cell].settings, store.protocol(fit_id.cell)
    declaration = store.readout.optimizers[str(settings["optimizer"])]
    own = {setting.name: settings.get(setting.name) for setting in declaration.settings}
    size = CLASSES * (store.feature_set(fit_id.features).units + 1)
    optimizer = plugins.load(store.workspace.root, declaration.file, declaration.class_name)(
        size, fit_id.seed, protocol_clip=protocol.clip, protocol_momentum=protocol.momentum, **own
    )
    key = store.fit_key(fit_id)
    progress, state = store.cache.load("checkpoints", key) or (Progress(np.zeros(size)), {})
    vars(optimizer).update(state)
    return Fit(key, optimizer, protocol, progress)


def _checkpoint(store: Store, fit: Fit) -> None:
    try:
        store.cache.save("checkpoints", fit.key, (fit.progress, vars(fit.optimizer)))
    except OSError:
        raise
    except Exception as error:  # a plug-in's state that cannot be pickled
        fit.error = error
