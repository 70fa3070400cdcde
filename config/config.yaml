# Settings of this machine. None of them changes a result. config/README.md lists them all.
corpus:                # a text8 file to use instead of downloading one
cache: cache
cache_limit_gb: 20
cells_per_job: 48
studies: [traverse-seed0, traverse-seed1]   # what plain `snakemake` works on
