"""What a workspace keeps for good: records, the ledger of fits, and the checks on both."""
