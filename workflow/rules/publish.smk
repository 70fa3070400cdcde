rule publish:
    """Write a recorded study's audit, figures and pages, and copy the figures for `snakemake --report`."""
    input:
        plan.needed_to_publish,
    output:
        report(
            directory(PUBLISHED),
            patterns=["{name}.svg"],
            category="{study}",
            labels={"figure": "{name}"},
        ),
    log:
        f"{PUBLISHED}.log",
    localrule: True
    conda:
        "../envs/switchback.yaml"
    threads: 8
    shell:
        plan.job("publish --threads={threads}")


rule figures:
    """Redraw every recorded study's figures. It needs no corpus, features or fits."""
    log:
        ".switchback/figures.log",
    localrule: True
    conda:
        "../envs/switchback.yaml"
    threads: 8
    shell:
        plan.python("switchback figures")
