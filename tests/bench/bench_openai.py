"""The openai connector, against the loopback tunnel over TLS."""

import contextlib
import json
import os
import statistics
import subprocess
import time
from typing import Any, Iterator

from figures import Figure, pss_mib
from support.machine import Machine
from support.openai import PING, Rig, tool_call
from support.processes import descendants, read_proc, wait_until

ROUNDS = 5
CALLS = 200
LONG_RUNS = 15
IDLE_SECONDS = 35


def bare_posts(rig: Rig) -> list[float]:
    """Seconds for each of curl's posts of a ping's answer, on one connection."""
    tunnel = rig.tunnel
    model = tunnel.seen("response")[-1]
    skipped = {"Host", "Content-Length"}
    headers = "".join(
        f"{name}: {value}\n" for name, value in model.headers.items() if name not in skipped
    )
    url = f"{tunnel.settings['base_url']}{tunnel.path}/response"
    tunnel.inject(
        "response", *[lambda exchange: exchange.reply(200, {"status": "ok"})] * (CALLS + 1)
    )
    command = [
        "curl",
        "--silent",
        "--fail",
        "--noproxy",
        "*",
        "--cacert",
        tunnel.settings["ca_file"],
    ]
    command += [
        "--header",
        "@-",
        "--data-binary",
        model.body,
        "--write-out",
        "%{stderr}%{time_total}\n",
    ]
    done = subprocess.run(
        [*command, *[url] * (CALLS + 1)], input=headers, text=True, capture_output=True, check=True
    )
    return [float(line) for line in done.stderr.split()[1:]]


def answers(rig: Rig, message: dict[str, Any]) -> list[float]:
    """Seconds from writing a poll's reply to having read the answer."""
    times = []
    for _ in range(CALLS):
        command = rig.tunnel.send(message)
        assert "result" in rig.tunnel.answer(command)["resp_json"]
        post = next(call for call in reversed(rig.tunnel.calls) if call.route == "response")
        assert json.loads(post.body)["request_id"] == command["request_id"]
        times.append(post.at - rig.tunnel.handed_over_at)
    return times


def latency(rig: Rig, name: str, message: dict[str, Any]) -> Figure:
    ours, bare = [], []
    for _ in range(ROUNDS):
        ours += answers(rig, message)
        bare += bare_posts(rig)
    return Figure(name, statistics.median(ours) * 1000, "ms", statistics.median(bare) * 1000, 2)


def sleeps(pid: int) -> int:
    """How many times the process's threads have gone to sleep."""
    texts = (read_proc(pid, f"task/{task}/status") for task in os.listdir(f"/proc/{pid}/task"))
    lines = (line.split() for text in texts for line in text.splitlines())
    return sum(int(words[1]) for words in lines if words[0] == b"voluntary_ctxt_switches:")


def idle(rig: Rig) -> Iterator[Figure]:
    pid = rig.server.pid
    time.sleep(1)
    yield Figure("Idle, connected: PSS", pss_mib([pid, *descendants(pid)]), "MiB", target=12)
    before = sleeps(pid)
    time.sleep(IDLE_SECONDS)
    yield Figure(f"Wake-ups in {IDLE_SECONDS} s of a held poll", sleeps(pid) - before, "", target=0)


def measure() -> Iterator[Figure]:
    with contextlib.closing(Machine()) as machine, Rig(machine, check=None) as rig:
        rig.serve(poll_timeout_ms=120000)
        rig.ping()
        yield from idle(rig)
        yield latency(rig, "Poll's reply to answer: `ping` request", PING)
        yield latency(rig, "Poll's reply to answer: `ping` tool", tool_call("ping"))
        rig.client.rotate(machine.root)
        for _ in range(LONG_RUNS):
            rig.client.begin_call(
                "run_process",
                workspace_token=rig.client.token,
                argv=["sleep", "100"],
                timeout_ms=110000,
            )
        wait_until(
            lambda: rig.client.call("ping")["slots"]["used"] == LONG_RUNS, "the runs to start"
        )
        yield latency(rig, f"The same with {LONG_RUNS} runs in flight", tool_call("ping"))
        started = time.monotonic()
        rig.server.process.terminate()
        rig.server.wait()
        yield Figure("SIGTERM to exit, with those runs", time.monotonic() - started, "s", target=2)
