# A laptop with no scheduler, and accounts on two Slurm clusters. The same file works on their login nodes,
# because each entry bears its cluster's own name (ClusterName).
home: campus # job ids are this cluster's

clusters:
  campus:
    scheduler: slurm
    ssh: campus
  national:
    scheduler: slurm
    ssh: national # wants a second factor: run `jobrace login` once a day
    options: [--account=def-lab]
    partitions: {gpu: accel}
    gpus: {a100: nvidia_a100}
    spool: $SCRATCH/.jobrace # its compute nodes cannot write to ~
