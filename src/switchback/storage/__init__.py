"""What is kept on disk: workspace, locks, records, ledger, snapshots, cache and git."""
