"""The proxy's limits that tests/unit/runtime/test_proxy.c does not reach."""

import socket

import pytest

from support.addresses import NAME, addresses, is_dialled, with_hosts
from support.clock import SECOND, clock  # noqa: F401
from support.machine import SONBAL
from support.origins import REMOTE, allow
from support.processes import wait_until
from support.sandbox import sandboxed

pytestmark = pytest.mark.usefixtures("capped")

# Runs its arguments as Python, with connect() to reach the proxy.
VISITOR = """
import os, socket, sys, time
def connect():
    return socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].rpartition(":")[2])))
exec(sys.argv[1])
"""


def visit(server, script):
    return server.start("/usr/bin/python3", "-SI", "-c", VISITOR, script)


def test_the_connections_of_a_workspace_and_of_all(machine, clock):
    server = sandboxed(machine)
    # Each sends nonsense on its last two connections, and prints the statuses that they get.
    script = """held = [connect() for _ in range({})]
os.write(1, b" ".join(each.send(b"?") and each.recv(12)[9:] for each in held[-2:]))
time.sleep(100)"""
    for number, (count, statuses) in enumerate([(513, "400 503"), (511, "400 400"), (2, "400 503")]):
        (root := machine.folder / str(number)).mkdir()
        server.rotate(root)
        assert server.poll(visit(server, script.format(count)), wait_ms=50_000).out == statuses


@pytest.mark.parametrize("size, status", [(65535, "200"), (65536, "502")])
def test_the_head_of_a_response(machine, size, status):
    with socket.create_server((REMOTE, 0)) as listener:
        target = f"{REMOTE}:{listener.getsockname()[1]}"
        server = sandboxed(machine, allow(target))
        run = server.begin_run("curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", target)
        with listener.accept()[0] as peer:
            peer.recv(4096)
            start = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nA: "
            peer.sendall(start.ljust(size - 4, b"a") + b"\r\n\r\n")
            assert server.result(run).out == status


def test_the_head_of_a_request(machine):
    script = r"""for size in 65535, 65536:
    client = connect()
    client.sendall(b"CONNECT unlisted.test:1 HTTP/1.1\r\nA: ".ljust(size - 4, b"a") + b"\r\n\r\n")
    print(client.recv(12)[9:].decode())"""
    server = sandboxed(machine)
    assert server.finish(visit(server, script)).out.split() == ["403", "431"]


def fetching(machine, port):
    machine.configure("sandbox", enabled=True, rules=[allow(f"{NAME}:{port}")])
    server = machine.ready(launcher=[*with_hosts(machine), SONBAL])
    return server, server.start("curl", "-s", f"http://{NAME}:{port}/")


def test_each_address_of_a_name_and_the_last(machine, clock):
    with addresses(machine, "silent", "silent") as (port, _):
        server, job = fetching(machine, port)
        for number, limit in (1, 4), (2, 30):
            wait_until(lambda: is_dialled(number, port), "an attempt")
            clock.reach(limit * SECOND, lambda: is_dialled(number, port))
        assert "cannot be reached: connection timed out" in server.finish(job).out


def test_the_number_of_a_names_addresses(machine):
    with addresses(machine, *["refuses"] * 15, "accepts") as (port, last):
        fetching(machine, port)
        last.accept()[0].close()
    with addresses(machine, *["refuses"] * 16, "accepts") as (port, _):
        server, job = fetching(machine, port)
        assert "cannot be reached: connection refused" in server.finish(job).out


def test_the_forwarded_ports(machine):
    """Nothing connects: this only counts what listens inside, besides the proxy."""
    server = sandboxed(machine)
    for count in 193, 192:
        ports = [f"127.0.0.1:{port}" for port in range(2000, 2000 + count)]
        machine.configure("sandbox", enabled=True, rules=[allow(*ports)])
        result = server.run("grep", "-c", ":0000 0A ", "/proc/net/tcp")
        if count == 193:
            result.assert_error("sandbox_unavailable", "sandbox.json:", "too many loopback ports", 192)
            doctor = machine.sonbal("doctor")
            assert doctor.returncode == 1 and "too many loopback ports" in doctor.stdout
    assert result.out == "193\n"
