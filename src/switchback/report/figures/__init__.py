"""Figures, drawn from the committed record to identical bytes."""
