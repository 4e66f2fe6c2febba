"""Commands and host tools keep the user's time zone."""

import struct

import pytest

from support.machine import SONBAL
from support.sandbox import CANARY, put

# A version 1 zone file with no transitions, and one type that is nine hours ahead of UTC.
ZONE = b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, 4) + struct.pack(">lbB", 9 * 3600, 0, 0) + b"OWN\0"


@pytest.fixture
def zone(machine):
    path = put(machine.home / "zones/own")
    path.write_bytes(ZONE)
    path.with_name("link").symlink_to(path)
    return path


@pytest.mark.parametrize("enabled", [False, True])
@pytest.mark.parametrize("value", ["OWN-9", ":{}/own", "{}/link", "own"])
def test_a_command_keeps_tz(machine, zone, value, enabled):
    machine.configure("sandbox", enabled=enabled)
    env = {"TZ": value.format(zone.parent), **({"TZDIR": str(zone.parent)} if value == "own" else {})}
    assert machine.ready(env=env).run("date", "+%Z%z").out == "OWN+0900\n"


def test_a_setting_overrides_tz(machine):
    machine.configure("sonbal", environment={"TZ": "SET+3"})
    assert machine.ready(env={"TZ": "OWN-9"}).run("date", "+%Z").out == "SET\n"


def test_tz_opens_nothing_but_a_zone_file(machine):
    machine.configure("sandbox", enabled=True)
    secret = put(machine.home / "private/key", CANARY)
    for path in secret, secret.parent:
        result = machine.ready(env={"TZ": f":{path}"}).run("sh", "-c", f"cat {secret}; echo ran")
        assert result.out == "ran\n"


def test_localtime_may_lead_out_of_the_system_folders(machine, zone):
    machine.configure("sandbox", enabled=True)
    etc = machine.folder / "etc"
    put(etc / "passwd", "root:x:0:0::/root:/bin/sh\n")
    (etc / "localtime").symlink_to(zone)
    line = ["unshare", "-rm", "sh", "-c", f'mount -B {etc} /etc && exec "$@"', "sh", SONBAL]
    assert machine.ready(launcher=line).run("date", "+%Z").out == "OWN\n"


def test_a_host_tool_keeps_tz(machine, zone):
    machine.configure("sandbox", enabled=True)
    tool = put(machine.home / "bin/clock", "#!/bin/sh\ndate +%Z\n")
    tool.chmod(0o755)
    added = machine.sonbal("tools", "add", "clock", env={"PATH": f"{tool.parent}:/usr/bin"})
    assert added.returncode == 0, added.stderr
    assert machine.ready(env={"TZ": f":{zone}"}).run("clock").out == "OWN\n"
