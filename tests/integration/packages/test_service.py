"""--service and --supervise."""

import os
import pwd
import shutil
import signal
import subprocess

import pytest
from support.machine import NOBODY, PREFIX, SONBAL
from support.processes import children, descendants, state, wait_for_file, wait_until
from support.service import installation, needs_root  # noqa: F401

pytestmark = needs_root


def start(machine, installation, *arguments, sonbal=SONBAL, redirect="3<&0", **options):
    launcher = ["sh", "-c", f'exec "$@" {redirect} </dev/null', "sh", sonbal, "--service"]
    arguments += ("--config-dir", installation.config, "--connector", "openai")
    with open(installation.key) as key:
        options.update(launcher=launcher, stdin=key, env=installation.environment)
        return machine.serve(*arguments, **options)


def assert_refused(server, installation, cure):
    assert server.wait() == 1
    assert cure in server.log
    assert not installation.tunnel.calls


def test_a_sound_installation_serves_and_hides_its_key(unprivileged, installation):
    (installation.config / "openai.json").rename(installation.folder / "real.json")
    (installation.config / "openai.json").symlink_to("../../real.json")
    server = start(unprivileged, installation)
    client = installation.client(unprivileged.root)
    for path in installation.key, f"/proc/{server.pid}/fd/3", f"/proc/{server.pid}/mem":
        assert "Permission denied" in client.run("cat", str(path)).err


@pytest.mark.parametrize(
    "fault, cure",
    [
        ("chown nobody etc/sonbal/openai.json", "chown -h root {}/etc/sonbal/openai.json"),
        ("chown nobody etc/sonbal; chmod 555 etc/sonbal", "chown -h root {}/etc/sonbal"),
        ("chmod 1777 etc/sonbal", "chmod go-w {}/etc/sonbal"),
        (f"chgrp {NOBODY} etc; chmod g+w etc", "chmod go-w {}/etc"),
        ("install -m 666 /dev/null etc/sonbal/sandbox.json", "chmod go-w {}/etc/sonbal/sandbox.json"),
        ("mkdir -m 777 open; mv etc open; ln -s open/etc .", "chmod go-w {}/open"),
        ("mkdir -m 777 open; ln -s $PWD/open/new etc/sonbal/sonbal.json", "chmod go-w {}/open"),
        ("chmod 1777 .; mv etc real; ln -s real etc; chown -h nobody etc", "chown -h root {}/etc"),
        ("ln -s loop.json etc/sonbal/loop.json", "Too many levels"),
        ("chmod 666 *.pem", "chmod go-w {}/tunnel-"),
        ("chmod 640 sonbal-openai/credential", "chmod 0600 {}/sonbal-openai/credential"),
        ("chown nobody sonbal-openai/credential", "chown root {}/sonbal-openai/credential"),
        ("chmod 711 sonbal-openai", "chmod 0700 {}/sonbal-openai"),
        ("chown nobody sonbal-openai", "chown root {}/sonbal-openai"),
        (": > sonbal-openai/credential", "sonbal credential set"),
    ],
)
def test_what_a_command_could_change_or_read_stops_the_service(unprivileged, installation, fault, cure):
    subprocess.run(["sh", "-ec", fault], cwd=installation.folder, check=True)
    assert_refused(start(unprivileged, installation), installation, cure.format(installation.folder))


@pytest.mark.parametrize("part", ["bin/sonbal", "lib/sonbal/connectors/openai.so", "lib/sonbal"])
def test_code_that_the_user_owns_is_refused(unprivileged, installation, part):
    prefix = installation.folder / "prefix"
    for folder in "bin", "lib/sonbal":
        shutil.copytree(PREFIX / folder, prefix / folder)
    os.chown(prefix / part, NOBODY, 0)
    server = start(unprivileged, installation, sonbal=prefix / "bin/sonbal")
    assert_refused(server, installation, f"chown -h root {prefix / part}`")


def test_a_connector_named_by_path_is_checked_too(unprivileged, installation):
    shutil.copy(PREFIX / "lib/sonbal/connectors/stdio.so", unprivileged.root)
    server = start(unprivileged, installation, "--connector", "./stdio.so")
    assert_refused(server, installation, f"chown -h root {unprivileged.folder}`")


def test_a_service_needs_descriptor_3_and_a_user_other_than_root(machine, unprivileged, installation):
    assert_refused(start(unprivileged, installation, redirect=""), installation, "descriptor 3")
    assert_refused(start(machine, installation), installation, "as another user")
    assert start(unprivileged, installation, "--credential-file", "/dev/null").wait() == 2


def test_an_account_that_has_a_home_is_refused(unprivileged, installation):
    account = pwd.getpwnam("daemon")
    server = start(unprivileged, installation, user=account.pw_uid)
    assert_refused(server, installation, "change that home to /nonexistent")
    assert f"sonbal: {account.pw_dir}: " in server.log


def test_a_server_and_its_jobs_do_not_outlive_a_killed_supervisor(unprivileged, installation):
    supervisor = start(unprivileged, installation, "--supervise")
    installation.client(unprivileged.root).start("sh", "-c", "touch began; exec sleep 100")
    wait_for_file(unprivileged.root / "began")
    tree = descendants(supervisor.pid)
    supervisor.process.kill()
    supervisor.wait()
    wait_until(lambda: all(state(pid) in (None, "Z") for pid in tree), "the server and its job to end")


def test_a_supervisor_ends_leftovers_then_restarts_with_the_key(unprivileged, installation):
    supervisor = start(unprivileged, installation, "--supervise")
    installation.crash_in_mid_job(unprivileged.root, supervisor.pid)
    client = installation.client(unprivileged.root)
    assert "Permission denied" in client.run("cat", f"/proc/{supervisor.pid}/maps").err
    client.start("sleep", "100")
    tree = descendants(supervisor.pid)
    supervisor.process.terminate()
    assert supervisor.wait() == 0
    assert not any(map(state, tree))


def test_a_supervisor_does_not_restart_after_bad_configuration(unprivileged, installation):
    installation.configure(poll_limit=0)
    supervisor = start(unprivileged, installation, "--supervise")
    assert_refused(supervisor, installation, "is not restarted")
    assert supervisor.log.count("openai.json:1") == 1


def test_a_supervisor_gives_up_on_a_server_that_keeps_crashing(unprivileged, installation):
    supervisor = start(unprivileged, installation, "--supervise")
    for life in range(1, 6):
        wait_until(lambda: len(installation.instances()) == life, "a server to poll")
        os.kill(*children(supervisor.pid), signal.SIGKILL)
    assert supervisor.wait() == 1
    assert "keeps ending" in supervisor.log
