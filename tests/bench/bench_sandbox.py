"""A sandboxed /bin/true, in turns with a bare bwrap that makes the same mounts."""

import json
import os
import shutil
import statistics
import time
from contextlib import closing
from pathlib import Path
from typing import Iterator

from figures import Figure
from support.machine import Machine, Server
from support.sandbox import git, project_file, put, rule

TURNS = 300
REPLACEMENTS = 30
FILES = 100_000
BWRAP = shutil.which("bwrap") or "bwrap"
RECORDER = """#!/bin/sh
previous=
for word; do
    case $previous in *bind-fd) readlink /proc/$$/fd/"$word" ;; *) echo "$word" ;; esac
    previous=$word
done > {record}
cat /proc/self/mountinfo > {record}.mounts
exec {bwrap} "$@"
"""


def grafts(table: Path) -> list[str]:
    """bubblewrap's options for the mounts that Sonbal made before it started bubblewrap."""
    usual = {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()}
    words = []
    for line in table.read_text().splitlines():
        origin, point, flags = line.split()[3:6]
        if point not in usual:
            source = f"/dev/pts{origin}" if origin.startswith("/empty-") else point
            words += ["--ro-bind" if flags.startswith("ro") else "--bind", source, point]
    assert any(word.endswith("/.env") for word in words)
    return words


def bare_command(machine: Machine) -> list[str]:
    """All of a sandbox's mounts, without its filter and with /bin/true for its keeper."""
    record = machine.folder / "record"
    recorder = put(machine.folder / "recorder", RECORDER.format(record=record, bwrap=BWRAP))
    recorder.chmod(0o755)
    machine.configure("sandbox", enabled=True, bubblewrap=str(recorder))
    with closing(machine.ready()) as server:
        assert server.run("/bin/true")["exit_code"] == 0
    words = [word.replace("bind-fd", "bind") for word in record.read_text().splitlines()]
    sealing = words.index("--remount-ro")
    words[sealing:sealing] = grafts(record.with_suffix(".mounts"))
    filter_at = words.index("--seccomp")
    for index, word in enumerate(words):
        if word.startswith("/dev/pts/"):  # The server's own tmpfs.
            stand_in = machine.folder / "scratch" / Path(word).relative_to("/dev/pts")
            if word.endswith(("empty-file", "sonbal")):
                put(stand_in, "")
            else:
                stand_in.mkdir(parents=True, exist_ok=True)
            words[index] = str(stand_in)
        elif word.startswith(f"{machine.state}/servers/"):  # The shims, which went with the server.
            (machine.folder / "shims").mkdir(exist_ok=True)
            words[index] = str(machine.folder / "shims")
    return [BWRAP, *words[:filter_at], *words[filter_at + 2 : -1], "/bin/true"]


def compare(name: str, server: Server, bare: list[str]) -> Figure:
    arguments = {"workspace_token": server.token, "argv": ["/bin/true"]}
    params = {"name": "run_process", "arguments": arguments}
    request = json.dumps({"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params})
    replies = server.process.stdout
    assert replies
    ours, theirs = [], []
    no_variables: dict[str, str] = {}
    for _ in range(TURNS):
        began = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(BWRAP, bare, no_variables), 0)
        middle = time.perf_counter()
        server.write(request.encode() + b"\n")
        reply = replies.readline()
        ours.append(time.perf_counter() - middle)
        theirs.append(middle - began)
        assert status == 0 and b'"exit_code":0' in reply and b'"sandboxed":true' in reply, reply
    return Figure(name, statistics.median(ours) * 1e3, "ms", statistics.median(theirs) * 1e3, 1.3)


def time_the_watch(machine: Machine, server: Server) -> Figure:
    times = []
    for _ in range(REPLACEMENTS):
        job = server.start("sleep", "600")
        time.sleep(0.02)
        began = time.perf_counter()
        put(machine.root / "draft").rename(machine.root / ".env")
        assert server.finish(job)["status"] == "cancelled"
        times.append(time.perf_counter() - began)
    return Figure("Ending a job whose denied file is replaced", statistics.median(times) * 1e3, "ms")


def measure() -> Iterator[Figure]:
    with closing(Machine()) as machine:
        git(machine, "init")
        put(machine.root / ".env")
        project_file(machine.root, rules=[rule("fs_read", "deny", ".env")])
        bare = bare_command(machine)
        machine.configure("sandbox", enabled=True)
        server = machine.ready()
        yield compare("Sandboxed `/bin/true`", server, bare)
        for number in range(FILES):
            put(machine.root / f"source/{number % 1000}/{number}", "")
        yield compare(f"The same, in a workspace of {FILES:,} files", server, bare)
        yield time_the_watch(machine, server)
