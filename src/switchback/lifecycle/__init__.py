"""A study's life: freeze, amend, seal, record, verify, and the standing of findings."""
