"""The proxy's name lookup. The server gets an /etc/hosts of the test's, and asks no name server."""

import fcntl
import os
import signal

import pytest

from support.machine import SONBAL
from support.origins import REMOTE, Origin, allow
from support.processes import wait_until
from support.sandbox import put

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to mount over /etc/hosts")


@pytest.fixture
def origin(tmp_path):
    with Origin(tmp_path / "origin", REMOTE) as origin:
        yield origin


def resolving(machine, origin, *patterns):
    """A server that looks names up in the file `hosts`, and lets commands reach `patterns`."""
    rules = [allow(*(f"{pattern}:{origin.port}" for pattern in patterns))]
    machine.configure("sandbox", enabled=True, rules=rules)
    put(machine.folder / "nsswitch.conf", "passwd: files\nhosts: files\n")
    script = 'for name in hosts nsswitch.conf; do mount --bind "$0/$name" /etc/$name || exit; done'
    launcher = ["unshare", "--mount", "sh", "-c", script + '; exec "$@"', machine.folder, SONBAL]
    return machine.ready(launcher=launcher)


def fetch(origin, name):
    return "curl", "-sS", "-w", " %{http_code}", f"http://{name}:{origin.port}/hello"


def test_a_name_is_looked_up_and_judged_by_where_it_leads(machine, origin):
    put(machine.folder / "hosts", f"{REMOTE} app.test inner.wild.test\n")
    server = resolving(machine, origin, "app.test", "*.wild.test", "unknown.test")
    assert server.run(*fetch(origin, "app.test")).out == "hello 200"
    inner = server.run(*fetch(origin, "inner.wild.test"))
    assert inner.out.endswith(" 403") and "exact rule" in inner.out
    unknown = server.run(*fetch(origin, "unknown.test"))
    assert unknown.out.endswith(" 502") and "network_denied" not in unknown
    assert origin.requests == ["/hello"]


def test_a_lookup_that_hangs_holds_up_no_call_no_cancel_and_no_shutdown(machine, origin):
    hosts = put(machine.folder / "hosts", f"{REMOTE} app.test\n")
    server = resolving(machine, origin, "app.test", REMOTE)
    with open(hosts) as held:
        # A lease holds up whoever opens the file, and tells its holder by a signal.
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        job = server.start(*fetch(origin, "app.test"))
        wait_until(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the lookup")
        assert server.run(*fetch(origin, REMOTE)).out == "hello 200"
        assert server.poll(job)["status"] == "running"
        server.cancel(job)
        assert server.finish(job)["status"] == "cancelled"
        server.process.terminate()
        assert server.wait() == 0, server.log
