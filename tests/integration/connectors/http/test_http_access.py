"""Who may use the HTTP connector: the token, addresses, Host, Origin and TLS."""

import json
import os
import pty
import re
import shutil
import socket
import ssl
import subprocess

import pytest
from support.machine import SONBAL, SOURCE
from support.processes import read_proc, wait_until
from support.web import endpoint_of, is_pong, listen, refusal

TOKEN = "a-token-that-the-operator-chose"


def save_token(machine, contents=TOKEN.encode(), mode=0o600):
    path = machine.config / "token"
    path.write_bytes(contents)
    path.chmod(mode)
    return path


def make_certificate(machine, name="server"):
    certificate, key = machine.config / f"{name}.pem", machine.config / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [*command.split(), *names, "-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    return {"tls_certificate": str(certificate), "tls_key": str(key)}


def failed_start(machine, *arguments, **settings):
    machine.configure("http", **{"port": 0, **settings})
    done = machine.sonbal("--http", *arguments)
    assert done.returncode == 1 and "listening" not in done.stderr, done.stderr
    return done.stderr


def test_a_token_is_made_once_kept_private_and_never_logged(each_user):
    first = listen(each_user)
    assert re.fullmatch("[0-9A-F]{64}", first.token)
    assert (each_user.state / "http-token").stat().st_mode & 0o777 == 0o600
    assert not list(each_user.state.glob("http-token.*"))
    second = listen(each_user)
    assert second.token == first.token
    assert is_pong(first.ask()) and is_pong(second.ask())
    assert first.ask({"Authorization": f"Bearer {first.token}x"}).status == 401
    assert "refused 127.0.0.1: the token is wrong" in first.server.log
    assert first.token not in first.server.log
    assert first.token not in first.client(root=each_user.root).run("env").out


def test_the_token_is_shown_on_a_terminal(machine):
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [SONBAL, "--http", "--port", "0"], stderr=terminal, **machine.options()
    )
    os.close(terminal)
    try:
        with open(screen) as lines:
            shown = next(line for line in lines if "Authorization: Bearer" in line)
    finally:
        process.terminate()
        process.wait()
    assert shown.split()[-1] == (machine.state / "http-token").read_text().strip()


def test_only_the_exact_token_in_its_header_is_accepted(machine):
    web = listen(machine, "--token-file", save_token(machine), token=TOKEN)
    wrong = [
        "",
        TOKEN,
        "Bearer",
        f"Basic {TOKEN}",
        f"Bearer {TOKEN[:-1]}",
        f"Bearer {TOKEN.upper()}",
    ]
    for value in [None, *wrong]:
        response = web.ask({"Authorization": value})
        assert response.status == 401, value
        assert response.getheader("WWW-Authenticate").startswith("Bearer ")
    anonymous = {"Authorization": None}
    assert web.ask(anonymous, line=f"POST /mcp?access_token={TOKEN} HTTP/1.1").status == 401
    assert web.ask(anonymous, b"", "DELETE /mcp HTTP/1.1").status == 401
    assert is_pong(web.ask({"Authorization": f"bearer   {TOKEN} "}))
    assert not (machine.state / "http-token").exists()
    assert web.server.log.count("refused") < len(wrong)


def test_each_request_on_a_connection_needs_the_token(machine):
    web = listen(machine)
    wire = web.connect().send(web.request() + web.request({"Authorization": None}) + web.request())
    assert is_pong(wire.response())
    assert wire.response().status == 401
    assert wire.is_closed()


def test_the_token_is_checked_before_the_body_is_asked_for(machine):
    web = listen(machine)
    headers = {"Authorization": "Bearer no", "Content-Length": 10**7, "Expect": "100-continue"}
    assert web.connect().send(web.request(headers, b"")).readline().startswith(b"HTTP/1.1 401 ")


