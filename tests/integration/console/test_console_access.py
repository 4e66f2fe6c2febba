"""Who can reach `sonbal console`, and what it costs a server."""

import json
import os
import re
import signal
import socket
import subprocess
from contextlib import closing

import pytest

from support.console import Socket, console, websocket
from support.machine import SONBAL
from support.processes import wait_until
from support.sandbox import fails, passes, rule, sandboxed


@pytest.fixture
def running(machine):
    with console(machine) as process:
        yield process


def test_each_start_has_a_new_name_and_token_on_loopback_alone(machine, running):
    assert re.fullmatch(r"http://sonbal-[0-9a-f]{12}\.localhost:\d+/#[0-9a-f]{32}", running.url)
    listening = subprocess.check_output(["ss", "-Hltn", f"sport = :{running.port}"], text=True)
    addresses = {line.split()[3].rpartition(":")[0] for line in listening.splitlines()}
    assert "127.0.0.1" in addresses and addresses <= {"127.0.0.1", "[::1]"}
    assert running.token.encode() not in open(f"/proc/{running.pid}/cmdline", "rb").read()
    with console(machine) as other:
        assert other.token != running.token and other.host.split(".")[0] != running.host.split(".")[0]
    taken = machine.sonbal("console", "--port", str(running.port))
    assert taken.returncode == 1 and "choose another with --port" in taken.stderr
    assert machine.sonbal("console", "--port", "70000").returncode == 2
    assert "websockets" not in subprocess.check_output(["ldd", SONBAL], text=True)


def test_the_console_serves_only_its_page_under_its_own_name(running):
    with closing(Socket(running)) as page:
        assert "default-src 'none'" in page.head and "frame-ancestors 'none'" in page.head
        assert "unsafe" not in page.head and "cookie" not in page.head.lower()
        assert page.stream.read().endswith(b"</html>\n")
    for status, line, headers in [
        (403, "GET / HTTP/1.1", {"Host": f"localhost:{running.port}"}),
        (403, "GET / HTTP/1.1", {"Host": ""}),
        (404, "GET /../sonbal-console HTTP/1.1", {}),
        (405, "POST / HTTP/1.1", {"Content-Length": "0"}),
        (200, "GET /main.js HTTP/1.1", {"Cookie": "a=" + "b" * 8000}),
    ]:
        with closing(Socket(running, line, **headers)) as refused:
            assert refused.head.startswith(f"HTTP/1.1 {status} "), (line, headers)


def test_another_origin_gets_no_websocket(running):
    name = running.host.partition(":")[0]
    for headers in [{"Origin": f"http://{name}:3000"}, {"Origin": "null"}, {"Origin": ""},
                    {"Host": f"localhost:{running.port}"}]:
        with closing(websocket(running, **headers)) as connection:
            assert " 101 " not in connection.head, headers
    with closing(websocket(running)) as connection:
        assert connection.ask("overview")["servers"] == []


def test_without_the_token_nothing_is_shown_or_done(server, running):
    job = server.start("sleep", "100")["job_id"]
    with closing(websocket(running)) as trusted:
        [listed] = trusted.ask("overview")["servers"]
        stop = {"server": listed["name"], "job_id": job}
        for token in running.token[:-1], "0" * 32, json.dumps({"request": "stop", **stop}):
            with closing(websocket(running, token)) as stranger:
                assert stranger.receive() is None
        assert trusted.ask("overview")["servers"][0]["jobs"][0]["status"] == "running"
        assert trusted.ask("stop", **stop)["stopped"] == 1
    ending = wait_until(lambda: (r := server.call("poll_process", job_id=job))["status"] == "cancelled" and r, "its end")
    assert "the user stopped this" in ending.text


def test_bad_requests_get_errors_and_a_flood_is_cut_off(machine, running):
    with closing(websocket(running)) as connection:
        for request, fields in [("nothing", {}), ("undo", {"root": "--force", "step": 1}), ("diff", {"root": "/"}),
                                ("stop", {"server": "../.."}), ("answer", {"answer": "maybe"})]:
            assert "error" in connection.ask(request, **fields)
        connection.send("not JSON")
        assert "error" in connection.receive()
        seen = connection.ask("overview")["seen"]
        for _ in range(25):
            connection.send(json.dumps({"request": "overview", "seen": seen}))
        assert connection.receive() is None


def test_a_sandbox_cannot_reach_a_control_socket(machine):
    server = sandboxed(machine, rule("fs_write", "allow", machine.folder), networkAccess="DEFAULT_ALLOWED")
    assert passes(server, "touch ../opened; echo ran") == "ran\n"
    [path] = machine.state.glob("servers/*/control")
    connect = "python3 -Sc 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'"
    subprocess.run(f"{connect} {path}", shell=True, check=True)
    fails(server, f"{connect} {path}", f"cd {path.parent}", f"rm {path}", f"test -S /proc/self/root{path}")
    assert path.is_socket()


def test_a_command_reaches_the_consoles_port_only_on_the_hosts_network_and_never_its_token(machine, running):
    fetch = f"curl -sf -m 10 --connect-to ::127.0.0.1: http://{running.host}/"
    server = sandboxed(machine, rule("sandbox_network", "allow", f"*.localhost:{running.port}"))
    fails(server, f"{fetch} --noproxy '*'", f"curl -sf -m 10 --noproxy '' http://{running.host}/")
    machine.configure("sandbox", enabled=True, networkAccess="DEFAULT_ALLOWED")
    seen = passes(server, f"{fetch}; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ 2>&- | tr -d '\\0'")
    assert "</html>" in seen and "sonbal-console" not in seen and running.token not in seen
    assert subprocess.run(["grep", "-rqF", "-Dskip", "-f-", machine.folder], input=running.token, text=True).returncode == 1


def test_the_events_are_followed_across_a_rotation(machine, running):
    machine.state.mkdir(exist_ok=True)
    log = machine.state / "events.jsonl"
    log.write_text("one\ntw")
    with closing(websocket(running)) as connection:
        first = connection.ask("events")
        with log.open("a") as file:
            file.write("o\n")
        log.rename(machine.state / "events.1.jsonl")
        log.write_text("three\n")
        assert (first["lines"], connection.ask("events", cursor=first["cursor"])["lines"]) == ("one\n", "two\nthree\n")
        assert connection.ask("events")["lines"] == "one\ntwo\nthree\n"


def test_a_frozen_console_holds_up_no_server(machine, server, running):
    job = server.start("yes")["job_id"]
    with closing(websocket(running)) as connection, socket.socket(socket.AF_UNIX) as deaf:
        [listed] = connection.ask("overview")["servers"]
        request = {"request": "output", "server": listed["name"], "job_id": job}
        assert wait_until(lambda: connection.ask(**request)["stdout"]["skipped"], "a flood")
        connection.send(json.dumps(request))
        running.send_signal(signal.SIGSTOP)
        try:
            folder = os.open(machine.state / "servers" / listed["name"], os.O_RDONLY)
            deaf.connect(f"/proc/self/fd/{folder}/control")
            os.close(folder)
            deaf.sendall((json.dumps(request) + "\n").encode() * 200)
            assert [server.run("echo", "on").out for _ in range(20)] == ["on\n"] * 20
        finally:
            running.send_signal(signal.SIGCONT)
        assert len(connection.receive()["stdout"]["text"]) <= 32 * 1024
