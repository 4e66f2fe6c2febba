"""`sonbal status` on the tunnel and packaged services, and the control socket that it asks."""

import contextlib
import json
import os
import signal
import socket
import subprocess

import pytest
from support import tunnel_faults as faults
from support.machine import SONBAL
from support.openai import Rig


def status(machine):
    done = machine.sonbal("status", "--json")
    return done.returncode, json.loads(done.stdout)


def test_the_exit_status_follows_the_tunnel(rig):
    machine = rig.machine

    def verdict():
        code, report = status(machine)
        return code, report["tunnel"]

    assert verdict() == (0, "none")
    rig.configure(poll_timeout_ms=120000)
    assert verdict() == (3, "stopped")
    server = rig.launch()
    rig.tunnel.wait(lambda: rig.tunnel.calls, "a poll")
    assert verdict() == (3, "down"), "only a poll's reply proves the key"
    rig.ping()
    shown = machine.sonbal("status")
    assert shown.returncode == 0 and f"connected to 127.0.0.1:{rig.tunnel.port}" in shown.stdout
    rig.tunnel.choose_fault = lambda stage: faults.status(401) if stage == "poll" else None
    rig.tunnel.inject("poll", faults.status(401))
    rig.await_log("key refused")
    shown = machine.sonbal("status")
    assert shown.returncode == 3 and "key refused" in shown.stdout and rig.tunnel.key not in shown.stdout
    server.process.kill()
    server.wait()
    assert verdict() == (3, "stopped") and status(machine)[1]["services"] == []


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_sees_a_packaged_service_and_another_user_is_told_how_to(unprivileged, machine):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace")
    with Rig(unprivileged) as rig:
        server = rig.serve()
        rig.ping()
        machine.configure("openai", tunnel_id="tunnel_1")
        script = 'mount -t tmpfs none /var/lib && mkdir /var/lib/sonbal && mount --bind "$0" /var/lib/sonbal && "$@"'

        def run(*before):
            command = ["unshare", "--mount", "sh", "-c", script, unprivileged.state, *before, SONBAL, "status"]
            return subprocess.run(command, **machine.options(capture_output=True, text=True))

        done = run()
        assert done.returncode == 0 and f"Packaged service {server.pid}" in done.stdout, done.stdout + done.stderr
        subprocess.run(["chown", "-R", "4242", machine.folder], check=True)
        done = run("setpriv", "--reuid=4242", "--regid=4242", "--clear-groups")
        assert done.returncode == 4 and "sudo sonbal status" in done.stdout, done.stdout + done.stderr


def test_a_server_that_does_not_answer_is_shown_and_does_not_hang_status(machine, server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        assert "does not answer" in machine.sonbal("status").stdout
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_the_control_socket_is_private_and_no_caller_holds_up_the_server(machine):
    state = machine.state / ("long" * 40)
    server = machine.ready("--state-dir", state)
    job = server.start("sleep", "100", label="nap")
    [path] = state.glob("servers/*/control")
    assert path.stat().st_mode & 0o777 == 0o600 and path.parent.stat().st_mode & 0o777 == 0o700
    with contextlib.ExitStack() as stack:
        folder = os.open(path.parent, os.O_RDONLY)
        stack.callback(os.close, folder)

        def send(data):
            caller = stack.enter_context(socket.socket(socket.AF_UNIX))
            caller.connect(f"/proc/self/fd/{folder}/control")
            caller.sendall(data)
            return stack.enter_context(caller.makefile("rb"))

        for _ in range(20):
            send(b'{"request": "status"}\n' * 1000)  # These never read.
        assert server.run("true")["exit_code"] == 0
        assert send(b"x" * 4096).read() == b""
        lines = send(b'nonsense\n{"request": "status"}\n')
        assert "no known request" in json.loads(lines.readline())["error"]
        reply = json.loads(lines.readline())
        assert (reply["v"], reply["pid"], reply["connectors"]) == (1, server.pid, [{"name": "stdio", "state": "ready"}])
        assert [(each["job_id"], each["label"]) for each in reply["jobs"]] == [(job["job_id"], "nap")]
        server.close()
    assert not path.parent.exists()
