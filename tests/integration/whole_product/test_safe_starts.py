"""Cases in which Sonbal refuses or asks, where going on would give a wrong result in silence."""

import pytest

from support.host_tools import assert_refused, grant
from support.project import write_rules
from support.sandbox import put, rule, sandboxed


def test_a_command_does_not_run_without_the_shims_of_its_grants(machine):
    put(machine.state / "servers")
    server = sandboxed(machine)
    assert server.sh("echo ran").out == "ran\n"
    (machine.state / "servers").unlink()
    grant(machine, "date", "echo host")
    put(machine.state / "servers")
    result = server.sh("date")
    assert result["status"] == "sandbox_unavailable" and "host tools" in result.text


def test_a_path_is_checked_from_every_folder_that_a_call_names(machine):
    grant(machine, "cloud", "echo ran")
    machine.configure("sonbal", host_tools={"approval_timeout_ms": 1})
    put(machine.root / ".env")
    put(machine.root / "sub/file")
    for number in range(20):
        put(machine.root / f"a/b/d{number}/file")
    server = sandboxed(machine, rule("fs_read", "deny", machine.root / ".env"))
    assert server.sh("cd a/b; cloud d* -C ../../sub ../other").out == "ran\n"
    assert_refused(server.sh("cd a/b; cloud d* -C ../../sub ../.env"), "hidden")


@pytest.mark.parametrize("command", [["init", "--no-install"], ["run"]])
def test_a_project_whose_programs_path_cannot_name_is_refused(machine, command):
    write_rules(machine)
    put(machine.root / "package.json", "{}")
    root = machine.root.rename(machine.folder / "a:b")
    machine.root.mkdir()
    done = machine.sonbal(*command, "--cwd", root)
    assert done.returncode == 1 and "has a colon" in done.stderr
