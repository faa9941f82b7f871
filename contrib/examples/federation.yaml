# An example federation file. Copy it to ~/.config/jobrace/federation.yaml and keep what you need:
# only "clusters" and each cluster's "scheduler" are required.

# The cluster whose job id you get when you submit from a machine that is none of these, such as a
# laptop. Default: the first. On a cluster, that cluster is home.
home: campus

# Other clusters are entered only if home has not started the job by then. 0s enters them at once.
head_start: 5s

# How long a copy that has started on another cluster waits to hear whether it won.
gate_timeout: 60s

# While the job runs elsewhere, home's copy stays in the queue without running, so that its id, its
# dependents and scancel keep working. false cancels it instead.
placeholder: true

# Copied to the other clusters, and brought home from the winner, besides the project and what the job names.
send: [~/data/small]
fetch: [/scratch/ada/out]

# A cluster that would need more than this copied stays out. "jobrace sync" copies any amount.
max_send: 1GiB
max_files: 50000

# How often the small files that a running job lets grow, such as logs and metrics, come home. "off" ends that.
pull_every: 3m

clusters:
  # With no "ssh", a cluster is this machine.
  campus:
    scheduler: slurm

  national:
    scheduler: slurm
    ssh: national # a Host of ~/.ssh/config, or user@host:port

    # Added to every job here, overriding the script's. Quote an option that holds a comma.
    options: [--account=def-lab, "--licenses=matlab,ansys"]
    # Removed from every job here.
    drop: [mem]
    # One copy of the job is queued for each variant, with these on top of "options".
    variants:
      - [--account=rrg-lab]
      - [--partition=accel, --qos=low]

    # Home's names on the left, this cluster's on the right.
    partitions: {gpu: accel, "*": batch} # "*" matches the rest
    gpus: {a100: nvidia_a100}
    modules: {python/3.11: Python/3.11.5}
    # The right side is expanded on this cluster. ~ maps to ~ unless it is listed.
    paths:
      /scratch/ada: $SCRATCH

    # Set for the job here.
    env: {WANDB_MODE: offline}
    # Shell lines run before the script.
    setup:
      - module load StdEnv
    # The cluster stays out of a race unless this succeeds there.
    check: test -d /datasets/imagenet
    # Run on the login node, in the job's folder, before the cluster is entered; and again when an input has changed.
    prepare: if [ -e uv.lock ]; then uv sync --frozen; fi
    prepare_inputs: [pyproject.toml, uv.lock]
    # Run at home, in the job's folder, when its results have come from here.
    after_fetch: if [ -d wandb ]; then wandb sync --sync-all; fi
    # How an HTCondor container job is run here. The image and the job's command are added to it.
    container: apptainer exec --nv
    # Paths, commands and modules that the job names but that need not be looked for here.
    assume: [/local/cache, matlab]
    # The secret variables that this cluster may have.
    allow: [HF_TOKEN]

    # jobrace's own folder; compute nodes must be able to write it. Default: ~/.jobrace.
    spool: $SCRATCH/.jobrace
    # Where environments carried from home go, or off if they may not come. Default: software/ in the spool.
    software: $SCRATCH/jobrace-software
    # At most this many of your raced jobs wait in this queue at a time.
    max_queued: 20
    # How often the scheduler is asked about them.
    poll: 60s

  # An HTCondor pool, whose options are submit lines.
  grid:
    scheduler: htcondor
    ssh: grid
    options: ['+JobFlavour = "workday"']
    drop: [requirements]

  # A plain machine with no scheduler, which runs up to two jobs at a time.
  gpubox:
    scheduler: host
    ssh: ada@gpubox.example.org:2222
    slots: 2
    disabled: true # stays out of every race
