"""The policy files, their reloading, and a sandbox that cannot be built."""

import json
import os
import shutil

import pytest
from support.machine import SONBAL
from support.processes import gate, wait_for_file, wait_until
from support.sandbox import CANARY, fails, passes, prints, project_file, put, rule, sandboxed

HIDE = rule("fs_read", "deny", ".own")


def inside(server):
    return passes(server, "echo $$") == "2\n"


def wait_for_state(server, state):
    wait_until(lambda: server.call("ping")["sandbox"] == state, f"the state {state}")


def refusal(server):
    result = server.run("touch", "ran")
    assert (result["status"], result.is_error) == ("sandbox_unavailable", True), result
    return result["message"]


def test_a_saved_change_applies_to_the_next_command(machine):
    server = machine.ready()
    assert server.call("ping")["sandbox"] == "off"
    for enabled in True, False, True, False:
        machine.configure("sandbox", enabled=enabled)
        assert inside(server) == enabled
        assert server.call("ping")["sandbox"] == ("active" if enabled else "off")


def test_a_new_project_file_turns_it_on_for_the_next_command(machine):
    server = machine.ready()
    assert not inside(server) and not inside(server)
    project_file(machine.root)
    assert inside(server)


def test_ping_follows_the_file_with_no_command(machine):
    server = machine.serve()
    machine.configure("sandbox", enabled=True)
    wait_for_state(server, "active")
    put(machine.config / "sandbox.json", "{")
    wait_for_state(server, "error")
    machine.configure("sandbox", enabled=False)
    wait_for_state(server, "off")


def test_the_state_is_applying_while_the_sandbox_is_built(machine):
    slow = put(machine.folder / "slow", f"#!/bin/sh\n{gate(machine.folder / 'go')}\nexec bwrap \"$@\"\n")
    slow.chmod(0o755)
    server = machine.ready()
    machine.configure("sandbox", enabled=True, bubblewrap=str(slow))
    run = server.begin_run("true")
    wait_for_state(server, "applying")
    put(machine.folder / "go")
    assert server.result(run)["sandboxed"] is True


def test_a_running_job_keeps_its_files(machine):
    put(machine.root / ".own")
    server = sandboxed(machine)
    job = server.start("sh", "-c", f"{gate('go')}; cat .own")
    machine.configure("sandbox", enabled=True, rules=[HIDE])
    assert prints(server, "cat .own; touch go") == ""
    assert server.finish(job).out == CANARY


def test_a_job_on_the_hosts_network_ends_when_the_mode_is_tightened(machine):
    server = sandboxed(machine, networkAccess="DEFAULT_ALLOWED")
    job = server.start("sh", "-c", f"echo > ready; {gate('never')}")
    wait_for_file(machine.root / "ready")
    project_file(machine.root, networkAccess="DEFAULT_BLOCKED")
    result = server.finish(job)
    assert result["status"] == "cancelled" and "tightened" in result.text


@pytest.mark.parametrize("scope", ["global", "project"])
def test_a_file_that_turns_bad_leaves_its_settings_in_force(machine, scope):
    put(machine.root / ".own")
    path = (machine.config if scope == "global" else machine.root / ".sonbal") / "sandbox.json"
    good = json.dumps({"enabled": True, "rules": [HIDE]})
    put(path, good)
    server = machine.ready()
    for spoil, cause in [
        (lambda: put(path, ""), "sandbox.json"),
        (lambda: put(path, good[:30]), "sandbox.json:1"),
        (lambda: put(path, '{\n"enabled": "no"}'), "sandbox.json:2"),
        (path.unlink, "deleted"),
        (lambda: (path.unlink(), os.mkfifo(path)), "not a regular file"),
    ]:
        put(machine.folder / "draft", good).rename(path)
        assert inside(server) and server.call("ping")["sandbox"] == "active"
        spoil()
        result = server.run("cat", ".own")
        assert (result.out, result["sandboxed"]) == ("", True) and cause in result.text
        ping = server.call("ping")
        assert ping["sandbox"] == "error" and cause in ping.text and cause in server.log


