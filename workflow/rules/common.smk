from switchback.workflow import rules as files, tasks

plan = files.Rules(workflow, config)


wildcard_constraints:
    task=tasks.NAME_PATTERN,
    key=r"\w+",


def finished_fits(wildcards):
    return plan.fits(wildcards, checkpoints.choose)
