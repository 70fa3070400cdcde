"""From a lock and its outcomes to verdicts."""
