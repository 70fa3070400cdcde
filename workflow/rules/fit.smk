rule fit:
    """Run a batch of unfinished fits. Each is kept in the cache as it ends, and the output lists their scores."""
    input:
        lock=plan.lock_file,
        order=files.ORDER,
        features=plan.features,
    output:
        files.FITS,
    log:
        f"{files.FITS}.log",
    # Before any further features, which could push these out of the cache unused.
    priority: 1
    conda:
        "../envs/switchback.yaml"
    threads: plan.asks("threads")
    resources:
        mem_mb=plan.asks("memory", 10**6),
        disk_mb=plan.asks("disk", 10**6),
        runtime=plan.asks("minutes"),
        gpu=plan.asks("gpus"),
    shell:
        plan.job("fit")


checkpoint choose:
    """Apply the registered tuning rule. Only the cells that it chooses are fitted on the study's seeds."""
    input:
        plan.lock_file,
        plan.tuning_fits,
    output:
        files.CHOICE,
    log:
        f"{files.CHOICE}.log",
    localrule: True
    run:
        plan.choose(wildcards.task)
