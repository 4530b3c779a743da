"""Jobs that wait for the test to let them go on."""

import os
import signal
import subprocess
from contextlib import suppress

from support import JOBS, LIBRARY, PYTHON, UNHURRIED, on_gpus

# Each job prints its pid, and goes on when it is sent a line.
EVALUATING = """
    import os, time, torch

    class Paused:
        def __reduce__(self):
            input()
            return int, ()

    def evaluate(batches, pause):
        for _ in range(batches):
            with torch.no_grad():
                kept.append(model(torch.empty(2048, 1024, device="cuda")))  # leaks
            time.sleep(pause)

    model, kept = torch.nn.Linear(1024, 1024, device="cuda").eval(), []
    print(os.getpid(), flush=True)
    torch.save(Paused(), os.devnull)
    evaluate(50, 0.02)
    print(torch.cuda.memory_allocated(), torch.cuda.memory_reserved(), flush=True)
    input()
    evaluate(10000, 0)
"""
HOLDING = """
    import os, sys, driver
    driver.start()
    driver.allocate(int(sys.argv[1]) * driver.MIB)
    print(os.getpid(), flush=True)
    for line in sys.stdin:
        driver.allocate(int(line) * driver.MIB)
"""


class Job:
    def __init__(self, script, traces, *arguments, gpus="1x2GiB", **variables):
        variables = {"GPUMEMTRACE_OUTPUT": f"{traces}/", "LD_PRELOAD": str(LIBRARY), **UNHURRIED, **variables}
        self.process = subprocess.Popen(
            [*on_gpus(gpus), PYTHON, script, *map(str, arguments)],
            env={**os.environ, "PYTHONPATH": str(JOBS), **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = int(self.process.stdout.readline())

    def send(self, line=""):
        print(line, file=self.process.stdin, flush=True)

    def finish(self):
        self.process.communicate(timeout=120)
        return self.process.returncode

    def close(self):
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            self.finish()
