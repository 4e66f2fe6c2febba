"""A job's Unix sockets serve the root's other commands, and the host's stay closed beside them."""

import ctypes
import errno
import select
import socket

import pytest
from support.processes import wait_until
from support.sandbox import passes, put, sandboxed

# Listens at each path, and greets each client.
SERVE = """
import os, select, socket, sys
listeners = [socket.socket(socket.AF_UNIX) for _ in sys.argv[1:]]
for listener, path in zip(listeners, sys.argv[1:]):
    listener.bind(os.path.expanduser(path))
    listener.listen()
print("ready", flush=True)
while True:
    select.select(listeners, [], [])[0][0].accept()[0].sendall(b"job")
"""
# Waits for each path, and prints its server's greeting or the error. It connects from a thread.
CALL = """
import os, socket, sys, threading, time
def call(path):
    while not os.path.exists(path):
        time.sleep(0.01)
    link = socket.socket(socket.AF_UNIX)
    try:
        link.connect(path)
        print(link.recv(9).decode() if "host" not in path else "connected")
    except OSError as error:
        print(type(error).__name__)
for path in sys.argv[1:]:
    thread = threading.Thread(target=call, args=[os.path.expanduser(path)])
    thread.start()
    thread.join()
"""
MODES = pytest.mark.parametrize("mode", ["DEFAULT_BLOCKED", "DEFAULT_ALLOWED"])
LANDLOCK_CREATE_RULESET = 444
GUARDED = pytest.mark.skipif(
    ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, 0, 0, 1) < 9, reason="needs Landlock 9"
)


def serve(server, *paths):
    job = server.start("python3", "-c", SERVE, *paths)
    assert server.poll(job, wait_ms=20000).out.startswith("ready")
    return job


def call(server, *paths):
    return server.run("python3", "-c", CALL, *map(str, paths)).out.split()


def listen_on_host(path):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen()
    path.chmod(0o777)
    return listener


@MODES
def test_a_jobs_socket_in_the_project_or_the_home_serves_the_next_command(each_user, mode):
    server = sandboxed(each_user, networkAccess=mode)
    passes(server, "mkdir -p a/b/c ~/.cache; ln -s a/b/c/deep.sock link")
    # The first makes an address as long as one for IPv4.
    paths = "13-bytes.sock", "a/b/c/deep.sock", "~/.cache/home.sock", "/tmp/tmp.sock"
    serve(server, *paths)
    assert call(server, *paths, each_user.root / paths[0], "link", "/var/tmp/tmp.sock") == ["job"] * 7


def test_a_command_reaches_a_socket_that_is_made_after_it_started(machine):
    server = sandboxed(machine)
    client = server.begin_run("sh", "-c", 'touch waiting; exec python3 -c "$0" late.sock', CALL)
    wait_until((machine.root / "waiting").exists, "the client to start")
    serve(server, "early.sock")
    passes(server, "mv early.sock late.sock")
    assert server.result(client).out == "job\n"


@GUARDED
@MODES
def test_the_hosts_socket_stays_closed_beside_a_jobs(each_user, mode):
    server = sandboxed(each_user, networkAccess=mode)
    root = each_user.root
    with listen_on_host(root / "host.sock") as early:
        serve(server, "job.sock", "host-replaces.sock")
        client = server.start("python3", "-c", CALL, "job.sock", "host-late.sock")
        wait_until(lambda: server.poll(client).out, "the client to start")
        (root / "host-replaces.sock").unlink()
        with listen_on_host(root / "new") as late, listen_on_host(root / "host-replaces.sock") as replacing:
            (root / "new").rename(root / "host-late.sock")
            assert server.finish(client).out.split()[-1] == "PermissionError"
            answers = call(server, "job.sock", "host.sock", "host-replaces.sock")
            assert answers == ["job", "PermissionError", "PermissionError"]
            assert select.select([early, late, replacing], [], [], 0)[0] == []
        result = server.run("curl", "-s", "--unix-socket", "host.sock", "http://service/")
        assert "host.sock is the Unix socket of a program on the host" in result.text


@GUARDED
def test_another_servers_job_is_the_hosts_to_this_one(machine):
    first = sandboxed(machine)
    second = machine.ready()
    serve(first, "first.sock")
    serve(second, "second.sock")
    assert call(second, "second.sock", "first.sock") == ["job", "PermissionError"]


def test_other_connections_are_as_they_would_be_without_a_job(machine):
    put(machine.root / "plain")
    script = """
import os, socket, struct
own = socket.socket(socket.AF_UNIX)
own.bind("own.sock")
own.listen()
socket.socket(socket.AF_UNIX).connect("own.sock")
print(struct.unpack("3i", own.accept()[0].getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0] == os.getpid())
tcp = socket.create_server(("127.0.0.1", 0))
print(socket.socket().connect_ex(tcp.getsockname()))
print(*(socket.socket(socket.AF_UNIX).connect_ex(name) for name in ("missing", "plain", "\\0name", "x" * 107)))
print(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).connect_ex("job.sock"))"""
    server = sandboxed(machine)
    serve(server, "job.sock")
    assert server.run("python3", "-c", script).out == "True\n0\n2 111 111 2\n91\n"


def test_a_server_that_never_accepts_does_not_hold_up_the_launcher(machine):
    server = sandboxed(machine)
    deaf = "import socket, time; s = socket.socket(1); s.bind('deaf'); s.listen(0); print(1); time.sleep(600)"
    assert server.poll(server.start("python3", "-c", deaf), wait_ms=20000).out
    fill = "import socket; links = [socket.socket(1) for _ in range(3)]; print([s.connect_ex('deaf') for s in links])"
    assert server.run("python3", "-c", fill).out == f"[0, {errno.EAGAIN}, {errno.EAGAIN}]\n"
