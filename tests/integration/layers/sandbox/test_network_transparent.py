"""Programs that ignore the proxy variables. Every name leads to a server of the test's own."""

import socket
from pathlib import Path

import pytest
from support.clients import NODE
from support.name_server import NameServer
from support.origins import REMOTE, Origin, allow, deny, reserve_port
from support.processes import wait_until
from support.sandbox import put, rule, sandboxed

# For each HOST:PORT, prints the body of /hello, or the name of the error that the connection got.
GET = """
import socket, sys
for target in sys.argv[1:]:
    host, port = target.split(":")
    try:
        link = socket.create_connection((host, int(port)), timeout=20)
    except OSError as error:
        print(type(error).__name__)
        continue
    link.sendall(b"GET /hello HTTP/1.0\\r\\n\\r\\n")
    print(link.makefile().read().split()[-1])
"""
REFUSED = "ConnectionRefusedError"


@pytest.fixture
def origin(tmp_path):
    with Origin(tmp_path / "origin", REMOTE) as origin:
        yield origin


@pytest.fixture
def local(tmp_path):
    with Origin(tmp_path / "local", "127.0.0.1") as origin:
        yield origin


@pytest.fixture
def names():
    with NameServer() as names:
        yield names


def serve(machine, names, *rules, hosts="", resolver="", **settings):
    machine.configure("sandbox", enabled=True, rules=list(rules), **settings)
    return machine.ready(launcher=names.launcher(machine, hosts, resolver))


def get(server, *targets):
    result = server.run("python3", "-c", GET, *targets)
    assert result["exit_code"] == 0, result.text
    return result.out.split(), result


def start_site(server, machine, port, address):
    put(machine.root / "hello", "inside")
    job = server.start("python3", "-m", "http.server", "--bind", address, str(port))
    assert "Serving" in server.poll(job, wait_ms=20000).out


def test_a_program_that_ignores_the_proxy_reaches_only_what_is_allowed(machine, names, origin, tmp_path):
    allowed = f"db.test:{origin.port}"
    server = serve(machine, names, allow(allowed, f"*.wild.test:{origin.port}"))
    with Origin(tmp_path / "second", REMOTE) as second:
        refused = [f"other.test:{origin.port}", f"db.test:{second.port}", f"a.wild.test:{origin.port}"]
        answers, result = get(server, allowed.upper(), *refused)
    assert answers == ["hello", REFUSED, REFUSED, REFUSED]
    assert result["network_denied"] == refused and origin.requests == ["/hello"]


def test_a_refused_name_reaches_no_name_server(machine, names, origin):
    rules = deny("up.wild.test"), allow(f"db.test:{origin.port}", "*.wild.test")
    server = serve(machine, names, *rules)
    answers, result = get(server, "secret.other.test:443", "up.wild.test:443", f"db.test:{origin.port}")
    assert answers == [REFUSED, REFUSED, "hello"]
    assert result["network_denied"] == ["secret.other.test:443", "up.wild.test:443"]
    assert server.run("curl", "-s", "http://proxied.other.test/")["network_denied"] == ["proxied.other.test:80"]
    assert names.names == {"db.test"}


def test_a_name_that_is_only_looked_up_is_reported_too(machine, names):
    server = serve(machine, names, allow("db.test:5432"))
    result = server.sh("getent ahostsv4 secret.other.test && getent ahostsv4 db.test")
    assert result["exit_code"] == 0 and result["network_denied"] == ["secret.other.test"]
    assert "gave db.test a placeholder address" in result.text and names.names == set()


def test_the_hosts_own_resolver_settings_apply_after_the_verdict(machine, names, origin):
    targets = [f"{name}:{origin.port}" for name in ("listed.test", "short", "db.test")]
    resolver = "search corp.test\noptions ndots:5\n"
    server = serve(machine, names, allow(*targets), hosts=f"{REMOTE} listed.test\n", resolver=resolver)
    answers, result = get(server, *targets)
    assert answers == ["hello"] * 3 and "network_denied" not in result
    assert names.names == {"short.corp.test", "db.test.corp.test"}


def test_connect_fails_as_it_would_outside_when_an_allowed_host_is_down(machine, names):
    with reserve_port() as holder:
        targets = ["db.test:%d" % holder.getsockname()[1], "missing.test:443"]
        answers, result = get(serve(machine, names, allow(*targets)), *targets, "no.invalid:80")
    assert answers == [REFUSED, REFUSED, "gaierror"] and "network_denied" not in result
    assert f"allows {targets[0]}, but it cannot be reached: connection refused" in result.text
    assert "allows missing.test:443, but it cannot be reached: unknown node" in result.text


