# Executor, cores and jobs stay out of this file, which would override them in any --profile.
keep-going: true
scheduler: greedy
show-failed-logs: true
# The quick steps after the fits run inside Snakemake, and do not each start it again.
force-use-threads: true
# A file's name holds the digest of what it is made from, so nothing but a newer input makes it stale.
rerun-triggers: [mtime]
# A run holds a mutex of its own, which ends with its process, so nothing needs --unlock after a kill.
nolock: true
rerun-incomplete: true
