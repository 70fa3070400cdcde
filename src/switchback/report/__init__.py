"""Figures and pages, made from committed records alone."""
