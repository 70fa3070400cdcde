rule record:
    """Judge a study whose fits are all in, and write its record."""
    input:
        plan.needed_for_record,
    output:
        temp(RECORDED),
    log:
        f"{RECORDED}.log",
    localrule: True
    conda:
        "../envs/switchback.yaml"
    params:
        options=plan.options,
    shell:
        plan.job("record {params.options:q}")


rule compare:
    """Compare a study fitted from nothing with its record, which is left alone."""
    input:
        plan.needed_for_comparison,
    output:
        temp(COMPARED),
    log:
        f"{COMPARED}.log",
    localrule: True
    conda:
        "../envs/switchback.yaml"
    params:
        options=plan.options,
    shell:
        plan.job("compare --mode=reproduce {params.options:q}")
