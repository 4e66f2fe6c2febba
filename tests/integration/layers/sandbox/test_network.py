"""The proxy and the forwarded ports, through the real sandbox.

Every target is a server of the test's own. Names are under .localhost, which needs no lookup.
"""

import json
import re
import shlex
import socket
import urllib.request
from pathlib import Path

import pytest
from support.addresses import with_hosts
from support.machine import SONBAL, SOURCE
from support.origins import REMOTE, Origin, allow, deny, reserve_port
from support.processes import wait_until
from support.sandbox import project_file, put

# Prints the proxy's status for a CONNECT to each argument, spelled as it is given.
CONNECT = """
import os, socket, sys
for target in sys.argv[1:]:
    with socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2]))) as s:
        s.sendall(f"CONNECT {target} HTTP/1.1\\r\\n\\r\\n".encode())
        print(s.makefile().readline().split()[1])
"""
DEV_SERVER = ["python3", "-m", "http.server", "--bind", "127.0.0.1"]


@pytest.fixture
def local(tmp_path):
    with Origin(tmp_path / "local", "127.0.0.1") as origin:
        yield origin


@pytest.fixture
def remote(tmp_path):
    with Origin(tmp_path / "remote", REMOTE) as origin:
        yield origin


def set_rules(machine, *rules, **settings):
    machine.configure("sandbox", enabled=True, rules=list(rules), **settings)


def statuses(server, port, *hosts):
    result = server.run("python3", "-c", CONNECT, *(f"{host}:{port}" for host in hosts))
    assert result["exit_code"] == 0, result
    return [int(word) for word in result.out.split()], result


def curl(server, *arguments):
    return server.run("curl", "-sS", *arguments)


def test_a_refusal_names_the_rule_that_then_allows_it(each_user, remote):
    set_rules(each_user)
    server = each_user.ready()
    refused = curl(server, "-w", "%{http_code}", f"{remote.url}/hello")
    assert refused.out.endswith("403") and "no rule allows it" in refused.out
    assert refused["network_denied"] == [remote.target]
    assert remote.requests == []

    quiet = curl(server, "-o", "/dev/null", f"{remote.url}/hello")
    line = re.search(r"sonbal (allow .*)", quiet.text)[1]
    assert each_user.sonbal(*shlex.split(line), cwd="/").returncode == 0
    allowed = curl(server, f"{remote.url}/hello")
    assert allowed.out == "hello" and "network_denied" not in allowed


@pytest.mark.parametrize("mode", ["DEFAULT_BLOCKED", "COMMON_DEPENDENCIES"])
def test_nothing_on_the_host_is_reached_around_the_proxy(each_user, local, remote, mode):
    set_rules(each_user, networkAccess=mode)
    server = each_user.ready()
    for origin in local, remote:
        assert curl(server, "--noproxy", "*", origin.url)["exit_code"] == 7
        assert curl(server, "--noproxy", "", origin.url)["network_denied"] == [origin.target]
        assert origin.requests == []
    routes = server.run("cat", "/proc/net/route")
    assert routes["exit_code"] == 0 and routes.out.splitlines()[1:] == []


def test_default_allowed_is_the_hosts_network(machine, local):
    set_rules(machine, networkAccess="DEFAULT_ALLOWED")
    result = machine.ready().sh(f'echo "[$http_proxy]"; curl -sS {local.url}/hello')
    assert result.out == "[]\nhello"


def test_the_first_rule_decides_however_a_name_is_spelled(machine, local):
    port = local.port
    wildcard, upload = allow(f"*.Example.localhost:{port}"), deny(f"up.example.localhost:{port}")
    set_rules(machine, upload, wildcard, allow(local.target))
    server = machine.ready()
    allowed = ["a.example.localhost", "A.b.EXAMPLE.localhost."]
    refused = ["up.example.localhost", "UP.example.localhost.", "evilexample.localhost"]
    codes, result = statuses(server, port, *allowed, *refused, "example.localhost")
    assert codes == [200, 200, 403, 403, 403, 403]
    assert result["network_denied"] == [
        f"{name}example.localhost:{port}" for name in ("up.", "evil", "")
    ]
    set_rules(machine, allow(local.target), wildcard, upload)
    assert statuses(server, port, "up.example.localhost")[0] == [200]


