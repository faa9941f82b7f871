"""Starts one Dask worker through Slurm, and prints the host that it runs on."""

import socket

from dask_jobqueue import SLURMCluster

with SLURMCluster(cores=1, memory="1GB", n_workers=1, scheduler_options={"dashboard_address": None}) as cluster:
    with cluster.get_client() as client:
        print(client.submit(socket.gethostname).result())
