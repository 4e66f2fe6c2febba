"""Chaining to the proxy that the host must use. The test's own stands in for it."""

import base64
import json
import re
import select
import socket
import socketserver
import stat
import threading

import pytest
from support.name_server import NameServer
from support.origins import REMOTE, Origin, allow, deny
from support.processes import wait_until
from support.sandbox import CANARY, passes, project_file, sandboxed

PASSWORD = f"{CANARY}:@/"
LOGIN = base64.b64encode(f"ada:{PASSWORD}".encode()).decode()


class Chained(socketserver.BaseRequestHandler):
    """Takes every host for REMOTE. A tunnel to port 22 greets at once, and then echoes."""

    def handle(self):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := self.request.recv(1)):
            head += byte
        if not head:
            return
        method, target, _ = head.decode().split(None, 2)
        self.server.asked.append(f"{method} {target}")
        if f"Proxy-Authorization: Basic {LOGIN}\r\n".encode() not in head:
            self.request.sendall(b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\n\r\n")
        elif method != "CONNECT":
            # curl stops sending once it has an answer, so the body is read first.
            length = re.search(rb"(?i)\r\nContent-Length: *(\d+)", head)
            with self.request.makefile("rb") as stream:
                self.server.bodies.append(stream.read(int(length[1]) if length else 0))
            self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\ngateway")
        elif target.endswith(":80"):
            self.request.sendall(b"HTTP/1.1 403 Only port 443\r\nContent-Length: 0\r\n\r\n")
        elif target.endswith(":22"):
            self.request.sendall(b"HTTP/1.0 200 OK\r\n\r\ngreeting\n")
            self.read_rest()
        else:
            with socket.create_connection((REMOTE, int(target.split(":")[-1]))) as onward:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.request: onward, onward: self.request}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    def read_rest(self):
        rest = b""
        try:
            while data := self.request.recv(65536):
                rest += data
        except ConnectionResetError:
            pass
        return rest


@pytest.fixture
def upstream():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Chained) as server:
        server.daemon_threads = True
        server.asked, server.bodies = [], []
        server.address = "localhost:%d" % server.server_address[1]
        server.url = f"http://ada:{CANARY}%3A%40%2F@{server.address}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def origin(tmp_path):
    with Origin(tmp_path / "origin", REMOTE) as origin:
        yield origin


def test_every_way_out_is_chained_and_no_name_is_looked_up(machine, upstream, origin):
    target = f"a.corp.test:{origin.port}"
    rules = [allow(f"*.corp.test:{origin.port}", "git.test:22")]
    machine.configure("sandbox", enabled=True, rules=rules, upstreamProxy=upstream.url)
    with NameServer() as names:
        server = machine.ready(launcher=names.launcher(machine))
        for way in "", "--proxytunnel", "--noproxy '*'":
            assert passes(server, f"curl -fsS {way} http://{target}/hello") == "hello"
        assert passes(server, "bash -c 'head -1 </dev/tcp/git.test/22'") == "greeting\n"
        assert upstream.asked == [f"CONNECT {target}"] * 3 + ["CONNECT git.test:22"]
        assert names.names == set()


def test_a_refused_host_never_reaches_the_upstream_proxy(machine, upstream):
    server = sandboxed(machine, deny("b.test"), networkAccess="DEFAULT_ALLOWED", upstreamProxy=upstream.url)
    result = server.sh("curl -s http://b.test/; curl -s --noproxy '*' https://b.test/; curl -s http://a.test/")
    assert result["network_denied"] == ["b.test:80", "b.test:443"] and result.out.endswith("gateway")
    assert not any("b.test" in each for each in upstream.asked)


@pytest.mark.parametrize("mode", ["DEFAULT_BLOCKED", "DEFAULT_ALLOWED"])
def test_the_upstream_proxys_password_stays_outside(machine, upstream, mode):
    server = sandboxed(machine, allow("web.test"), networkAccess=mode, upstreamProxy=upstream.url)
    script = f"""env; cat /proc/*/environ {machine.config}/sandbox.json
        curl -sv http://web.test/; curl -sv -X TRACE http://web.test/"""
    result = server.sh(script)
    assert "gateway" in result.out and "no TRACE" in result.out
    shown = result.text + server.log + json.dumps(dict(server.call("ping")))
    shown += "".join(each.stdout + each.stderr for each in map(machine.sonbal, ["status", "doctor"]))
    assert CANARY not in shown and LOGIN not in shown


def test_a_plain_request_goes_whole_to_a_proxy_that_refuses_its_tunnel(machine, upstream):
    server = sandboxed(machine, allow("web.test"), upstreamProxy=upstream.url)
    script = "seq 100000 > body; curl -fsS -H Expect: --data-binary @body 'http://WEB.test/a?b'"
    assert passes(server, script) == "gateway"
    assert upstream.asked == ["CONNECT web.test:80", "POST http://web.test:80/a?b"]
    assert upstream.bodies == [(machine.root / "body").read_bytes()]


