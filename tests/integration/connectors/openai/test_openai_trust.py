"""The openai connector's settings and key, whom it will talk to, and what doctor says of them."""

import base64
import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support import tunnel_faults as faults
from support.machine import SANITIZED
from support.openai import PING, Rig
from support.processes import descendants, read_proc
from support.stall import Stall
from support.tunnel import make_certificate

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def refusal(rig, **settings):
    server = rig.serve(**settings)
    assert server.wait() == 1 and not rig.tunnel.calls
    return server.log


def test_a_bad_setting_stops_start_up_with_its_cure(rig):
    here = f"127.0.0.1:{rig.tunnel.port}"
    (rig.machine.config / "empty.pem").touch()
    for settings, words in [
        *(({"tunnel_id": each}, "create a tunnel") for each in (..., "", None, 7)),
        *(({"tunnel_id": each}, "copy just the id") for each in (" ", "a\n", "a" * 300)),
        *(
            ({"base_url": each}, "write it as https://")
            for each in (
                here,
                f"ftp://{here}",
                f"https://a:b@{here}",
                f"https://{here}?a",
                f"https://{here}/a b",
            )
        ),
        ({"tunnel_id": "sk-hidden"}, "tunnel_id holds an API key"),
        ({"proxy": here}, "write it as http://"),
        ({"proxy": f"https://user:hidden@{here}"}, "write it as http://"),
        ({"ca_file": "missing.pem"}, f"{rig.machine.config}/missing.pem: No such file"),
        ({"ca_file": "empty.pem"}, "PEM certificates"),
        ({"organization_id": "a\r\nb: c"}, "copy just the id"),
        ({"poll_limit": 26}, "from 1 to 25"),
        ({"poll_timeout_ms": "15000"}, "without quotes"),
        ({"api_key": "hidden"}, 'there is no setting "api_key"'),
    ]:
        log = refusal(rig, **settings)
        assert words in log and "openai.json" in log and "hidden" not in log, settings


def test_plain_http_may_not_leave_the_machine(rig):
    # With no key it cannot dial, even if the setting were let by.
    rig.key_file.write_text("")
    assert "would send the key unencrypted" in refusal(rig, base_url="http://localhost.invalid")
    plain = f"http://127.0.0.1:{rig.tunnel.port}"
    assert "would receive the key unencrypted" in refusal(
        rig, base_url=plain, proxy="http://proxy.invalid:1"
    )


def test_a_missing_or_unusable_key_stops_start_up_with_its_cure(rig):
    for content, words in [
        (b"", "is empty"),
        (b" \r\n", "is empty"),
        (b"hidden\nhidden", "more than one word"),
        (b"hidden\0", "not visible ASCII"),
        ("hidden".encode("utf-16"), "UTF-16"),
        (b"hidden" * 1000, "longer than"),
    ]:
        rig.key_file.write_bytes(content)
        log = refusal(rig)
        assert (
            words in log and "descriptor 3" in log and "save the key" in log and "hidden" not in log
        )
    done = rig.machine.sonbal("--connector", "openai")
    assert (
        done.returncode == 1
        and "there is no API key" in done.stderr
        and "--credential-file" in done.stderr
    )


def test_a_key_that_is_late_is_not_blamed_on_its_file(rig):
    rig.key_file.unlink()
    os.mkfifo(rig.key_file)
    with open(rig.key_file, "r+b", buffering=0):
        assert "did not end within 5 s; have its writer" in refusal(rig)


@pytest.mark.parametrize("form", ["{}", "\ufeff {} \r\n\r\n"])
def test_a_key_file_may_be_saved_in_any_way(rig, form):
    rig.key_file.write_bytes(form.format(rig.tunnel.key).encode())
    rig.configure()
    rig.machine.serve(
        "--connector", "openai", "--credential-file", rig.key_file, stdin=subprocess.DEVNULL
    )
    rig.ping()


def memory_holds(pid, text, in_stacks=True):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        after_guard = False
        for line in read_proc(pid, "maps").decode().splitlines():
            span, access = line.split()[:2]
            start, end = (int(each, 16) for each in span.split("-"))
            is_stack = after_guard or line.endswith("[stack]")
            after_guard = access == "---p" and end - start <= 65536
            if access.startswith("rw") and (in_stacks or not is_stack):
                memory.seek(start)
                if text.encode() in memory.read(end - start):
                    return True
    return False


