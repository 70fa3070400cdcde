"""Claim expressions, Δ and verdicts. Sees a lock and a table, and nothing of what made the table."""
