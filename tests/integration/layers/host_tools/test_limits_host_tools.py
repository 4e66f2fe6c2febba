"""The sizes of host tools' calls, at their limit and just past it."""

import contextlib
import json
import socket

import pytest

from support.host_tools import answered, assert_refused, grant, install, relay, succeeds
from support.machine import FULL, SONBAL
from support.sandbox import git, passes, put, rule, sandboxed

KIB, MIB = 1024, 1024 * 1024


def test_the_arguments_of_a_call(machine, capped):
    grant(machine, "count", "echo $#")
    server = sandboxed(machine)
    assert passes(server, "count $(seq 4096)") == "4096\n"
    assert_refused(server.sh("count $(seq 4097)"), "4096 words")
    # The tool's name and the working folder count too.
    assert passes(server, "count $(seq -f %01023g 255)") == "255\n"
    assert_refused(server.sh("count $(seq -f %01023g 256)"), "256 KiB")


def test_the_connections_of_callers(machine, capped):
    with relay(machine) as (_, path), contextlib.ExitStack() as stack:
        callers = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(257)]
        for caller in callers:
            caller.connect(str(path))
        assert b"256 connections" in callers[256].recv(4096)
        (shim := machine.folder / "tool").symlink_to(SONBAL)
        refused = machine.serve(launcher=[shim], env={"SONBAL_RELAY": str(path)})
        assert refused.wait() == 126 and "256 connections" in refused.log
        callers[255].sendall(b"c\0\0\0\0")
        assert b"cannot read this request" in callers[255].recv(4096)


def test_the_size_of_all_grants(machine, capped):
    grant(machine, "tool", "true")
    path = machine.state / "grants.json"
    store = json.loads(path.read_text())
    large = {**store["grants"][0], "project": "/" + "x" * 2000}
    store["grants"] = [{**large, "name": f"n{number}"} for number in range(440)]
    path.write_text(json.dumps(store))
    succeeds(machine, "tools", "add", "tool")
    room = MIB - path.stat().st_size
    assert 2 * KIB < room < 128 * KIB

    def add(count):
        flags = [f"--{kind}={'x' * 1000}" for kind in ("allow", "deny") * 64][:count]
        return machine.sonbal("tools", "add", "tool", *flags)

    assert add(room // 1024 - 1).returncode == 0 and path.stat().st_size > MIB - 4 * KIB
    full = path.read_text()
    refused = add(room // 1000 + 1)
    assert refused.returncode == 1 and "1 MiB" in refused.stderr and path.read_text() == full


def stand_in_for_gh(machine, script="echo ran"):
    """It lists the aliases in ~/aliases."""
    install(machine, "gh", f'[ "$1" != alias ] || exec cat ~/aliases\n{script}')


def test_the_list_of_ghs_aliases(machine, capped):
    stand_in_for_gh(machine)
    server = sandboxed(machine)
    put(machine.home / "aliases", "\nmine: pr list\n".rjust(256 * KIB))
    assert passes(server, "gh mine") == "ran\n"
    put(machine.home / "aliases", "\nmine: pr list\n".rjust(256 * KIB + 1))
    assert_refused(server.sh("gh mine"), "256 KiB")


def test_aliases_within_aliases(machine, capped):
    stand_in_for_gh(machine)
    put(machine.home / "aliases", "five: four\nfour: three\nthree: two\ntwo: one\none: pr list\n")
    server = sandboxed(machine)
    assert passes(server, "gh four") == "ran\n"
    question, result = answered(machine, server, "deny", "gh", "five")
    assert "cannot expand" in question["reason"]
    assert_refused(result, "denied")


def test_an_answer_of_ghs_git(machine, capped):
    stand_in_for_gh(machine, "git show :large >/dev/null")
    git(machine, "init")
    server = sandboxed(machine)
    for size, status in (16 * MIB, 0), (16 * MIB + 1, 128):
        (machine.root / "large").write_bytes(bytes(size))
        git(machine, "-c", "core.compression=1", "add", "large")
        result = server.run("gh", "pr", "list")
        assert (result["exit_code"], "over 16 MiB" in result.err) == (status, status != 0)


@pytest.mark.soak
@pytest.mark.skipif(not FULL, reason="only ./dev soak has the time")
def test_the_files_of_one_call_of_gh(machine):
    stand_in_for_gh(machine)
    with open(machine.root / "large", "w") as sparse:
        sparse.truncate(4096 * MIB - 1)
    server = sandboxed(machine)
    for text in "x", "xx":
        put(machine.root / "small", text)
        result = server.run("gh", "release", "upload", "v1", "large", "small", timeout_ms=110_000)
        assert (result.out == "ran\n", "4 GiB" in result.err) == (text == "x", text != "x")


def test_the_paths_that_rules_have_opened(machine, capped):
    grant(machine, "tool", "echo ran")
    server = sandboxed(machine)

    def open_more(start, count):
        paths = [f"/nonexistent/{number}" for number in range(start, start + count)]
        machine.configure("sandbox", enabled=True, rules=[rule("fs_write", "allow", *paths)])
        return server.run("tool")

    assert open_more(0, 4096).out == open_more(4096, 4096).out == "ran\n"
    assert_refused(open_more(8192, 1), "8192", "restart")