def test_a_bad_file_with_no_earlier_settings_refuses_commands_and_names_its_fault(machine):
    path = put(machine.config / "sandbox.json", "{")
    server = machine.ready()
    assert server.read("any")["status"] == "sandbox_unavailable"
    for settings, cause in [
        ({"enabled": None}, '"enabled"'),
        ({"networkAccess": "default_blocked"}, '"DEFAULT_BLOCKED"'),
        ({"ifUnavailable": "Run"}, '"run"'),
        ({"mcpSandboxing": "true"}, "mcpSandboxing"),
        ({"rules": {}}, "rules"),
        ({"rules": ["x"]}, "incomplete"),
        ({"rules": [{"capability": "fs_read", "match": ["a"]}]}, "incomplete"),
        ({"rules": [{**HIDE, "efect": "deny"}]}, "efect"),
        ({"rules": [{**HIDE, "match": ".own"}]}, "match"),
        ({"rules": [rule("fs_exec", "deny", "a")]}, '"fs_read"'),
        ({"rules": [rule("fs_read", "Deny", "a")]}, '"deny"'),
        ({"rules": [rule("fs_read", "deny", "**.own")]}, '"**"'),
        ({"rules": [rule("fs_read", "deny", "$HOME/key")]}, "expanded"),
        ({"rules": [rule("fs_read", "deny", ".own ")]}, "space"),
        ({"rules": [rule("fs_read", "deny", "")]}, "a path has"),
        ({"rules": [rule("fs_read", "allow", "~/*")]}, "wildcard"),
        ({"rules": [rule("fs_read", "deny", *range(4097))]}, "4096"),
        ({"rules": [rule("sandbox_network", "allow", "https://example.net")]}, "https://"),
        ({"workspaces": {"relative": {}}}, "relative"),
        ({"workspaces": {"/srv": {"rule": []}}}, "rule"),
        ({"workspaces": {"/srv": {"publishPorts": ["3000"]}}}, "publishPorts"),
        ({"publishPorts": [3000.5]}, "publishPorts"),
    ]:
        machine.configure("sandbox", **{"enabled": True, **settings})
        message = refusal(server)
        assert f"{path}:" in message and cause in message, settings
    assert server.call("ping")["sandbox"] == "error" and not (machine.root / "ran").exists()
    machine.configure("sandbox", enabled=True)
    assert inside(server)


