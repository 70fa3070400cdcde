"""The language of claims: parse, check, evaluate."""
