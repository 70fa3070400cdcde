from switchback.pipeline.rules import COMPARED, FITTED, RECORDED, Rules

plan = Rules(config)

# Outside `params`, so that moving the environment triggers nothing.
JOB = plan.command


wildcard_constraints:
    run=r"[0-9a-f]{12}",
    study=r"[^/]+",
    mode="record|reproduce",
    job=r"\d+\.[^/.]+\.\d+",