def test_a_file_from_windows_reads_the_same_and_an_unknown_key_only_warns(machine):
    put(machine.root / ".own")
    ports = {"workspaces": {"/srv/elsewhere": {"publishPorts": [3000.0]}}}
    text = json.dumps({"enabled": True, "rules": [HIDE], "colour": 1, **ports}, indent="\t")
    (machine.config / "sandbox.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    server = machine.ready()
    assert prints(server, "cat .own") == ""
    assert server.log.count('"colour" is ignored') == 1


def test_a_linked_project_file_is_refused_unread(machine):
    (machine.root / ".sonbal").mkdir()
    (machine.root / ".sonbal/sandbox.json").symlink_to(put(machine.home / "key", "canary"))
    message = refusal(sandboxed(machine))
    assert "link" in message and "canary" not in message


def test_a_project_loosens_nothing_and_is_told_so(machine):
    key = put(machine.home / "key")
    loose = {"networkAccess": "DEFAULT_ALLOWED", "rules": [rule("fs_read", "allow", "~/key")]}
    project_file(machine.root, enabled=False, workspaces={str(machine.root): loose}, **loose)
    server = sandboxed(machine)
    fails(server, f"cat {key}")
    assert passes(server, "readlink /proc/self/ns/net").strip() != os.readlink("/proc/self/ns/net")
    for ignored in "an allow rule", "DEFAULT_ALLOWED", '"enabled": false', '"workspaces"':
        assert f"{ignored} is ignored" in server.log


def test_a_subfolder_sheds_no_rule(machine):
    top = machine.root
    for name in "by-project", "by-operator":
        put(top / "a/b" / name)
    project_file(top, rules=[rule("fs_read", "deny", "a/b/by-project")])
    entry = {"rules": [rule("fs_read", "deny", "a/b/by-operator")]}
    (machine.folder / "alias").symlink_to(top)
    machine.configure("sandbox", enabled=False, workspaces={f"{machine.folder}/alias/": entry})
    server = machine.ready()
    assert inside(server)
    shutil.rmtree(top / ".sonbal")
    server.rotate(top / "a/b")
    assert prints(server, "cat by-project by-operator") == ""


def test_an_entry_binds_a_folder_that_is_made_later_behind_a_link(machine):
    (machine.folder / "alias").symlink_to(machine.root)
    entry = {"rules": [rule("fs_read", "deny", "secret")]}
    server = sandboxed(machine, workspaces={f"{machine.folder}/alias/clone/": entry})
    server.rotate(put(machine.root / "clone/secret").parent)
    assert prints(server, "cat secret") == ""


def test_a_workspaces_entry_is_for_its_root_alone(machine):
    key = put(machine.home / "key", "key")
    entry = {"rules": [rule("fs_read", "allow", "~/key")]}
    server = sandboxed(machine, workspaces={str(machine.root): entry})
    assert passes(server, f"cat {key}") == "key"
    (machine.folder / "project2").mkdir()
    server.rotate(machine.folder / "project2")
    fails(server, f"cat {key}")


@pytest.mark.parametrize(
    "script, cause, cure",
    [
        (None, "bubblewrap is missing", "install"),
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "uid map", "AppArmor"),
        ("exit 0", "ended at once", "doctor"),
    ],
)
def test_without_a_working_bubblewrap_commands_are_refused(machine, script, cause, cure):
    path = machine.folder / "bwrap"
    if script:
        put(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    project_file(machine.root, ifUnavailable="run")
    server = sandboxed(machine, bubblewrap=str(path))
    assert server.call("ping")["sandbox"] == "unavailable"
    message = refusal(server)
    assert cause in message and cure in message and not (machine.root / "ran").exists()
    doctor = machine.sonbal("doctor")
    assert doctor.returncode == 1 and cause in doctor.stdout

    machine.configure("sandbox", enabled=True, bubblewrap=str(path), ifUnavailable="run")
    result = server.run("true")
    assert (result["exit_code"], result["sandboxed"]) == (0, False) and cause in result.text
    assert server.read(".sonbal/sandbox.json")["sandboxed"] is False

    path.unlink(missing_ok=True)
    path.symlink_to(shutil.which("bwrap"))
    assert inside(server) and server.call("ping")["sandbox"] == "active"
    path.unlink()
    assert inside(server), "bubblewrap is needed once for each root"
    (machine.folder / "second").mkdir()
    server.rotate(machine.folder / "second")
    assert "missing" in refusal(server), "a sandbox that has worked never falls back"


def test_where_user_namespaces_are_off_the_cure_is_given(machine):
    """The limit is lowered in a namespace of the test's own, and so for this server alone."""
    script = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$0"'
    machine.configure("sandbox", enabled=True)
    server = machine.ready(launcher=["unshare", "--map-root-user", "sh", "-c", script, SONBAL])
    assert "user.max_user_namespaces" in refusal(server)


def test_a_bubblewrap_in_the_workspace_is_never_run(machine):
    put(machine.root / "bwrap", f"#!/bin/sh\ntouch {machine.root}/ran\n").chmod(0o755)
    path = [str(machine.root), "/usr/bin", "/bin"]
    machine.environment["PATH"] = ":".join(path)
    machine.configure("sonbal", path=path)
    assert inside(sandboxed(machine)) and not (machine.root / "ran").exists()


def test_doctor_notices_an_entry_for_a_missing_workspace(machine):
    machine.configure("sandbox", enabled=True, workspaces={"~/typo": {}, str(machine.root): {}})
    (line,) = [each for each in machine.sonbal("doctor").stdout.splitlines() if '"workspaces"' in each]
    assert line.startswith("warning") and f"{machine.home}/typo" in line


def test_doctor_tries_the_sandbox(each_user):
    each_user.configure("sandbox", enabled=True, colour=1, rules=[rule("fs_read", "allow", "~/no")])
    done = each_user.sonbal("doctor")
    assert done.returncode == 0 and "active" in done.stdout and '"colour"' in done.stdout
    assert f"{each_user.home}/no is missing" in done.stdout
    each_user.configure("sandbox", enabled=True, rules=[rule("fs_read", "allow", "/")])
    done = each_user.sonbal("doctor")
    assert done.returncode == 1 and "a rule opens /," in done.stdout
