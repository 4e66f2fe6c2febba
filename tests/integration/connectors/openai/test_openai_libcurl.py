"""The tunnel's client certificate, and what libcurl would do if it were left to itself."""

import json
import ssl
import subprocess

import pytest

from support import tunnel_faults as faults
from support.machine import PREFIX, SONBAL
from support.project import write_rules
from support.tunnel import make_certificate


@pytest.fixture
def identity(rig):
    """Makes the tunnel demand a client certificate, and gives the settings that it accepts."""
    certificate, key = make_certificate(rig.machine.folder, "DNS:client.invalid")
    rig.tunnel.context.verify_mode = ssl.CERT_REQUIRED
    rig.tunnel.context.load_verify_locations(certificate)
    return {"client_certificate": str(certificate), "client_key": f"../{key.name}"}


def test_a_client_certificate_is_presented_and_is_read_only_once(rig, identity):
    code, printed = rig.doctor()
    assert code == 1 and "client_certificate" in printed and not rig.tunnel.calls
    code, printed = rig.doctor(**identity)
    assert "it is current" in printed and f"the key can read {rig.tunnel.id}" in printed
    with faults.Proxy(rig.tunnel.port) as proxy:
        rig.serve(proxy=f"http://{proxy.address}", **identity)
        rig.ping()
        (rig.machine.config / identity["client_key"]).unlink()
        rig.tunnel.hang_up()
        rig.tunnel.inject("poll", faults.reset)
        rig.ping()


def test_a_bad_client_certificate_stops_start_up_with_its_cure(rig, identity):
    folder = rig.machine.folder
    _, other_key = make_certificate(folder, "DNS:other.invalid")
    key = rig.machine.config / identity["client_key"]
    locked, exposed = folder / "locked.key", folder / "exposed.key"
    subprocess.run(["openssl", "pkey", "-in", key, "-aes128", "-passout", "pass:word", "-out", locked], check=True)
    exposed.write_bytes(key.read_bytes())
    exposed.chmod(0o644)
    for settings, words in [
        ({"client_key": ...}, "needs both"),
        ({"client_certificate": ...}, "needs both"),
        ({"client_certificate": "missing.pem"}, "missing.pem: No such file"),
        ({"client_key": "missing.key"}, "missing.key: No such file"),
        ({"client_key": str(other_key)}, "the certificate's own key"),
        ({"client_key": str(locked)}, "locked with a pass phrase"),
        ({"client_key": str(exposed)}, "chmod"),
        ({"base_url": f"http://127.0.0.1:{rig.tunnel.port}"}, "needs TLS"),
    ]:
        server = rig.serve(**{**identity, **settings})
        assert server.wait() == 1 and words in server.log and "openai.json" in server.log, server.log
    assert not rig.tunnel.calls


def test_a_certificate_and_key_saved_on_windows_work(rig, identity):
    for name in identity.values():
        path = rig.machine.config / name
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    rig.serve(**identity)
    rig.ping()


def test_a_sandboxed_command_cannot_read_the_client_key(rig, identity):
    key = (rig.machine.config / identity["client_key"]).rename(rig.machine.root / "identity.txt")
    write_rules(rig.machine, allowed=["cat"])
    (rig.machine.root / "plain.txt").write_text("plain")
    rig.configure(**{**identity, "client_key": str(key)})
    rig.launch("run")
    assert rig.client.call("run_process", argv=["cat", key.name, "plain.txt"]).out == "plain"


def test_the_tls_secrets_are_not_logged_on_request(rig):
    log = rig.machine.folder / "secrets"
    rig.configure()
    server = rig.launch(env={"SSLKEYLOGFILE": str(log)})
    rig.ping()
    server.close()
    assert not log.exists() or log.read_text() == ""


def test_libcurl_does_not_repeat_a_notification_by_itself(rig):
    client = rig.ready()
    rig.tunnel.inject("response", faults.close)  # On a connection that has served before.
    command = rig.tunnel.send(client.shell_call("until test -e go; do sleep 0.05; done", {"progressToken": 1}))
    rig.tunnel.wait(lambda: rig.posts(command), "the progress")
    (rig.machine.root / "go").touch()
    rig.tunnel.answer(command)
    assert [json.loads(call.body)["resp_type"] for call in rig.posts(command)] == ["jsonrpc_notify", "jsonrpc_response"]


def test_only_the_tunnel_links_libcurl():
    def links(path):
        return "libcurl" in subprocess.check_output(["readelf", "-d", path], text=True)

    files = SONBAL, *(PREFIX / "lib/sonbal/connectors").glob("*.so")
    assert [path.name for path in files if links(path)] == ["openai.so"]
