"""Softmax readouts over echo-state-network features of a text."""
