# Executor, cores and jobs stay out of this file, which would override them in any --profile.
keep-going: true
scheduler: greedy
show-failed-logs: true
# Jobs take locks of their own, which end with their process, so nothing needs --unlock after a kill.
nolock: true
rerun-incomplete: true
