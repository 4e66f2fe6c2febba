"""A key or a token is never in a file that others can read, nor in an argument."""

import os

import pytest

from support.machine import NOBODY, SONBAL
from support.web import endpoint_of, is_pong
from test_http_access import TOKEN, failed_start, make_certificate, save_token

EXPOSED = [0o644, 0o640, 0o604, 0o620, 0o602]


def assert_refused(log, secret):
    assert "by other users" in log and "chmod 600" in log and secret not in log, log


@pytest.mark.parametrize("mode", EXPOSED, ids=oct)
def test_an_exposed_token_or_tls_key_stops_the_start(each_user, mode):
    assert_refused(failed_start(each_user, "--token-file", save_token(each_user, mode=mode)), TOKEN)
    files = make_certificate(each_user)
    os.chmod(files["tls_key"], mode)
    assert_refused(failed_start(each_user, **files), "PRIVATE KEY")


def test_the_generated_token_is_checked_too_and_through_a_link(machine):
    machine.state.mkdir(0o700)
    (machine.state / "http-token").symlink_to(save_token(machine, mode=0o644))
    assert_refused(failed_start(machine), TOKEN)
    done = machine.sonbal("doctor", "--connector", "http")
    assert done.returncode == 1
    assert_refused(done.stdout, TOKEN)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_may_lend_a_token_to_a_services_group_but_not_to_everyone(machine, unprivileged):
    token = save_token(machine, mode=0o440)
    os.chown(token, 0, NOBODY)
    server = unprivileged.serve("--http", "--port", "0", "--token-file", token)
    assert is_pong(endpoint_of(unprivileged, server, token=TOKEN).ask())
    token.chmod(0o444)
    assert_refused(failed_start(unprivileged, "--token-file", token), TOKEN)


@pytest.mark.parametrize("mode", [0o644, 0o640], ids=oct)
def test_an_exposed_credential_is_never_sent(rig, mode):
    rig.key_file.chmod(mode)
    server = rig.serve()
    assert server.wait() == 1 and "descriptor 3" in server.log
    assert_refused(server.log, rig.tunnel.key)
    done = rig.machine.sonbal("--connector", "openai", "--credential-file", rig.key_file)
    assert done.returncode == 1
    assert_refused(done.stderr, rig.tunnel.key)
    assert rig.tunnel.calls == []


def test_a_proxys_password_in_an_exposed_file_stops_the_start(rig):
    rig.configure(proxy=f"http://me:hunter2@127.0.0.1:{rig.tunnel.port}")
    (rig.machine.config / "openai.json").chmod(0o644)
    server = rig.launch()
    assert server.wait() == 1 and "openai.json" in server.log
    assert_refused(server.log, "hunter2")


def test_a_key_in_a_file_without_a_name_is_private(rig):
    rig.configure()
    launcher = ["sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh", SONBAL]
    with open(os.memfd_create("key"), "w+") as key:
        key.write(rig.tunnel.key)
        key.seek(0)
        server = rig.machine.serve("--connector", "openai", launcher=launcher, stdin=key)
    rig.ping()
    server.close()


def test_a_descriptor_3_that_no_connector_takes_is_ignored(machine):
    server = machine.ready(launcher=["sh", "-c", 'exec "$0" 3</etc/passwd', SONBAL])
    assert server.run("true")["exit_code"] == 0 and "other users" not in server.log


@pytest.mark.parametrize(
    "flag, cure",
    [
        ("--token", "--token-file"),
        ("--tok", "--token-file"),
        ("--bearer", "--token-file"),
        ("--credential", "--credential-file"),
        ("--cred", "--credential-file"),
        ("--api-key", "--credential-file"),
    ],
)
def test_a_secret_is_no_argument_and_is_not_echoed(machine, flag, cure):
    for words in [flag, TOKEN], [f"{flag}={TOKEN}"], [flag]:
        done = machine.sonbal("--http", *words)
        assert done.returncode == 2 and "must not be an argument" in done.stderr, done.stderr
        assert cure in done.stderr and TOKEN not in done.stderr + done.stdout


def test_a_secret_in_the_wrong_place_is_not_echoed(machine):
    for words, cause in [
        ([f"--token {TOKEN}"], "must not be an argument"),
        (["--token-file", TOKEN], "never the token itself"),
        (["--credential-file", TOKEN], "cannot open"),
    ]:
        done = machine.sonbal("--http", "--port", "0", *words)
        assert done.returncode != 0 and cause in done.stderr and TOKEN not in done.stderr
