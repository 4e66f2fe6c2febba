"""500 HTTP connections each ask for 256 KiB of control bytes on both streams and never read, while
another client calls `ping`."""

import select
import time
from pathlib import Path

from figures import Figure
from support.machine import Machine
from support.processes import gate, memory_kib
from support.web import is_pong, listen

CONNECTIONS = 500
MOST = 256 * 1024
NOISE = f"head -c {MOST} /dev/zero | tr '\\0' '\\1' | tee /dev/stderr"


def loop_seconds(pid: int) -> float:
    """The processor time of the event loop's thread, which a busy machine does not inflate."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def load(kind: str) -> list[Figure]:
    machine = Machine()
    try:
        web = listen(machine)
        client = web.client(root=machine.root)
        (machine.root / "noise").write_bytes(b"\x01" * MOST)
        job = client.start("sh", "-c", f"{gate('go')}; {NOISE}")
        poll = {"job_id": job["job_id"], "max_output_bytes": MOST}
        token = {"workspace_token": client.token}
        tool, arguments = {
            "Polls": ("poll_process", poll),
            "Waiting polls": ("poll_process", {**poll, "wait_ms": 50000, "wait_for": "exit"}),
            "Reads": ("read_file", {**token, "path": "noise", "maximum_bytes": MOST}),
            "Runs": ("run_process", {**token, "argv": ["sh", "-c", NOISE], "max_output_bytes": MOST}),
        }[kind]
        if kind != "Waiting polls":
            (machine.root / "go").touch()
            client.finish(job, max_output_bytes=1)
        waits, work = [], []

        def ping() -> None:
            spent, began = loop_seconds(web.server.pid), time.monotonic()
            assert is_pong(web.ask())
            waits.append(time.monotonic() - began)
            work.append(loop_seconds(web.server.pid) - spent)

        unanswered = select.poll()
        for number in range(CONNECTIONS):
            client.begin_call(tool, **arguments)
            unanswered.register(client.wires[-1].socket, select.POLLIN)
            if number % 100 == 99:
                ping()
        (machine.root / "go").touch()
        while len(unanswered.poll(0)) < CONNECTIONS:
            ping()
        peak = memory_kib(web.server.pid, "VmHWM") / 1024
    finally:
        machine.close()
    return [
        Figure(f"{kind}: the server's peak memory", peak, "MiB", target=128),
        Figure(f"{kind}: the slowest `ping`", max(waits) * 1000, "ms", target=250),
        Figure(f"{kind}: the most that the loop computed during a `ping`", max(work) * 1000, "ms"),
    ]


def measure() -> list[Figure]:
    return [each for kind in ("Polls", "Waiting polls", "Reads", "Runs") for each in load(kind)]
