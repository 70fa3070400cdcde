rule cells:
    """Gather every fit into the tables of a record, with each cell's difference from its anchor."""
    input:
        plan.lock_file,
        finished_fits,
    output:
        files.TABLES,
    log:
        f"{files.WORK}/cells.log",
    localrule: True
    run:
        plan.tabulate(wildcards.task)


rule verdicts:
    """Judge the lock's claims on the tables, and on the records of any studies that they read."""
    input:
        plan.lock_file,
        files.TABLES,
        plan.records_read,
    output:
        files.VERDICTS,
    log:
        f"{files.WORK}/verdicts.log",
    localrule: True
    run:
        plan.judge(wildcards.task)


rule record:
    """Keep the tables and verdicts under results/, once and for good. The output is a copy of their provenance."""
    input:
        plan.record_files,
    output:
        files.PROVENANCE,
    log:
        f"{files.WORK}/record.log",
    localrule: True
    run:
        plan.record(wildcards.task)


rule compare:
    """Compare fits made from nothing with the record, which is left alone."""
    input:
        plan.lock_file,
        finished_fits,
    output:
        files.COMPARISON,
    log:
        f"{files.WORK}/compare.log",
    localrule: True
    run:
        plan.compare(wildcards.task)