def test_a_token_file_from_a_windows_editor_works(machine):
    save_token(machine, b"\xef\xbb\xbf " + TOKEN.encode() + b" \r\n\r\n")
    assert is_pong(listen(machine, token_file="token", token=TOKEN).ask())


@pytest.mark.parametrize(
    "contents, mode, cause",
    [
        (b"\n", 0o600, "is empty"),
        (f"Bearer {TOKEN}".encode(), 0o600, "more than one word"),
        (TOKEN.encode("utf-16"), 0o600, "UTF-16"),
        (TOKEN.encode(), 0o666, "can be written by other users"),
    ],
)
def test_a_bad_token_file_stops_the_start(machine, contents, mode, cause):
    log = failed_start(machine, "--token-file", save_token(machine, contents, mode))
    assert cause in log and TOKEN not in log


def test_a_weak_token_warns(machine):
    web = listen(machine, "--token-file", save_token(machine, b"short"), token="short")
    assert "to guess" in web.server.log and is_pong(web.ask())


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"prot": 1}, 'http.json:3: there is no setting "prot"'),
        ({"port": 65536}, "http.json:2: port is not a whole number"),
        ({"host": "127.0.0.1:80"}, "is not an IP address"),
        ({"allowed_ips": []}, "nobody could connect"),
        ({"allowed_ips": ["127.0.0.1/33"]}, "is not an IP address or range"),
        ({"allowed_ips": ["127.0.0.1/"]}, "is not an IP address or range"),
        ({"allowed_origins": ["*"]}, "no path or wildcard"),
        ({"allowed_origins": ["https://a\r\nb: c"]}, "no path or wildcard"),
        ({"allowed_hosts": ["https://a.test"]}, "no scheme"),
        ({"allow_plaintext": "false"}, "is not true or false"),
        ({"tls_key": "key.pem"}, "needs both"),
        ({"token_file": "missing"}, "config/missing: No such file"),
    ],
)
def test_a_bad_setting_stops_the_start(machine, settings, cause):
    assert cause in failed_start(machine, **settings)


def test_a_port_in_use_names_the_cure(machine):
    log = failed_start(machine, "--port", str(listen(machine).port))
    assert "Address already in use" in log and "--port" in log


def test_only_listed_addresses_are_served(machine):
    web = listen(machine, "--allowed-ip", "127.0.0.2", "--allowed-ip", "127.0.1.4/30")
    for source in "127.0.0.2", "127.0.1.4", "127.0.1.7":
        assert is_pong(web.ask(source=source))
    for source in "127.0.0.1", "127.0.1.3", "127.0.1.8":
        status, message = refusal(web.ask({"X-Forwarded-For": "127.0.0.2"}, source=source))
        assert status == 403 and "allowed_ips" in message


def test_host_must_be_loopback_or_listed(machine):
    web = listen(machine, allowed_hosts=["MCP.example.test", "other.test:8443"])
    good = ["localhost", "LocalHost:1", "[::1]:7333", "mcp.example.test:443", "other.test:8443"]
    bad = ["", "evil.test", "localhost.evil.test", "127.0.0.1.evil.test", "other.test", "[::2]"]
    assert [web.ask({"Host": host}).status for host in good + bad] == [200] * 5 + [403] * 6
    assert web.ask({"Host": None}).status == 400


def test_origin_must_be_loopback_or_listed(machine):
    web = listen(machine, allowed_origins=["https://App.example.test/"])
    good = ["http://localhost:6274", "http://[::1]", "https://app.example.test"]
    bad = ["null", "", "http://app.example.test", "https://app.example.test.evil.test"]
    bad += ["http://localhost:1@evil.test", "file://localhost"]
    assert [web.ask({"Origin": origin}).status for origin in good + bad] == [200] * 3 + [403] * 6


@pytest.mark.parametrize("header, value", [("Host", "a.test:81"), ("Origin", "https://a.test")])
def test_the_log_shows_the_name_that_was_refused(machine, header, value):
    web = listen(machine)
    assert web.ask({header: value}).status == 403
    wait_until(lambda: f"refused 127.0.0.1 ({value}): this {header}" in web.server.log, "the line")


