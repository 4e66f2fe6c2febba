"""An upgrade from the released package while its services run, in order. Only guest/run may start this."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from services import CONFIG, KEY, UNIT, WORKSPACE, connect, follow, journal, ping_http, sh, show, wait
from support.console import Socket, console
from support.machine import Machine
from support.processes import state, with_marker
from support.project import command, init, output_of, serving
from support.sandbox import CANARY, git, passes, put, rule
from support.tunnel import Tunnel

STATE = Path("/var/lib/sonbal")
HTTP_TOKEN = Path("/var/lib/sonbal-http/http-token")
HTTP_PORT = 7444
LOG = f"sudo sonbal log --state-dir {STATE}"
GIT_SETTINGS = {"safe.directory": str(WORKSPACE), "user.name": "Sonbal", "user.email": "sonbal@localhost"}


@pytest.fixture(scope="module")
def tunnel():
    os.makedirs("/etc/test-tunnel")
    with Tunnel("/etc/test-tunnel") as tunnel:
        yield tunnel


@pytest.fixture(scope="module")
def user():
    """Someone who runs the package's `sonbal` in a project of their own."""
    machine = Machine(unprivileged=True)
    yield machine
    machine.close()


@pytest.fixture(scope="module")
def before():
    """What the tests of the release saw, for those after the upgrade to compare with."""
    return SimpleNamespace()


def configure(name, **settings):
    CONFIG.with_name(f"{name}.json").write_text(json.dumps(settings))


def stored():
    files = [*CONFIG.parent.iterdir(), KEY, HTTP_TOKEN, STATE / "grants.json"]
    return {path: (path.read_bytes(), path.owner(), path.group(), path.stat().st_mode) for path in files}


def use_the_settings(client, word):
    """Checks the effect of each setting and of the grant, and commits a file named `word`."""
    assert client.call("ping")["slots"]["total"] == 7
    assert client.call("rotate_workspace_token", root="/usr")["status"] == "root_not_allowed"
    assert passes(client, "cat private.txt || true; echo ran") == "ran\n"
    assert passes(client, f"uname > {word} && git add {word} && git commit -qm {word} && cat {word}") == "Linux\n"
    assert "deny pattern" in client.sh("uname -a").err
    assert ping_http(HTTP_TOKEN.read_text().strip(), HTTP_PORT)["status"] == "ok"


def test_the_released_services_are_set_up_and_used(tunnel, before):
    sh("apt install /mnt/released/sonbal_*.deb /mnt/released/sonbal-dev_*.deb")
    assert not Path("/usr/lib/sonbal/helpers").exists()
    sh(f"install -d -g sonbal -m 2775 {WORKSPACE}; git init -q --shared {WORKSPACE}")
    put(WORKSPACE / "private.txt", CANARY)
    environment = {"GIT_CONFIG_COUNT": str(len(GIT_SETTINGS))}
    for number, (key, value) in enumerate(GIT_SETTINGS.items()):
        environment.update({f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value})
    configure("sonbal", max_work_slots=7, allowed_roots=["/srv"], environment=environment)
    configure("sandbox", enabled=True, rules=[rule("fs_read", "deny", str(WORKSPACE / "private.txt"))])
    configure("openai", **tunnel.settings)
    configure("http", port=HTTP_PORT)
    # The stand-in would refuse the release for announcing an earlier version of the protocol.
    tunnel.record = tunnel.calls.append
    sh("sonbal credential set", input=tunnel.key + "\n")
    sh(f"systemctl enable --now {UNIT} sonbal-http")
    sh(f"sudo -u sonbal sonbal tools add uname --global --deny ^-a --state-dir {STATE}")

    client = connect(tunnel)
    use_the_settings(client, "first")
    passes(client, "echo kept > ~/note")
    client.start("sleep", "7003")
    [before.job] = wait(lambda: with_marker("sleep\0" + "7003\0"), "the job")
    wait(lambda: "sleep 7003" in sh(LOG), "the job's event")
    before.log, before.events, before.files = sh(LOG), (STATE / "events.jsonl").read_bytes(), stored()
    assert "git commit" in before.log and "host_call" in before.log


def test_a_user_sets_up_a_project_with_the_release(user):
    put(user.root / "notes.txt", "needle\n")
    git(user, "init", "-q")
    init(user, "--no-install")
    assert user.sonbal("exec", "--", "sh", "-c", "echo kept > ~/note").returncode == 0


def test_the_upgrade_restarts_both_services_and_ends_their_jobs(tunnel, before):
    servers = {unit: show("MainPID", unit) for unit in (UNIT, "sonbal-http")}
    assert state(before.job) == "S"
    assert "can run any command" not in sh("apt install -y /mnt/sonbal_*.deb /mnt/sonbal-dev_*.deb")
    del tunnel.record
    assert sh("dpkg --verify sonbal sonbal-dev").split() == ["??5??????", "c", str(CONFIG)]
    for unit, old in servers.items():
        assert (show("UnitFileState", unit), show("ActiveState", unit)) == ("enabled", "active")
        assert show("MainPID", unit) != old and show("Delegate", unit) == "yes"
        assert os.path.samefile(f"/proc/{show('MainPID', unit)}/exe", "/usr/bin/sonbal")
    assert state(before.job) is None


def test_the_services_serve_with_all_that_the_release_stored(tunnel, before):
    client = connect(tunnel)
    use_the_settings(client, "second")
    assert passes(client, "cat ~/note; git log --format=%s") == "kept\nsecond\nfirst\n"
    assert stored() == before.files
    assert (STATE / "events.jsonl").read_bytes().startswith(before.events)
    wait(lambda: "git commit -qm second" in follow(LOG), "the new events")
    assert sh(LOG).startswith(before.log)
    assert "warning" not in journal() and tunnel.key not in journal()
    assert "connected" in sh("sonbal status")


def test_the_users_project_gains_search_undo_and_the_console(user):
    assert user.sonbal("exec", "--", "sh", "-c", "cat ~/note").stdout == "kept\n"
    init(user, "--shell", "--yes")
    server = serving(user)
    assert [each["path"] for each in server.call("search_files", pattern="needle")["matches"]] == ["notes.txt"]
    output_of(server, "rm notes.txt")
    assert command(server, "cat notes.txt")["exit_code"] == 1
    assert user.sonbal("undo").returncode == 0
    assert output_of(server, "cat notes.txt") == "needle\n"
    with console(user) as page:
        connection = Socket(page)
        assert " 200 " in connection.head
        connection.close()
