"""The port's files, and its rc.d script with the real server under a stand-in for rc.subr."""

import itertools
import os
import re
import subprocess

import pytest
from support.machine import PREFIX, SOURCE
from support.processes import descendants, state, wait_until
from support.service import installation, needs_root  # noqa: F401

PORT = SOURCE / "packaging/freebsd"
# User numbers that no other process on this machine has.
ACCOUNTS = itertools.count(3_000_000 + os.getpid() * 100)


class Service:
    """The script, with its fixed paths moved into the installation's folder."""

    def __init__(self, installation):
        self.folder = folder = installation.folder
        self.account = next(ACCOUNTS)
        self.log = folder / "log"
        self.settings = folder / "rc.conf"
        self.settings.write_text("sonbal_openai_enable=YES\nsonbal_openai_user=sonbal\n")
        self.environment = {
            **installation.environment,
            "PATH": "/usr/bin:/bin",
            "RC_CONF": self.settings,
            "RC_LOG": self.log,
        }
        self.script = (PORT / "files/sonbal_openai.in").read_text()
        for fixed, moved in {
            "/etc/rc.subr": SOURCE / "tests/integration/support/rc.subr",
            "/usr/sbin/daemon": "daemon",
            "/var/db": folder,
            "/var/run": folder,
            "%%PREFIX%%/etc": folder / "etc",
            "%%PREFIX%%": PREFIX,
            "account=sonbal": f"account={self.account}",
            "env -i": f"env -i SONBAL_CREDENTIAL_DIR={installation.key.parent}",
        }.items():
            assert fixed in self.script
            self.script = self.script.replace(fixed, str(moved))

    def __call__(self, verb):
        command = ["sh", "-c", self.script, "sonbal_openai", verb]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    @property
    def pid(self):
        return int((self.folder / "sonbal_openai.pid").read_text())


@pytest.fixture
def service(installation):
    service = Service(installation)
    yield service
    service("stop")


@needs_root
def test_the_service_is_off_until_it_is_enabled(service):
    service.settings.write_text("")
    assert "sonbal_openai_enable" in service("start").stdout
    assert not service.log.exists()


@needs_root
def test_the_service_serves_survives_a_crash_and_stops(service, installation):
    home = service.folder / "sonbal-home"
    assert service("start").returncode == 0
    client = installation.client(home)
    assert client.sh("id -u; umask; echo $HOME").out.split() == [str(service.account), "0002", str(home)]
    assert "Permission denied" in client.run("cat", str(installation.key)).err
    assert (service("status").returncode, service("start").returncode) == (0, 1)
    installation.crash_in_mid_job(home, service.pid)
    tree = descendants(service.pid)
    assert service("stop").returncode == 0
    assert service("status").returncode == 1 and not any(map(state, tree))


@needs_root
def test_a_readable_key_stops_the_start_with_the_cure(service, installation):
    installation.key.chmod(0o644)
    done = service("start")
    assert done.returncode == 1 and f"chmod 0600 {installation.key}" in done.stderr
    assert not service.log.exists()


@needs_root
def test_a_leftover_of_the_user_stops_the_start(service):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=service.account) as leftover:
        done = service("start")
    assert done.returncode == 1 and str(leftover.pid) in done.stderr
    assert not service.log.exists()


@needs_root
def test_bad_configuration_leaves_the_service_stopped(service, installation):
    installation.configure(poll_limit=0)
    service("start")
    wait_until(lambda: state(service.pid) in (None, "Z"), "the supervisor to exit")
    assert service.log.read_text().count("openai.json:1") == 1


def test_the_account_cannot_log_in_and_has_no_home_for_daemon_to_read():
    assert (PORT / "files/UIDs").read_text().endswith(":/nonexistent:/usr/sbin/nologin\n")


def test_the_packing_list_is_what_meson_installs():
    listed = (PORT / "pkg-plist").read_text().replace("libdata/", "share/").replace(".gz", "")
    installed = [path.relative_to(PREFIX) for path in PREFIX.rglob("*") if path.is_file()]
    assert sorted(line for line in listed.splitlines() if not line.startswith("@")) == sorted(
        str(path) for path in installed if path.parts[:2] != ("libexec", "sonbal-tests")
    )


def test_the_port_and_the_debian_package_have_the_programs_version(machine):
    version = machine.sonbal("--version").stdout.split()[1]
    assert re.search(r"DISTVERSION=\s*(\S+)", (PORT / "Makefile").read_text())[1] == version
    assert (SOURCE / "packaging/debian/changelog").read_text().startswith(f"sonbal ({version}) ")
