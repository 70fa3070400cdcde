rule record:
    """Judge a study whose fits are all in, and write its record."""
    input:
        plan.needed_for_record,
    output:
        temp(RECORDED),
    log:
        RECORDED + ".log",
    localrule: True
    conda:
        "../envs/switchback.yaml"
    params:
        options=plan.options,
    shell:
        "{JOB} record --study={wildcards.study:q} --marker={output:q} {params.options:q} 2>&1 | tee {log:q}"


rule compare:
    """Compare a study fitted from nothing with its record, which is left alone."""
    input:
        plan.needed_for_comparison,
    output:
        temp(COMPARED),
    log:
        COMPARED + ".log",
    localrule: True
    conda:
        "../envs/switchback.yaml"
    params:
        options=plan.options,
    shell:
        "{JOB} compare --study={wildcards.study:q} --mode=reproduce --marker={output:q} {params.options:q} "
        "2>&1 | tee {log:q}"
