"""In a test's server, work waits for as long as a word of its label stands in the file `held`."""

import os
import sys
from contextlib import suppress
from pathlib import Path

if "streamlit" in sys.orig_argv:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")  # as the dashboard does, before NumPy loads
    from compcate.dashboard.runtime.jobs import Jobs

    waiting_for, request = Jobs._waiting_for, Jobs.request

    def not_held(jobs, visitor):
        words = []
        with suppress(FileNotFoundError):
            words = Path("held").read_text().splitlines()
        return [job for job in waiting_for(jobs, visitor) if not any(word in job.task.label for word in words)]

    def request_and_wake(jobs, *args):
        with jobs._changed:
            jobs._changed.notify_all()
        return request(jobs, *args)

    Jobs._waiting_for, Jobs.request = not_held, request_and_wake
