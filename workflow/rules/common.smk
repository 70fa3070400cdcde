from switchback.pipeline.rules import COMPARED, FITTED, PUBLISHED, RECORDED, Rules

plan = Rules(config)


wildcard_constraints:
    run=r"[0-9a-f]{12}",
    digest=r"[0-9a-f]{12}",
    study=r"[^/]+",
    mode="record|reproduce",
    job=r"\d+\.[^/.]+\.\d+",