@needs_root
def test_the_key_is_out_of_a_commands_reach(unprivileged):
    with Rig(unprivileged) as rig:
        key = rig.tunnel.key
        rig.configure()
        give_to_user = unprivileged.give_to_user
        unprivileged.give_to_user = lambda: (give_to_user(), os.chown(rig.key_file, 0, 0))
        pid = rig.launch().pid
        client = rig.client
        client.rotate(unprivileged.root)
        for path in rig.key_file, *(f"/proc/{pid}/{name}" for name in ("fd/3", "environ", "mem")):
            assert "Permission denied" in client.run("cat", str(path)).err
        assert client.sh("ls /proc/$$/fd").out.split() == ["0", "1", "2"]
        client.run("env")
        client.start("sleep", "100")
        family = descendants(pid)
        assert family
        for each in pid, *family:
            assert key.encode() not in read_proc(each, "cmdline") + read_proc(each, "environ")
            assert rig.key_file not in [
                path.resolve() for path in Path(f"/proc/{each}/fd").iterdir()
            ]
        if not SANITIZED:  # Its shadow memory is too large to read.
            assert memory_holds(pid, key) and not any(memory_holds(each, key) for each in family)
        assert key not in rig.server.log and not any(
            key.encode() in call.body for call in rig.tunnel.calls
        )


@needs_root
@pytest.mark.skipif(SANITIZED, reason="its shadow memory is too large to read")
@pytest.mark.parametrize("names", ["IP:127.0.0.1", None], ids=["TLS", "plain"])
def test_the_key_is_wiped_at_exit(machine, names):
    with Rig(machine, names=names) as rig:
        stall = Stall(machine, "destroy")
        # Freeing memory overwrites its first bytes, so the end is what a missed wipe would leave.
        end = rig.tunnel.key[-24:]
        rig.configure()
        server = rig.launch(*stall.arguments)
        rig.ping()
        rig.tunnel.inject("poll", faults.status(401))  # Its body quotes the key.
        rig.await_log("key refused")
        assert memory_holds(server.pid, end, in_stacks=False)
        server.process.terminate()
        with stall.at("destroy"):
            server.process.send_signal(signal.SIGSTOP)
            try:
                # The kernel and the loader save registers on stacks, out of any program's sight.
                assert not memory_holds(server.pid, end, in_stacks=False)
            finally:
                server.process.kill()
                server.wait()


@pytest.mark.parametrize(
    "names, host, trusted, words",
    [
        ("IP:127.0.0.1", "127.0.0.1", False, "self-signed certificate"),
        ("DNS:localhost", "127.0.0.1", True, "IP address mismatch"),
        ("IP:127.0.0.1,DNS:other.invalid", "localhost", True, "hostname mismatch"),
    ],
)
def test_a_wrong_certificate_never_gets_the_key(machine, names, host, trusted, words):
    with Rig(machine, names=names) as rig:
        settings = {
            "base_url": f"https://{host}:{rig.tunnel.port}",
            **({} if trusted else {"ca_file": ...}),
        }
        code, printed = rig.doctor(**settings)
        assert code == 1 and words in printed and "ca_file" in printed
        rig.serve(**settings)
        rig.await_log(f"retrying: TLS failed with {host}:{rig.tunnel.port}: {words}")
        assert not rig.tunnel.calls


def test_ca_file_adds_to_the_systems_trust(rig):
    rig.configure(ca_file=str(make_certificate(rig.machine.folder, "DNS:other.invalid")[0]))
    rig.launch(env={"SSL_CERT_FILE": rig.tunnel.settings["ca_file"]})
    rig.ping()


def test_only_the_configured_proxy_is_used(rig):
    with faults.Proxy(rig.tunnel.port) as proxy, faults.Proxy(rig.tunnel.port) as unasked:
        names = "http_proxy", "https_proxy", "all_proxy"
        environment = {
            name: f"http://{unasked.address}" for each in names for name in (each, each.upper())
        }
        rig.configure()
        direct = rig.launch(env=environment)
        rig.ping()
        direct.close()
        rig.configure(
            proxy=f"http://me:p%40ss@{proxy.address}",
            base_url=f"https://localhost:{rig.tunnel.port}",
        )
        rig.launch(env={**environment, "no_proxy": "*"})
        rig.ping()
        assert len(proxy.heads) >= 2 and not unasked.heads
        for head in proxy.heads:
            assert head.startswith(f"CONNECT localhost:{rig.tunnel.port} HTTP/1.1\r\n")
            assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:p@ss').decode()}\r\n" in head
        assert rig.tunnel.key not in "".join(proxy.heads) + proxy.carried.decode("latin-1")
        assert not any("Proxy-Authorization" in call.headers for call in rig.tunnel.calls)


