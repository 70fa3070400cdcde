"""A second derivation of every verdict. It repeats the judge's logic on purpose, and shares none of its code."""