def test_a_refused_name_stays_text_in_the_log(machine):
    web = listen(machine)
    assert web.ask({"Host": "a\x9b2J\t%n"}).status == 403
    wait_until(lambda: "%n): this Host" in web.server.log, "the line")
    assert b"\x9b" not in web.server.log_path.read_bytes()


def test_only_a_listed_origin_may_read_answers_in_a_browser(machine):
    listed = "https://app.example.test"
    web = listen(machine, allowed_origins=[listed])
    preflight = web.ask({"Origin": listed, "Authorization": None}, b"", "OPTIONS /mcp HTTP/1.1")
    assert preflight.status == 204
    assert "Authorization" in preflight.getheader("Access-Control-Allow-Headers")
    for response in preflight, web.ask({"Origin": listed}):
        assert response.getheader("Access-Control-Allow-Origin") == listed
    assert not web.ask({"Origin": "http://localhost"}).getheader("Access-Control-Allow-Origin")


def test_tls_serves_with_the_operators_certificate(machine):
    files = make_certificate(machine)
    web = listen(machine, tls=ssl.create_default_context(cafile=files["tls_certificate"]), **files)
    assert f"listening on {web.url}" in web.server.log and web.url.startswith("https:")
    text = "0123456789" * 25000
    client = web.client(root=machine.root)
    assert client.run("cat", stdin=text, max_output_bytes=len(text)).out == text
    assert web.ask({"Authorization": None}).status == 401
    web.tls = None
    with pytest.raises(OSError):
        web.ask()


@pytest.mark.parametrize(
    "server_has_tls, client_has_tls, words",
    [
        (True, False, "(http request): TLS failed; use an https:// URL"),
        (True, True, "unknown ca): TLS failed"),
        (False, True, "this port has no TLS; use an http:// URL"),
    ],
)
def test_a_client_that_cannot_be_told_why_is_logged(machine, server_has_tls, client_has_tls, words):
    web = listen(machine, **(make_certificate(machine) if server_has_tls else {}))
    socket.create_connection(("127.0.0.1", web.port)).close()  # A health check is not logged.
    web.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if client_has_tls else None
    with pytest.raises(OSError):
        web.ask()
    wait_until(lambda: words in web.server.log, "the line")


def test_a_wrong_certificate_or_key_stops_the_start(machine):
    files, other = make_certificate(machine), make_certificate(machine, "other")
    assert "cannot use tls_key" in failed_start(machine, **{**files, "tls_key": other["tls_key"]})
    swapped = {**files, "tls_certificate": files["tls_key"]}
    assert "cannot use tls_certificate" in failed_start(machine, **swapped)
    lock = ["openssl", "pkey", "-in", files["tls_key"], "-aes128", "-passout", "pass:word"]
    subprocess.run([*lock, "-out", other["tls_key"]], check=True)
    locked = {**files, "tls_key": other["tls_key"]}
    assert "is locked with a pass phrase" in failed_start(machine, **locked)


@pytest.mark.parametrize("setting", ["tls_certificate", "tls_key"])
def test_an_unreadable_certificate_or_key_is_not_blamed_on_its_contents(unprivileged, setting):
    files = make_certificate(unprivileged)
    os.chmod(files[setting], 0)
    assert "denied; name a file that this user can read" in failed_start(unprivileged, **files)


def test_doctor_checks_each_step_and_makes_no_token(machine):
    def diagnose(*arguments):
        done = machine.sonbal("doctor", "--connector", "http", *arguments)
        return done.returncode, done.stdout

    machine.configure("http", port=0, **make_certificate(machine))
    _, report = diagnose()
    for finding in "the first start will make", "fits its key", "https://127.0.0.1:":
        assert finding in report
    assert not (machine.state / "http-token").exists()
    status, report = diagnose("--port", str(listen(machine).port), "--token-file", "missing")
    assert status == 1
    assert "cannot open the token file" in report and "Address already in use" in report
    status, report = diagnose("--host", "nowhere")
    assert status == 1 and '--host: "nowhere" is not an IP address' in report


