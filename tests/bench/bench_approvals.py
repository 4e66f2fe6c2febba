"""A connection waits for the user: the time from the yes until the host has its request."""

import socket
import statistics
import subprocess
import time
from contextlib import closing
from typing import Iterator

from figures import Figure
from support.host_tools import await_question
from support.machine import SONBAL, Machine, Server
from support.origins import REMOTE

ROUNDS = 15
WAYS: dict[str, list[str]] = {"`sonbal approve`": [], "`sonbal approve --always`": ["--always"]}


def delay_ms(machine: Machine, server: Server, flags: list[str]) -> float:
    """Counts from before the command that answers has started."""
    with socket.create_server((REMOTE, 0)) as listener:
        call = server.begin_run("curl", "-sS", "http://%s:%d/" % listener.getsockname())
        command = [SONBAL, "approve", await_question(machine)["id"], *flags]
        options = machine.options(stdout=subprocess.DEVNULL)
        start = time.perf_counter()
        with subprocess.Popen(command, **options), listener.accept()[0] as client:
            assert client.recv(65536).startswith(b"GET")
            delay = time.perf_counter() - start
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
        assert server.result(call).out == "ok"
        return delay * 1000


def measure() -> Iterator[Figure]:
    with closing(Machine()) as machine:
        machine.configure("sandbox", enabled=True, unlistedHosts="ask")
        server = machine.ready()
        for way, flags in WAYS.items():
            delays = [delay_ms(machine, server, flags) for _ in range(ROUNDS)]
            yield Figure(f"From {way} to the request", statistics.median(delays), "ms", target=100)
            yield Figure("The slowest of those", max(delays), "ms", target=100)
