"""sonbal doctor finds each fault, and its cure works."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from support.clients import make_checkout
from support.machine import PREFIX, SONBAL
from support.processes import wait_for_file


def doctor(machine, *arguments, **options):
    """The checks by name. The exit status must agree with them."""
    done = machine.sonbal("doctor", "--json", *arguments, **options)
    report = json.loads(done.stdout)
    failed = any(check["status"] == "failed" for check in report["checks"])
    assert (done.returncode, report["ok"]) == (int(failed), not failed)
    assert all(check["status"] == "ok" or check["cure"] for check in report["checks"])
    return {check["name"]: check for check in report["checks"]}


def follow_cure(machine, check, **options):
    command = check["cure"].partition("run: ")[2]
    subprocess.run(command, shell=True, check=True, **machine.options(**options))


def test_a_sound_workspace_passes(unprivileged):
    make_checkout(unprivileged)
    checks = doctor(unprivileged, "--cwd", unprivileged.root, cwd="/")
    for name in "configuration", "workspace", "commands", "git repository", "connector":
        assert checks[name]["status"] == "ok"
    assert "tester@example.com" in checks["git identity"]["detail"] and "user" not in checks


def test_a_missing_ripgrep_or_helper_is_named(machine):
    checks = doctor(machine)
    assert checks["ripgrep"]["detail"].startswith("ripgrep ") and checks["helpers"]["status"] == "ok"
    copy = machine.folder / "prefix"
    for part in "bin", "lib/sonbal":
        shutil.copytree(PREFIX / part, copy / part)
    (copy / "lib/sonbal/helpers/sonbal-recorder").unlink()
    (copy / "lib/sonbal/helpers/sonbal-console").write_text("#!/bin/sh\necho no libfoo.so >&2; exit 127\n")
    machine.configure("sonbal", path=[str(machine.home)])
    done = subprocess.run([copy / "bin/sonbal", "doctor", "--json"], capture_output=True, **machine.options())
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    assert (done.returncode, checks["ripgrep"]["status"], checks["sonbal-recorder"]["status"]) == (1, "warning", "failed")
    assert "libfoo.so" in checks["sonbal-console"]["detail"] and not {"helpers", "sonbal-history"} & set(checks)


def test_the_plain_form_shows_each_check_and_cure(machine):
    done = machine.sonbal("doctor")
    assert done.returncode == 0
    for name, check in doctor(machine).items():
        assert f"{name}: {check['detail']}" in done.stdout and check.get("cure", "") in done.stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_is_warned(machine):
    assert doctor(machine)["user"]["status"] == "warning"


def test_a_bad_configuration_is_a_failed_check(machine):
    machine.configure("sonbal", max_work_slots=0)
    check = doctor(machine)["configuration"]
    assert check["status"] == "failed" and "sonbal.json:2" in check["detail"]


def test_a_workspace_that_is_missing_read_only_or_not_allowed(unprivileged):
    assert doctor(unprivileged, "--cwd", "missing")["workspace"]["status"] == "failed"
    unprivileged.root.chmod(0o500)
    assert doctor(unprivileged)["workspace"]["status"] == "warning"
    unprivileged.configure("sonbal", allowed_roots=[str(unprivileged.home)])
    check = doctor(unprivileged)["workspace"]
    assert check["status"] == "failed" and "allowed_roots" in check["detail"]


def test_a_missing_git_identity(machine):
    check = doctor(machine)["git identity"]
    assert check["status"] == "warning"
    follow_cure(machine, check)
    assert doctor(machine)["git identity"]["status"] == "ok"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_checkout_that_git_does_not_trust(machine):
    make_checkout(machine)
    machine.root = machine.root.rename(machine.folder / "it's $(odd)")
    (machine.root / "inner").mkdir()
    os.chown(machine.root, 65534, 65534)
    check = doctor(machine, "--cwd", "inner")["git repository"]
    assert check["status"] == "failed" and "safe.directory" in check["cure"]
    follow_cure(machine, check)
    assert doctor(machine, "--cwd", "inner")["git repository"]["status"] == "ok"


@pytest.mark.parametrize("folder, on_path", [("tools", True), (".deno/bin", False)])
def test_a_toolchain_that_sonbals_path_misses(machine, folder, on_path):
    tool = machine.home / folder / "deno"
    tool.parent.mkdir(parents=True)
    tool.write_text("#!/bin/sh\necho the users own\n")
    tool.chmod(0o755)
    machine.configure("sonbal", path=["/usr/bin"])
    env = {"PATH": f"{tool.parent}:/usr/bin" if on_path else "/usr/bin"}
    check = doctor(machine, env=env)["toolchains"]
    assert check["status"] == "warning" and "deno" in check["detail"]
    (machine.config / "sonbal.json").write_text("{%s}" % check["cure"].partition(", set ")[2])
    assert doctor(machine, env=env)["toolchains"]["status"] == "ok"
    assert machine.sonbal("exec", "deno").stdout == "the users own\n"


def test_a_toolchain_that_is_not_the_one_that_the_shell_runs(machine):
    for folder, programs in {"system": ["deno", "bun"], "managed": ["deno"]}.items():
        (machine.home / folder).mkdir()
        for program in programs:
            (machine.home / folder / program).write_text(f"#!/bin/sh\necho {folder}\n")
            (machine.home / folder / program).chmod(0o755)
    machine.configure("sonbal", path=["~/system", "/usr/local/bin", "/usr/bin"])
    env = {"PATH": f"{machine.home}/managed:{machine.home}/system:/usr/local/bin:/usr/bin"}
    check = doctor(machine, env=env)["toolchains"]
    assert '/system","/usr/local/bin","/usr/bin"' in check["cure"]
    assert f"commands get {machine.home}/system/deno" in check["detail"]
    assert "bun (" not in check["detail"]
    (machine.config / "sonbal.json").write_text("{%s}" % check["cure"].partition(", set ")[2])
    assert doctor(machine, env=env)["toolchains"]["status"] == "ok"
    assert machine.sonbal("exec", "deno").stdout == "managed\n"


def test_a_mistyped_allowed_root(machine):
    machine.configure("sonbal", allowed_roots=[str(machine.root), "~/porjects"])
    assert f"{machine.home}/porjects" in doctor(machine)["allowed_roots"]["detail"]


def test_a_policy_that_only_a_variable_leads_to(machine):
    assert "--config-dir" in doctor(machine)["client"]["cure"]
    assert "client" not in doctor(machine, "--config-dir", machine.config)
    (machine.home / ".config").mkdir()
    (machine.home / ".config/sonbal").symlink_to(machine.config)
    assert "client" not in doctor(machine)


@pytest.mark.skipif(os.path.exists("/etc/sonbal"), reason="the system's folder would be in force")
def test_a_new_user_is_sent_to_a_file_of_their_own(unprivileged):
    del unprivileged.environment["SONBAL_CONFIG_DIR"]
    checks = doctor(unprivileged)
    assert f"{unprivileged.home}/.config/sonbal/sonbal.json" in checks["configuration"]["detail"]
    assert "client" not in checks


@pytest.mark.parametrize("size", ["nr_blocks=1", "nr_inodes=2"])
def test_a_full_state_folder_is_a_failed_check(machine, size):
    machine.state.mkdir()
    script = f'mount -n -t tmpfs -o {size} none $0 && echo > $0/filler && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", script, machine.state, SONBAL, "doctor", "--json"]
    done = subprocess.run(command, **machine.options(capture_output=True))
    (check,) = [each for each in json.loads(done.stdout)["checks"] if each["name"] == "state folder"]
    assert check["status"] == "failed" and "No space" in check["detail"]


def test_a_missing_connector_is_a_failed_check(machine):
    check = doctor(machine, "--connector", "missing")["connector"]
    assert check["status"] == "failed" and "missing.so" in check["detail"]


def test_an_interrupt_ends_it_and_is_not_taken_for_a_fault(machine):
    git = machine.home / "git"
    git.write_text("#!/bin/sh\n: > asked; exec sleep 100\n")
    git.chmod(0o755)
    machine.configure("sonbal", path=[str(machine.home), "/usr/bin", "/bin"])
    running = machine.serve("doctor")
    wait_for_file(machine.root / "asked")
    running.process.terminate()
    assert running.wait() == -signal.SIGTERM
    assert b"git" not in running.process.stdout.read()
