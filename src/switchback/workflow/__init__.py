"""What the Snakefile calls: planning, jobs and progress."""