def test_a_job_can_listen_on_the_port_of_an_allowed_host(machine, names, origin):
    target = f"db.test:{origin.port}"
    server = serve(machine, names, allow(target))
    assert get(server, target)[0] == ["hello"]
    start_site(server, machine, origin.port, "0.0.0.0")
    answers, _ = get(server, target, f"localhost:{origin.port}", f"other.test:{origin.port}")
    assert answers == ["hello", "inside", REFUSED]


def test_a_refusal_goes_to_the_command_that_has_the_socket(each_user):
    server = sandboxed(each_user)
    put(each_user.root / "get.py", GET)
    wait = "until [ -e go ]; do sleep 0.02; done"
    older = server.start("sh", "-c", f"{wait}; (env -i python3 get.py older.test:22); true")
    newer = server.start("sh", "-c", "echo ready; sleep 600")
    assert server.poll(newer, wait_ms=20000).out
    assert get(server, "own.test:5432")[1]["network_denied"] == ["own.test:5432"]
    put(each_user.root / "go")
    assert server.finish(older)["network_denied"] == ["older.test:22"]
    assert "network_denied" not in server.poll(newer)


def test_a_name_for_loopback_is_the_sandboxs_own_unless_a_rule_says_otherwise(machine, names, local):
    with reserve_port() as holder:
        port = holder.getsockname()[1]
        hosts = "127.0.0.1 app.test db.test\n"
        server = serve(machine, names, allow(f"db.test:{local.port}"), hosts=hosts)
        answers, result = get(server, f"app.localhost:{port}")
        assert answers == [REFUSED] and "network_denied" not in result
        start_site(server, machine, port, "127.0.0.1")
        assert get(server, f"app.localhost:{port}", f"app.test:{port}")[0] == ["inside"] * 2
    answers, result = get(server, f"db.test:{local.port}", f"app.test:{local.port}")
    assert answers == ["hello", REFUSED] and result["network_denied"] == [f"app.test:{local.port}"]
    assert names.names == set()


def test_a_rule_for_one_name_under_localhost_serves_no_other(each_user, local):
    allowed, other = (f"{name}.localhost:{local.port}" for name in ("api", "admin"))
    answers, result = get(sandboxed(each_user, allow(allowed)), allowed, other)
    assert answers == ["hello", REFUSED] and result["network_denied"] == [other]


def test_many_connections_at_once_each_carry_their_own_bytes(machine, local):
    script = f"""
import concurrent.futures, http.client
def get(number):
    link = http.client.HTTPConnection("api.localhost", {local.port}, timeout=30)
    link.request("GET", f"/{{number}}")
    return link.getresponse().read() == b"%d " % number * 30000
print(sum(concurrent.futures.ThreadPoolExecutor(40).map(get, range(40))))"""
    for number in range(40):
        (local.folder / str(number)).write_bytes(b"%d " % number * 30000)
    server = sandboxed(machine, allow(f"api.localhost:{local.port}"))
    assert server.run("python3", "-c", script).out == "40\n"


def test_a_new_deny_resets_a_connection_that_bypassed_the_proxy(machine):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)
        port = listener.getsockname()[1]
        server = sandboxed(machine, allow(f"db.localhost:{port}"))
        job = server.start("bash", "-c", f"cat </dev/tcp/db.localhost/{port}")
        with listener.accept()[0] as connection:
            connection.sendall(b"open")
            wait_until(lambda: server.poll(job).out, "the greeting")
            machine.configure("sandbox", enabled=True, rules=[deny("db.localhost")])
            assert "reset" in server.finish(job).text


def test_other_records_and_other_udp_fail_instead_of_seeming_empty(machine):
    script = """
import socket
link = socket.socket(type=socket.SOCK_DGRAM)
link.settimeout(20)
link.connect(("198.18.0.53", 53))
for junk in b"", b"x" * 11, b"\\xff" * 600, b"ab\\1\\0\\0\\1" + bytes(6) + b"\\x3fshort":
    link.send(junk)
for kind in 1, 28, 33:
    link.send(b"ab\\1\\0\\0\\1" + bytes(6) + b"\\2db\\4test\\0\\0" + bytes([kind, 0, 1]))
    reply = link.recv(512)
    print(reply[3] & 15, reply[7])
link = socket.socket(type=socket.SOCK_DGRAM)
link.sendto(b"x", ("198.18.0.53", 123))"""
    result = sandboxed(machine).run("python3", "-c", script)
    assert result.out == "0 1\n0 0\n5 0\n" and "unreachable" in result.text


@pytest.mark.skipif(not NODE, reason="needs Node.js")
def test_node_fetches_by_name(machine, names, origin):
    toolchain = rule("fs_read", "allow", Path(NODE).resolve().parents[1])
    server = serve(machine, names, toolchain, allow(f"api.test:{origin.port}"))
    script = f"fetch('http://api.test:{origin.port}/hello').then((r) => r.text()).then(console.log)"
    assert server.run("env", "-i", str(Path(NODE).resolve()), "-e", script).out == "hello\n"
