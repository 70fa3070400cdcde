# Executor, cores and jobs stay out of this file, which would override them in any --profile.
keep-going: true
scheduler: greedy
show-failed-logs: true
