"""Running a lock: what is left to do, the jobs that do it, and Snakemake, which schedules them."""