@pytest.fixture
def private_network():
    """What to put before a command to run it in a network that has only its own loopback."""
    script = "ip link set lo up && echo up && exec cat"
    command = ["unshare", "-rn", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"up\n":
            pytest.skip("needs user namespaces")
        yield ["nsenter", "-t", str(holder.pid), "-U", "-n", "--preserve-credentials"]


def test_the_guides_settings_for_another_machine(machine, private_network):
    (text,) = re.findall(r"```json\n(.*?)```", (SOURCE / "docs/http.md").read_text(), re.S)
    (machine.config / "http.json").write_text(text)
    files = make_certificate(machine)
    for setting, path in files.items():
        shutil.copy(path, machine.config / json.loads(text)[setting])
    subprocess.run([*private_network, *"ip address add 192.0.2.1 dev lo".split()], check=True)
    endpoint_of(machine, machine.serve("--http", launcher=[*private_network, SONBAL]))
    curl = [*private_network, "curl", "-s", "--cacert", files["tls_certificate"]]
    for source, words in ("192.0.2.1", b'"ok"'), ("127.0.0.1", b"address is not allowed"):
        ask = [*curl, "--interface", source, "https://127.0.0.1:7333/health"]
        assert words in subprocess.check_output(ask, **machine.options())


def test_the_default_is_one_socket_on_loopback(machine, private_network):
    server = machine.serve("--http", launcher=[*private_network, SONBAL])
    assert endpoint_of(machine, server).url == "http://127.0.0.1:7333/mcp"
    tables = [read_proc(server.pid, f"net/{name}").decode() for name in ("tcp", "tcp6")]
    sockets = [row.split()[1] for table in tables for row in table.splitlines()[1:]]
    assert sockets == [f"0100007F:{7333:04X}"]
    assert "in the clear" not in server.log


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_allow_plaintext_listens_everywhere_and_still_checks_addresses(machine, private_network, host):
    machine.configure("http", host=host, allow_plaintext=True, allowed_ips=["127.0.0.2", "::/0"])
    server = machine.serve("--http", launcher=[*private_network, SONBAL])
    endpoint_of(machine, server)

    def health(source):
        curl = ["curl", "-qs", "--noproxy", "*", "--interface", source, "-H", "Host: box.test"]
        command = [*private_network, *curl, "http://127.0.0.1:7333/health"]
        return json.loads(subprocess.check_output(command))

    assert health("127.0.0.2") == {"status": "ok"}
    assert "allowed_ips" in health("127.0.0.1")["error"]["message"]


def test_beyond_loopback_only_a_vpn_interface_goes_without_tls(machine, private_network):
    def ip(words):
        subprocess.run([*private_network, "ip", *words.split()], check=True)

    ip("link add wg-cable type veth peer name cable")
    for name in "tailscale0", "wg0", "tun0":
        ip(f"tuntap add {name} mode tun")
    for number, name in enumerate(["tailscale0", "wg0", "tun0", "wg-cable", "cable"], 1):
        ip(f"address add 100.64.0.{number}/32 dev {name}")
        ip(f"link set {name} up")
    launcher = [*private_network, SONBAL]
    for host in "100.64.0.1", "100.64.0.2":
        server = machine.serve("--http", "--host", host, launcher=launcher)
        assert endpoint_of(machine, server).host == host
    for host in "100.64.0.3", "100.64.0.4", "100.64.0.5", "0.0.0.0", "::", "::ffff:0.0.0.0":
        server = machine.serve("--http", "--host", host, launcher=launcher)
        assert server.wait() == 1 and "listening" not in server.log
        assert "there is no TLS" in server.log and "allow_plaintext" in server.log
