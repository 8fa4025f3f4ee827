"""A command of spms in a process of its own, for a caller whose process cannot run it."""

import subprocess
import sys
from contextlib import suppress


def run_in_child(arguments: list[str]) -> None:
    """Print what it prints, until it ends or the caller is interrupted."""
    command = [sys.executable, "-P", "-m", "spms", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        with suppress(KeyboardInterrupt):
            for line in child.stdout or ():
                print(line, end="", flush=True)
        child.terminate()