@pytest.mark.parametrize(
    "reply, words",
    [
        (b"HTTP/1.1 407 Who\r\nContent-Length: 3\r\n\r\nwho", "HTTP 407"),
        (b"HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 204 Forged\r\n\r\n", "the reply is not HTTP"),
        (b"HTTP/1.1 200", "the peer closed the connection"),
    ],
)
def test_a_proxy_that_refuses_is_not_gone_around(rig, reply, words):
    with faults.Proxy(rig.tunnel.port, reply) as proxy:
        code, printed = rig.doctor(proxy=f"http://me:hidden@{proxy.address}")
        assert code == 1 and f"no passage through the proxy {proxy.address}: {words}" in printed
        assert "hidden" not in printed and not rig.tunnel.calls


@contextlib.contextmanager
def private_names(rig):
    """Yields a launcher under which names come from `hosts`, then from a silent server of ours."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace")
    folder = rig.machine.folder
    address = f"127.53.{rig.tunnel.port >> 8}.{rig.tunnel.port & 255}"
    (folder / "hosts").write_text("")
    (folder / "nsswitch.conf").write_text("passwd: files\nhosts: files dns\n")
    (folder / "resolv.conf").write_text(f"nameserver {address}\noptions timeout:30 attempts:5\n")
    script = 'for f in hosts nsswitch.conf resolv.conf; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@"'
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as name_server:
        name_server.bind((address, 53))
        name_server.settimeout(60)
        yield ["unshare", "--mount", "sh", "-c", script, folder], name_server


@needs_root
def test_a_silent_name_server_holds_up_no_answer_and_no_stop(machine):
    with Rig(machine, names="DNS:tunnel.test") as rig, private_names(rig) as (before, name_server):
        rig.configure(base_url=f"https://tunnel.test:{rig.tunnel.port}")
        server = rig.launch(before=before)
        name_server.recv(512)
        server.close()

        # Nothing listens on the first address, so the second must be tried.
        (machine.folder / "hosts").write_text("::1 tunnel.test\n127.0.0.1 tunnel.test\n")
        rig.launch(before=before)
        rig.ping()
        (machine.folder / "hosts").write_text("")
        for _ in range(3):
            rig.tunnel.hang_up()
            rig.tunnel.inject("response", faults.reset)
            rig.tunnel.inject("poll", faults.reset)
            rig.ping()
        assert "cannot look up" not in rig.server.log


@needs_root
def test_doctor_names_a_failed_lookup(rig):
    with private_names(rig) as (before, _):
        (rig.machine.folder / "nsswitch.conf").write_text("passwd: files\nhosts: files\n")
        code, printed = rig.doctor(before, base_url=f"https://tunnel.test:{rig.tunnel.port}")
    assert code == 1 and "name lookup" in printed and "cannot look up tunnel.test" in printed


def test_doctor_passes_each_step_and_takes_no_command(rig):
    rig.tunnel.send(PING)
    _, printed = rig.doctor()
    for words in (
        "openai.json",
        "descriptor 3",
        "found 127.0.0.1",
        "verified the certificate",
        rig.tunnel.id,
    ):
        assert words in printed
    assert [call.route for call in rig.tunnel.calls] == ["record"]


def test_doctor_names_the_step_that_fails(rig):
    def failure(**settings):
        code, printed = rig.doctor(**settings)
        assert code == 1 and rig.tunnel.key not in printed
        assert sum(line.startswith("failed ") for line in printed.splitlines()) == 1
        return printed

    assert "create a tunnel" in failure(tunnel_id="")
    assert "tunnel not found (HTTP 404)" in failure(tunnel_id="another")
    assert "remove /v1 from" in failure(base_url=rig.tunnel.settings["base_url"] + "/v1/")
    rig.tunnel.inject("record", faults.body(b"<html>"))
    assert "not the tunnel service's JSON" in failure()
    rig.key_file.write_text("sk-wrong")
    assert (
        "key refused (HTTP 401 invalid_api_key)" in (printed := failure())
        and "sk-wrong" not in printed
    )
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "Connection refused" in failure(
            base_url=f"https://127.0.0.1:{deaf.getsockname()[1]}"
        )
    rig.key_file.write_text("")
    assert "descriptor 3 is empty" in failure()


def test_the_service_manager_hears_of_readiness_and_of_each_state(rig):
    path = str(rig.machine.folder / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(path)
        manager.settimeout(60)
        rig.tunnel.inject("poll", faults.status(503))
        rig.tunnel.send(PING)
        rig.configure()
        rig.launch(env={"NOTIFY_SOCKET": path})
        heard = ""
        while not all(words in heard for words in ("READY=1", "retrying: ", "connected to")):
            heard += manager.recv(4096).decode() + "\n"
        assert heard.index("retrying: ") < heard.index("connected to") and "STATUS=" in heard
