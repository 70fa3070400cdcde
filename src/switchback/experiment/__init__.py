"""Corpus, features, kernels and fits. Knows nothing of claims."""
