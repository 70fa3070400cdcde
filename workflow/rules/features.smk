rule features:
    """Build in the cache what several fits share. The output describes it."""
    input:
        lock=plan.lock_file,
        order=files.ORDER,
    output:
        files.FEATURES,
    log:
        f"{files.FEATURES}.log",
    conda:
        "../envs/switchback.yaml"
    threads: plan.asks("threads")
    resources:
        mem_mb=plan.asks("memory", 10**6),
        disk_mb=plan.asks("disk", 10**6),
        runtime=plan.asks("minutes"),
    shell:
        plan.job("features")
