"""A dashboard of one's own, on a free loopback port."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

_PATIENCE = 120  # seconds


@dataclass(frozen=True)
class Server:
    address: str
    pid: int
    log: Path

    def _of_each_process(self, name: str) -> list[Any]:
        """One of psutil's figures, for the server and for each process that it has started."""
        server, found = psutil.Process(self.pid), []
        for process in (server, *server.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                found.append(getattr(process, name)())
        return found

    def processor_seconds(self) -> list[float]:
        """The server's own, and then each worker's."""
        return [times.user + times.system for times in self._of_each_process("cpu_times")]

    def resident_bytes(self) -> int:
        """A library that several processes share counts once for each."""
        return sum(memory.rss for memory in self._of_each_process("memory_info"))


@contextlib.contextmanager
def running_server(folder: Path, python: str = sys.executable, **variables: str) -> Iterator[Server]:
    """From the moment that its port opens. Its cache and its log are in `folder`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [python, "-m", "compcate", "dashboard", "--no-browser", "--port", str(port)]
    cache, log = folder / "cache", folder / "server.log"
    with log.open("w") as output:
        environment = os.environ | {"COMPCATE_CACHE": str(cache)} | variables
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _PATIENCE
        while True:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start:\n{log.read_text()}")
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield Server(f"http://127.0.0.1:{port}", process.pid, log)
    finally:
        process.kill()
        process.wait()
