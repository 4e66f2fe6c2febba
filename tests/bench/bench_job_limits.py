"""What the keeper's watch costs a job, and how far a runaway gets past its limit."""

from contextlib import closing
from typing import Iterator

from figures import Figure
from support.machine import Machine, Server
from support.processes import children, read_proc

SECONDS = 5
MIB = 1 << 20
# Each runaway stops by itself, at four times its limit.
HOG = "import time; held = [b'x' * (1 << 20) for _ in range(1024)]; time.sleep(20)"
BOMB = "b() { if [ $1 -lt 9 ]; then b $(($1 + 1)) & b $(($1 + 1)) & fi; exec sleep 20; }; b 0"
JOBS = {
    "sleeping": f"sleep {SECONDS}",
    "busy": f"timeout {SECONDS} sh -c 'while :; do :; done'",
    "100-process": f"for n in $(seq 100); do sleep {SECONDS} & done; wait",
}


def keeper_totals(server: Server) -> tuple[float, int]:
    """The keeper's CPU time in milliseconds, and how often it has been scheduled."""
    [keeper] = children(server.pid)
    nanoseconds, _, slices = map(int, read_proc(keeper, "schedstat").split())
    return nanoseconds / 1e6, slices


def measure() -> Iterator[Figure]:
    with closing(Machine()) as machine:
        server = machine.ready()
        server.run("true")
        for name, script in JOBS.items():
            before = keeper_totals(server)
            server.sh(script)
            cpu_ms, wakes = (now - then for now, then in zip(keeper_totals(server), before))
            yield Figure(f"Keeper's CPU time for a {name} job of {SECONDS} s", cpu_ms, "ms")
            yield Figure(f"Keeper's wake-ups for a {name} job of {SECONDS} s", wakes, "")
        machine.cap_mib = 2048
        machine.configure("sonbal", job_limits={"memory": 256 * MIB, "processes": 256})
        server = machine.ready()
        hog = server.run("python3", "-c", HOG)
        bomb = server.sh(BOMB)
        assert (hog["limit_exceeded"], bomb["limit_exceeded"]) == ("memory", "processes")
        yield Figure("A hog's peak under a limit of 256 MiB", hog["peak_memory_bytes"] / MIB, "MiB")
        yield Figure("A fork bomb's size under a limit of 256", bomb["descendants_killed"] + 1, "")
