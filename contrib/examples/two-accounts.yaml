# One cluster, and two allocations on it. Each job is queued under both, and the first to start runs.
head_start: 0s

clusters:
  campus:
    scheduler: slurm
    variants:
      - [--account=def-lab]
      - [--account=rrg-lab]