def test_a_wildcard_never_reaches_loopback_but_an_exact_name_does(machine, local):
    set_rules(machine, allow(f"*.app.localhost:{local.port}", f"b.app.localhost:{local.port}"))
    codes, result = statuses(machine.ready(), local.port, "a.app.localhost", "b.app.localhost")
    assert codes == [403, 200]
    assert "exact rule" in result.text


def test_every_spelling_of_an_address_meets_the_same_rule(machine, remote):
    spellings = [REMOTE, "127.2", "2130706434", "0x7f.0.0.2", "0177.0.0.02", "[::ffff:7f00:2]"]
    set_rules(machine, deny(remote.target), allow(f"[::ffff:{REMOTE}]:{remote.port}"))
    server = machine.ready()
    codes, result = statuses(server, remote.port, *spellings)
    assert set(codes) == {403} and result["network_denied"] == [remote.target]
    set_rules(machine, allow(remote.target))
    assert set(statuses(server, remote.port, *spellings)[0]) == {200}


def test_a_projects_deny_comes_before_the_operators_allow(machine, remote):
    set_rules(machine, allow(remote.target))
    path = project_file(machine.root, rules=[deny(remote.target)])
    server = machine.ready()
    refused = curl(server, remote.url)
    assert f"a deny rule matches it first ({path}:1)" in refused.out
    assert any(f"({path}:1)" in note for note in refused["notes"])
    assert curl(server, "--noproxy", "*", remote.url)["exit_code"] == 7


def test_a_rule_that_denies_a_names_address_is_named_by_its_line(machine, local):
    rules = [deny("other.example"), deny(f"127.0.0.1:{local.port}", f"[::1]:{local.port}")]
    rules.append(allow(f"app.localhost:{local.port}"))
    lines = ",\n".join(map(json.dumps, rules))
    path = put(machine.config / "sandbox.json", f'{{"enabled": true, "rules": [\n{lines}]}}')
    codes, result = statuses(machine.ready(), local.port, "app.localhost")
    assert codes == [403] and f"({path}:3)" in result.text


def test_a_job_has_its_own_refusals_and_follows_new_rules(machine, local, remote):
    set_rules(machine)
    server = machine.ready()
    job = server.start("sh", "-c", f"until curl -fs {remote.url}/hello; do sleep 0.05; done")
    wait_until(
        lambda: server.call("poll_process", job_id=job["job_id"]).get("network_denied"), "a refusal"
    )
    assert curl(server, "--noproxy", "", local.url)["network_denied"] == [local.target]
    set_rules(machine, allow(remote.target))
    finished = server.finish(job)
    assert (finished.out, finished["network_denied"]) == ("hello", [remote.target])


def test_an_allowed_host_that_is_down_is_not_a_refusal(machine):
    with reserve_port() as holder:
        target = "127.0.0.1:%d" % holder.getsockname()[1]
        set_rules(machine, allow(target))
        result = curl(machine.ready(), "--noproxy", "", f"http://{target}/")
    assert "connection refused" in result.out and "network_denied" not in result


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_rule_forwards_a_loopback_port_until_it_is_removed(each_user, local, host):
    set_rules(each_user, allow(f"{host}:{local.port}"))
    server = each_user.ready()
    assert curl(server, f"http://localhost:{local.port}/hello").out == "hello"
    assert curl(server, f"{local.url}/hello").out == "hello"
    set_rules(each_user)
    assert curl(server, f"{local.url}/hello")["exit_code"] == 7


