"""The launcher works outside every sandbox and serves a whole root, so no command may steer it or slip past it."""

import subprocess
import tempfile
from contextlib import closing

import pytest
from support.machine import SONBAL, Machine
from support.processes import gate, wait_for_file
from support.sandbox import CANARY, fails, passes, put, rule, sandboxed

FLOOD = "for n in $(seq 1100); do : > made-$n.pvt; done"


@pytest.fixture
def outside_tmp(monkeypatch):
    """Under /tmp, the workspace's mount point is new for each server, which makes it plan twice."""
    monkeypatch.setattr(tempfile, "tempdir", "/var/tmp")
    with closing(Machine()) as machine:
        yield machine


@pytest.fixture
def in_own_mounts():
    """The start of a command that runs in a mount namespace of the test's, with shared mounts as under systemd."""
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", "mount --make-rshared / && echo && exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]


def test_a_link_cannot_have_a_file_outside_the_sandbox_removed(machine):
    theirs = put(machine.folder / "other/commondir")
    (machine.root / ".git/objects").mkdir(parents=True)
    server = sandboxed(machine)
    result = server.sh(f"mv .git old; ln -s {theirs.parent} .git; sleep 0.3")
    assert theirs.exists() and result["status"] == "exited" and (machine.root / ".git").is_symlink()


def test_a_later_mount_under_a_read_only_folder_is_read_only(machine, in_own_mounts):
    disk = machine.folder / "opened/disk"
    disk.mkdir(parents=True)
    machine.configure("sandbox", enabled=True, rules=[rule("fs_read", "allow", disk.parent)])
    server = machine.ready(launcher=[*in_own_mounts, SONBAL])
    passes(server, "true")
    subprocess.run([*in_own_mounts, "sh", "-c", f"mount -t tmpfs disk {disk} && echo there > {disk}/file"], check=True)
    assert passes(server, f"cat {disk}/file") == "there\n"
    fails(server, f"touch {disk}/new")


def test_a_secret_that_the_user_renames_during_a_job_stays_covered_after_a_flood(machine):
    secret = put(machine.root / "real.pvt")
    server = sandboxed(machine, rule("fs_read", "deny", "**/*.pvt"))
    job = server.start("sh", "-c", f"{FLOOD}; echo > ready; {gate('never')}")
    wait_for_file(machine.root / "ready")
    secret.rename(machine.root / "renamed.pvt")
    assert server.poll(job)["status"] == "running"
    assert server.sh("cat renamed.pvt; echo ran").out == "ran\n"


def test_old_secrets_in_a_folder_that_was_not_there_stay_covered_after_a_flood(machine):
    arriving, opened = put(machine.folder / "arriving/real.pvt").parent, machine.folder / "opened"
    server = sandboxed(machine, rule("fs_write", "allow", opened), rule("fs_read", "deny", "*.pvt", opened / "*.pvt"))
    passes(server, FLOOD)
    arriving.rename(opened)
    result = server.sh(f"cat {opened}/real.pvt; echo ran")
    assert result.out == "ran\n" and CANARY not in result.text
