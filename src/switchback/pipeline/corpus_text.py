"""A corpus's text, from wherever this workspace's settings say."""

from switchback.experiment import corpus as corpora
from switchback.experiment.download import download_text8
from switchback.settings import Corpus
from switchback.workspace import Workspace


def corpus_text(workspace: Workspace, corpus: Corpus) -> bytes:
    return corpora.obtain(corpus, workspace.root, workspace.corpus_file, workspace.cache_folder, download_text8)
