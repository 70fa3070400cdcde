# switchback run STUDY -- --profile workflow/profiles/slurm
# Needs `pip install '.[slurm]'`, and a workspace and cache that every node sees. See docs/running.md.
executor: slurm
jobs: 50
max-threads: 8
retries: 2          # a job that is cancelled or runs out of time goes on from its checkpoints
latency-wait: 60
# default-resources:
#   slurm_partition: NAME
#   slurm_account: NAME
