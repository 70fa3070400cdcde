"""Typed values that every other package shares, and the interface of an experiment."""
