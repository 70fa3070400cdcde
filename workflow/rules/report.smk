rule audit:
    """Derive every score and verdict a second way."""
    input:
        files.PROVENANCE,
    output:
        files.AUDIT,
    log:
        f"{files.WORK}/audit.log",
    localrule: True
    run:
        plan.audit(wildcards.task)


rule draw:
    """Draw a record's figures. The output is a copy, for Snakemake's own report."""
    input:
        files.PROVENANCE,
        plan.figure_requests,
    output:
        report(directory(files.FIGURES), patterns=["{name}.svg"], category="{task}", labels={"figure": "{name}"}),
    log:
        f"{files.WORK}/draw.log",
    localrule: True
    run:
        plan.draw(wildcards.task)


rule pages:
    """Write a record's README, and its pages and exports under reports/."""
    input:
        files.AUDIT,
        files.FIGURES,
    output:
        files.PAGE,
    log:
        f"{files.WORK}/pages.log",
    localrule: True
    run:
        plan.write_pages(wildcards.task)


rule figures:
    """Redraw every recorded study's figures. It needs no corpus, features or fits."""
    log:
        ".switchback/figures.log",
    localrule: True
    run:
        plan.redraw_all()
