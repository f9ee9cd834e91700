"""One contender at one thread count, in a process of its own.

The process is stopped except while it answers a command, so its idle threads never spin beside
another contender. It takes the arguments VARIANT SHAPES THREADS and prints its version. Then it
answers each line with numbers, or with "error: ..." before it exits:

    load INDEX      set up that row of the table of shapes
    save FOLDER     write the results, as raw floats in rnnkit's layouts
    time SECONDS    warm up for that long, run as long again, and give the seconds a run

C++ workers make their own inputs, and also answer:

    export FOLDER   write the inputs
    check FOLDER    fail unless the results there agree with its own; give the relative error of y
                    and, in training, that of the worst gradient
    check-roughly FOLDER    the same, for results from a narrow format
    flops -         the operations in a run's products
    peak -          the operations a second of the FMA peak

Python workers are told `import FOLDER`, where the inputs are, before they load.
"""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

# Settings with these prefixes could hold a contender to fewer threads or older instructions.
TUNING_PREFIXES = ("OMP_", "GOMP_", "KMP_", "MKL_", "OPENBLAS_", "DNNL_", "ONEDNN_", "ATEN_")
# PyTorch allocates on every call. This keeps freed memory, which spares it the page faults.
KEEP_FREED_MEMORY = f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**40}"


class WorkerError(Exception):
    pass


class Worker:
    def __init__(self, name: str, command: list[str], table: Path, threads: int) -> None:
        self.name = name
        self.threads = threads
        environment = {k: v for k, v in os.environ.items() if not k.startswith(TUNING_PREFIXES)}
        environment |= {"OMP_NUM_THREADS": str(threads), "GLIBC_TUNABLES": KEEP_FREED_MEMORY}
        self._process = subprocess.Popen(
            [*command, str(table), str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment,
        )
        self.version = self._reply()

    def ask(self, command: str, argument: object = "-") -> list[float]:
        self._process.send_signal(signal.SIGCONT)
        print(command, argument, file=self._process.stdin, flush=True)
        return [float(number) for number in self._reply().split()]

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _reply(self) -> str:
        assert self._process.stdout
        line = self._process.stdout.readline().strip()
        if not line or line.startswith("error: "):
            self.close()
            raise WorkerError(line.removeprefix("error: ") or f"{self.name} ended unexpectedly")
        self._process.send_signal(signal.SIGSTOP)
        with suppress(ChildProcessError):  # If it has died, the next command reports that.
            os.waitpid(self._process.pid, os.WUNTRACED)
        return line
