"""Submits a plain task, an array, and a task that checkpoints and requeues itself, and prints what came back."""

import os
import signal
import socket
import time

import submitit


def add(a: int, b: int) -> tuple[int, str, str]:
    return a + b, socket.gethostname(), submitit.JobEnvironment().job_id


class Resumes(submitit.helpers.Checkpointable):
    runs = 0

    def __call__(self) -> int:
        self.runs += 1
        if self.runs == 1:
            # This is how Slurm tells submitit of a preemption.
            os.kill(os.getpid(), signal.SIGUSR2)
            time.sleep(600)
        return self.runs


executor = submitit.AutoExecutor(folder="logs/%j")
executor.update_parameters(timeout_min=30, slurm_partition="main")
plain, resumes = executor.submit(add, 2, 3), executor.submit(Resumes())
mapped = executor.map_array(add, [1, 2], [10, 20])
total, host, job_id = plain.result()
logged = "completed successfully" in (plain.stdout() or "")
print(f"{total=} {host=} same_id={job_id == plain.job_id} {logged=} runs={resumes.result()}")
print([(task.result()[0], task.result()[2] == task.job_id) for task in mapped])
