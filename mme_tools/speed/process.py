"""A contender's process: pinned to its cores, in a scratch directory, with no thread setting of the caller's."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def peak_memory(pid: int) -> float:
    """The most that a process has held in RAM, in MB."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


class Process:
    def __init__(self, arguments: list[str], cores: int, **variables: str) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.errors = tempfile.TemporaryFile("w+")
        env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
        env |= {"PYTHONPATH": str(Path(__file__).parents[2]), "JAX_PLATFORMS": "cpu", **variables}
        self.popen = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            cwd=self.scratch.name,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
        )

    def go(self) -> None:
        print(file=self.popen.stdin, flush=True)

    def read(self, keyword: str) -> str:
        """Waits for the next line that starts with the keyword, and returns the rest of it."""
        for line in self.popen.stdout or []:
            if line.startswith(keyword):
                return line.removeprefix(keyword)
        self.errors.seek(0)
        sys.exit(f"A contender stopped: {self.popen.args!r}\n{self.errors.read()}")

    def close(self) -> None:
        self.popen.kill()
        self.popen.communicate()
        self.errors.close()
        self.scratch.cleanup()
