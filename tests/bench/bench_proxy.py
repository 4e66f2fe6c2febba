"""curl downloads 1 GB from loopback: in the sandbox by each way out, and outside it directly."""

import socket
import statistics
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Iterator

from figures import Figure
from support.machine import SONBAL, Machine, Server
from support.origins import REMOTE, allow
from support.processes import memory_kib

BLOCK = 10_000_000
SIZE = 100 * BLOCK
ROUNDS = 7
CURL = ["curl", "-fsS", "-o", "/dev/null", "-w", "%{size_download} %{speed_download}"]
# curl's flags, and the least share of the direct speed.
WAYS: dict[str, tuple[list[str], float]] = {
    "plain HTTP": ([], 0.5),
    "CONNECT": (["--proxytunnel"], 0.5),
    "a program that ignores the proxy": (["--noproxy", "*"], 0.7),
}
NAME = "download.test"


def serve(listener: socket.socket, block: Path) -> None:
    """Uses sendfile, so that the server is not what limits the direct download."""
    for _ in range(ROUNDS * (len(WAYS) + 1)):
        with listener.accept()[0] as client, block.open("rb") as file:
            client.recv(65536)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % SIZE)
            for _ in range(SIZE // BLOCK):
                file.seek(0)
                client.sendfile(file)


def speed(report: str) -> float:
    size, rate = report.split()
    assert int(size) == SIZE
    return float(rate) / 1e6


def download(server: Server, arguments: list[str], pings: list[float]) -> float:
    run = server.begin_run(*CURL, *arguments, timeout_ms=110000)
    while not server.answered(run):
        start = time.perf_counter()
        number = server.begin_call("ping")
        while not server.answered(number):
            server.pump()
        pings.append((time.perf_counter() - start) * 1000)
        time.sleep(0.02)
    return speed(server.result(run).out)


def launcher_that_knows_the_name(machine: Machine) -> list[str]:
    """Gives the server an /etc/hosts of its own, which needs root."""
    hosts = machine.folder / "hosts"
    hosts.write_text(f"127.0.0.1 localhost\n{REMOTE} {NAME}\n")
    script = 'mount --bind "$0" /etc/hosts && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, str(hosts), str(SONBAL)]


def measure() -> Iterator[Figure]:
    with closing(Machine()) as machine, socket.create_server((REMOTE, 0)) as listener:
        block = machine.folder / "block"
        block.write_bytes(bytes(BLOCK))
        threading.Thread(target=serve, args=[listener, block], daemon=True).start()
        port = listener.getsockname()[1]
        machine.configure("sandbox", enabled=True, rules=[allow(f"{NAME}:{port}")])
        server = machine.ready(launcher=launcher_that_knows_the_name(machine))
        server.run("true")
        before = memory_kib(server.pid, "VmHWM")

        direct: list[float] = []
        pings: list[float] = []
        proxied: dict[str, list[float]] = {way: [] for way in WAYS}
        for _ in range(ROUNDS):
            report = subprocess.check_output([*CURL, f"http://{REMOTE}:{port}/"], text=True, **machine.options())
            direct.append(speed(report))
            for way, (flags, _) in WAYS.items():
                proxied[way].append(download(server, [*flags, f"http://{NAME}:{port}/"], pings))

        floor = statistics.median(direct)
        for way, rates in proxied.items():
            yield Figure(f"1 GB by {way}", statistics.median(rates), "MB/s", floor, WAYS[way][1], True)
        growth = (memory_kib(server.pid, "VmHWM") - before) / 1024
        yield Figure("Growth of the server's peak memory", growth, "MiB", target=2)
        yield Figure("Slowest `ping` meanwhile", max(pings), "ms", target=100)
