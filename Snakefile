include: "workflow/Snakefile"


# An included file cannot set this itself.
workflow.default_target = "all"