@pytest.mark.parametrize("when", ["at once", "after the answer"])
@pytest.mark.parametrize("body", ["\r\n", "Content-Length: 2\r\n\r\nab", "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"])
def test_a_second_request_never_follows_one_to_the_upstream_proxy(machine, upstream, when, body):
    first = f"POST http://web.test/ HTTP/1.1\r\n{body}".encode()
    second = b"GET http://other.test/ HTTP/1.1\r\n\r\n"
    parts = [first + second, b""] if when == "at once" else [first, second]
    script = f"""import os, socket
link = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2])))
link.sendall({parts[0]})
print(link.recv(999).split()[1].decode())
link.sendall({parts[1]})"""
    result = sandboxed(machine, allow("web.test"), upstreamProxy=upstream.url).run("python3", "-c", script)
    assert result.out == ("400\n" if when == "at once" else "200\n")
    if when != "at once":
        assert b"other.test" not in wait_until(lambda: upstream.bodies, "the body")[0]


@pytest.mark.parametrize("bypass", [[REMOTE], "a.test, 127.0.0.0/8", ["*"]])
def test_localhost_and_upstream_no_proxy_are_dialled_directly(machine, upstream, origin, tmp_path, bypass):
    with Origin(tmp_path / "local", "127.0.0.1") as local:
        rules = allow(origin.target, f"localhost:{local.port}")
        server = sandboxed(machine, rules, upstreamProxy=upstream.url)
        assert passes(server, f"curl -fsS --noproxy '' {local.url}/hello {origin.url}/hello") == "hellohello"
        assert upstream.asked == [f"CONNECT {origin.target}"]
        machine.configure("sandbox", enabled=True, rules=[rules], upstreamProxy=upstream.url, upstreamNoProxy=bypass)
        assert passes(server, f"curl -fsS {origin.url}/hello") == "hello" and len(upstream.asked) == 1


def test_a_name_in_upstream_no_proxy_covers_the_names_under_it(machine, upstream, origin):
    hosts = ["corp.test", "a.corp.test", "xcorp.test"]
    rules = [allow(*(f"{host}:{origin.port}" for host in hosts))]
    machine.configure("sandbox", enabled=True, rules=rules, upstreamProxy=upstream.url, upstreamNoProxy=[".Corp.test"])
    with NameServer() as names:
        server = machine.ready(launcher=names.launcher(machine))
        assert passes(server, "curl -fsS " + " ".join(f"{host}:{origin.port}/hello" for host in hosts)) == "hello" * 3
        assert names.names == set(hosts[:2]) and upstream.asked == [f"CONNECT xcorp.test:{origin.port}"]


def test_the_upstream_proxys_own_failure_is_named(machine, upstream):
    server = sandboxed(machine, allow("web.test"), upstreamProxy=f"http://ada:wrong@{upstream.address}")
    result = server.run("curl", "-s", "--noproxy", "*", "https://web.test/")
    assert result["exit_code"] == 7 and "network_denied" not in result
    assert f"upstreamProxy, {upstream.address}, answered with status 407" in result.text
    upstream.shutdown()
    upstream.server_close()
    assert f"upstreamProxy, {upstream.address}, failed: " in server.run("curl", "-s", "https://web.test/").text


def test_a_project_cannot_choose_the_upstream_proxy(machine, upstream, origin):
    project_file(machine.root, upstreamProxy=upstream.url)
    server = sandboxed(machine, allow(origin.target))
    assert passes(server, f"curl -fsS {origin.url}/hello") == "hello" and upstream.asked == []
    assert '"upstreamProxy" is ignored' in server.log


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"upstreamProxy": f"socks5://ada:{CANARY}@proxy.test"}, "must start with http://"),
        ({"upstreamProxy": f"http://ada:{CANARY}@proxy.test:0"}, "not a proxy's URL"),
        ({"upstreamProxy": f"http://ada:{CANARY}"}, "not a proxy's URL"),
        ({"upstreamProxy": "http://proxy.test/proxy.pac"}, "with no path"),
        ({"upstreamProxy": [CANARY]}, "upstreamProxy"),
        ({"upstreamNoProxy": ["http://a.test"]}, "it is not a host"),
    ],
)
def test_a_bad_setting_is_refused_without_showing_the_password(machine, settings, words):
    server = sandboxed(machine, **settings)
    result = server.run("true")
    result.assert_error("sandbox_unavailable", "sandbox.json:", words)
    assert CANARY not in result.text + server.log


def test_init_offers_the_proxy_in_its_environment(machine, upstream):
    machine.environment |= {"HTTPS_PROXY": upstream.url.removeprefix("http://"), "no_proxy": "a.test,<local>, ::1"}
    path = machine.config / "sandbox.json"
    offered = machine.sonbal("init", "--no-install")
    assert f"the proxy {upstream.address} from HTTPS_PROXY" in offered.stdout + offered.stderr
    assert not path.exists() or "upstreamProxy" not in path.read_text()
    accepted = machine.sonbal("init", "--no-install", "--yes")
    assert accepted.returncode == 0 and re.search('"<local>" in no_proxy is left out', accepted.stderr)
    saved = json.loads(path.read_text())
    assert (saved["upstreamProxy"], saved["upstreamNoProxy"]) == (upstream.url, ["a.test", "::1"])
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    again = machine.sonbal("init", "--no-install", "--yes")
    assert "HTTPS_PROXY" not in again.stdout + again.stderr
    assert not any(CANARY in each.stdout + each.stderr for each in (offered, accepted, again))
