# A Slurm login node, an HTCondor pool, and the lab's own GPU machine.
clusters:
  campus:
    scheduler: slurm
  pool:
    scheduler: htcondor
    ssh: pool
    options: ['+JobFlavour = "workday"']
  gpubox:
    scheduler: host
    ssh: gpubox
    slots: 2
