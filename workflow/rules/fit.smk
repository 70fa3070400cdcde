rule fit:
    """Fit the unfinished cells of one seed and feature set together, building the features if need be."""
    output:
        temp(FITTED),
    log:
        f"{FITTED}.log",
    conda:
        "../envs/switchback.yaml"
    threads: plan.threads
    resources:
        mem_mb=plan.memory_mb,
        disk_mb=plan.disk_mb,
        runtime=plan.minutes,
    params:
        options=plan.options,
    shell:
        plan.job("fit --mode={wildcards.mode} --job={wildcards.job:q} --threads={threads} {params.options:q}")
