# Jobs run in the Python that started Snakemake, where Switchback is installed; constraints.txt pins it.
channels:
  - conda-forge
dependencies:
  - python >=3.11
