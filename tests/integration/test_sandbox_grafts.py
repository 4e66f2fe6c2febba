"""Mounts inside a folder are made before bubblewrap starts, and must be as good as its own."""

import ctypes
import errno
import random
import re
import shutil
import struct
import subprocess

import pytest
from support.processes import gate, wait_for_file, wait_until
from support.sandbox import CANARY, fails, git, passes, put, rule, sandboxed

MOVE_MOUNT = 429  # On every architecture.
FOLDERS = ["a", "a/b", "a/b/c", "a/d", "e", "e/f"]
FILES = [f"{folder}/file" for folder in FOLDERS]


def forbid_grafts():
    """A seccomp filter makes this kernel look like one without the newer calls for mounts."""
    load, equal, answer, fail, allow = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
    steps = [(load, 0, 0, 0), (equal, 0, 1, MOVE_MOUNT), (answer, 0, 0, fail | errno.ENOSYS), (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, no_new_privileges, set_seccomp = ctypes.CDLL(None).prctl, 38, 22
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0 and prctl(set_seccomp, 2, program, 0, 0) == 0


def wrapper(machine, script, folder=None):
    path = put((folder or machine.folder) / "wrapper", f'#!/bin/sh\n{script}\nexec bwrap "$@"\n')
    path.chmod(0o755)
    return str(path)


def rights(server, tops):
    script = f"""for top in {" ".join(map(str, tops))}; do for name in {" ".join(FOLDERS + FILES)}; do
        path=$top/$name
        [ -e $path ] && echo "exists $path"
        [ -f $path ] && [ -s $path ] && echo "reads $path"
        [ -w $path ] && echo "writes $path"
    done; done
    cut -d' ' -f5 /proc/self/mountinfo | sort -u"""
    return passes(server, "set +e; " + script).splitlines()


@pytest.mark.parametrize("seed", range(4))
def test_any_rules_give_the_same_rights_and_mount_points_with_and_without_grafts(each_user, seed):
    machine, chance = each_user, random.Random(seed)
    tops = [machine.root, machine.folder / "other"]
    for top in tops:
        for name in FILES:
            put(top / name)
    paths = [top / name for top in tops for name in FOLDERS + FILES]
    kinds = [("fs_read", "allow"), ("fs_write", "allow"), ("fs_write", "deny"), ("fs_read", "deny")]
    rules = [rule(*kind, *chance.sample(paths, 3)) for kind in kinds]
    grafted = rights(sandboxed(machine, rule(*kinds[seed % 2], tops[1]), *rules), tops)
    assert rights(machine.ready(preexec_fn=forbid_grafts), tops) == grafted
    assert any(line.startswith("exists") for line in grafted)


def test_bubblewrap_is_asked_for_no_more_mounts_when_more_paths_are_protected(each_user):
    machine = each_user
    counts = put(machine.folder / "counts", "")
    counts.chmod(0o666)
    rules = rule("fs_read", "deny", "*/secret", "*/secrets"), rule("fs_write", "deny", "*/frozen")
    server = sandboxed(machine, *rules, bubblewrap=wrapper(machine, f"echo $# >> {counts}"))
    passes(server, "true")
    for number in range(20):
        for name in "secret", "secrets/key", "frozen", "open":
            put(machine.root / str(number) / name)
    machine.give_to_user()
    fails(server, "grep -r canary */secret*", "echo >> 7/frozen", "rm 7/secret", "mv 7 seven")
    passes(server, "echo >> 7/open")
    few, *many = counts.read_text().split()[-3:]
    assert many == [few, few]


def test_a_secret_that_is_replaced_while_the_sandbox_is_built_starts_nothing(machine):
    secret, hold, held, go = machine.root / ".env", *(machine.folder / name for name in ("hold", "held", "go"))
    put(secret)
    waiting = wrapper(machine, f"[ ! -e {hold} ] || {{ : > {held}; {gate(go)}; }}")
    server = sandboxed(machine, rule("fs_read", "deny", ".env"), bubblewrap=waiting)
    passes(server, "true")
    put(hold)
    for tool in "run_process", "start_process":
        call = server.begin_call(tool, workspace_token=server.token, argv=["/no/such/program"])
        wait_for_file(held)
        put(machine.root / "draft").rename(secret)
        put(go)
        result = server.result(call)
        assert result["status"] == "cancelled" and "Start it again" in result.text, result
        held.unlink(), go.unlink()


def test_bubblewrap_may_lie_in_a_hidden_folder(machine):
    tools = machine.folder / "shown/tools"
    put(tools / "key")
    rules = rule("fs_read", "allow", tools.parent), rule("fs_read", "deny", tools)
    server = sandboxed(machine, *rules, bubblewrap=wrapper(machine, "", tools))
    assert CANARY not in passes(server, f"ls -d {tools}; cat {tools}/* || true")


def test_what_bubblewrap_loads_may_be_hidden(machine):
    program = shutil.which("bwrap")
    library = re.search(r"/\S*/libcap\.so\S*", subprocess.check_output(["ldd", program], text=True))[0]
    server = sandboxed(machine, rule("fs_read", "deny", program, library), bubblewrap=wrapper(machine, ""))
    assert passes(server, f"cat {program} {library}") == ""


def test_a_frozen_file_that_was_opened_before_its_folder_is_watched(machine):
    frozen = put(machine.folder / "opened/frozen")
    server = sandboxed(machine, rule("fs_write", "allow", frozen, frozen.parent), rule("fs_write", "deny", frozen))
    job = server.start("sh", "-c", f"{gate('go')}; echo changed > {frozen}")
    put(machine.folder / "draft").rename(frozen)
    wait_until(lambda: server.slots_used() == 0, "the job to be ended")
    ending = server.finish(job)
    assert ending["status"] == "cancelled" and str(frozen) in ending.text


def test_each_caller_is_told_why_nothing_started_and_then_works(machine):
    git(machine, "init")
    server = sandboxed(machine)
    forbidden, file = machine.root / ".git/commondir", put(machine.root / "file")
    put(forbidden, ".")
    result = server.read("file")
    assert "commondir" in result.text and "try again" in result.text and CANARY not in result.text
    assert CANARY in server.read("file").text
    for command, status in (["exec", "rm", file], 143), (["init", "--yes"], 1):
        put(forbidden, ".")
        done = machine.sonbal(*command)
        assert done.returncode == status and "commondir" in done.stderr and file.exists(), done
        assert machine.sonbal(*command).returncode == 0
        put(file)
    machine.configure("sandbox", enabled=True, mcpSandboxing=True)
    put(forbidden, ".")
    front = machine.serve("wrap", "sh", "-c", "echo ran >> runs")
    assert front.wait() == 0 and "commondir" in front.log
    assert (machine.root / "runs").read_text() == "ran\n"