def fetch(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(f"http://127.0.0.1:{port}/page", timeout=20).read()
    except OSError:
        return None


def test_a_dev_server_is_reached_by_the_next_call_and_once_published_by_the_host(each_user):
    (each_user.root / "page").write_text("served")
    with reserve_port() as holder:
        port = holder.getsockname()[1]
        set_rules(each_user)
        server = each_user.ready()
        server.start(*DEV_SERVER, str(port))
        wait_until(lambda: curl(server, f"http://localhost:{port}/page").out == "served", "the job")
        assert fetch(port) is None

        # The rule for the same port must not make it lead to itself.
        workspaces = {str(each_user.root): {"publishPorts": [port]}}
        set_rules(each_user, allow(f"localhost:{port}"), workspaces=workspaces)
        assert wait_until(lambda: fetch(port), "the port to be published") == b"served"
        with pytest.raises(ConnectionRefusedError):  # It does not listen on every address.
            socket.create_connection((REMOTE, port))
        set_rules(each_user)
        wait_until(lambda: fetch(port) is None, "the port to close")


@pytest.mark.skipif(not Path("/proc/net/if_inet6").exists(), reason="needs IPv6")
def test_a_dev_server_on_ipv6_alone_is_published(machine):
    (machine.root / "page").write_text("served")
    with reserve_port() as holder:
        port = holder.getsockname()[1]
        set_rules(machine, workspaces={str(machine.root): {"publishPorts": [port]}})
        machine.ready().start(*DEV_SERVER[:-1], "::1", str(port))
        assert wait_until(lambda: fetch(port), "the port to be published") == b"served"


def test_a_published_port_that_is_taken_is_reported_once_and_tried_again(machine):
    (machine.root / "page").write_text("served")
    with reserve_port() as holder, socket.socket() as rival:
        port = holder.getsockname()[1]
        rival.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        rival.bind(holder.getsockname())
        rival.listen()
        set_rules(machine, workspaces={str(machine.root): {"publishPorts": [port]}})
        server = machine.ready()
        for result in server.run("true"), server.run("true"):
            assert result["exit_code"] == 0 and f"cannot publish the sandbox's port {port}" in result.text
            assert "publishPorts" in result["notes"][0]
        assert server.log.count(f"cannot publish the sandbox's port {port}: address already") == 1
        rival.close()
        server.start(*DEV_SERVER, str(port))
        assert wait_until(lambda: fetch(port), "the port to be published") == b"served"
        assert "cannot publish" not in server.run("true").text


def test_commands_are_refused_while_a_job_holds_a_forwarded_port(machine, local):
    set_rules(machine)
    server = machine.ready()
    job = server.start(*DEV_SERVER, str(local.port))
    assert "Serving" in server.poll(job, wait_ms=20000).out
    set_rules(machine, allow(local.target))
    curl(server, f"{local.url}/hello").assert_error("sandbox_unavailable", local.port, "cancel the job")
    server.cancel(job)
    server.finish(job)
    assert curl(server, f"{local.url}/hello").out == "hello"


@pytest.mark.parametrize("address", ["203.0.113.7", "2001:db8::7"])
def test_a_wildcard_never_reaches_a_public_address_of_this_machine(machine, address):
    """The server is in a network of its own, where that address is on the loopback and nothing listens."""
    if ":" in address and not Path("/proc/net/if_inet6").exists():
        pytest.skip("needs IPv6")
    put(machine.folder / "hosts", f"{address} own.wild.test exact.test\n")
    script = f'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && ip address add {address} dev lo && exec "$@"'
    set_rules(machine, allow("*.wild.test", "exact.test"))
    server = machine.ready(launcher=[*with_hosts(machine), "unshare", "--net", "sh", "-c", script, "sh", SONBAL])
    codes, result = statuses(server, 80, "own.wild.test", "exact.test")
    assert codes == [403, 502] and "this machine's own" in result.text


def test_the_manual_has_the_built_in_list():
    source = (SOURCE / "runtime/egress/common.c").read_text().split("= {")[1]
    section = (SOURCE / "docs/sandbox-network.md").read_text().split("## The built-in list")[1]
    table = "".join(re.findall(r"^\|.*", section.split("\n## ")[0], re.M))
    assert re.findall(r"`(.+?)`", table) == re.findall(r'"(.+?)"', source) != []
