"""Python commands in processes that fork from one with PyTorch loaded, which saves each up to ten seconds.

A test of imports or of environment variables needs a new interpreter instead: helpers.python.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(["torch._dynamo", "torch.utils.tensorboard"])  # optimisers import the first


def interpret(arguments, cwd, with_project, stdout, stderr):
    os.dup2(os.open(stdout, os.O_WRONLY), 1)
    os.dup2(os.open(stderr, os.O_WRONLY), 2)
    os.chdir(cwd)
    if not with_project:
        sys.path[:] = [entry for entry in sys.path if Path(entry) not in Path(__file__).parents]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
    match arguments:
        case "-c", program, *flags:
            sys.argv = ["-c", *flags]
            sys.path.insert(0, os.getcwd())
            exec(program, {"__name__": "__main__"})
        case "-m", module, *flags:
            sys.argv = [module, *flags]
            sys.path.insert(0, os.getcwd())
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case path, *flags:
            sys.argv = [path, *flags]
            sys.path.insert(0, str(Path(path).resolve().parent))
            runpy.run_path(os.path.abspath(path), run_name="__main__")


def forked_python(*arguments, cwd=".", with_project=True):
    with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
        words = list(map(str, arguments))
        process = SERVER.Process(target=interpret, args=(words, cwd, with_project, stdout.name, stderr.name))
        process.start()
        process.join(timeout=300)
        process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, stdout.read(), stderr.read())
