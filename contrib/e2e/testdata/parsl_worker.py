"""Starts one Parsl worker through Slurm, and prints the host that it runs on."""

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import SlurmProvider


def where() -> str:
    import socket

    return socket.gethostname()


executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=SlurmProvider(max_blocks=1))
with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
    print(parsl.python_app(where)().result())
