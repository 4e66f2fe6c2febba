"""Each key goes only to the connector that it is for."""

import os
import subprocess

import pytest
from support.connector import compile_connector
from support.machine import FIXTURES, SONBAL

PLANTED = FIXTURES / "planted.so"  # It logs the key that it gets.


@pytest.fixture
def own_key(rig):
    path = rig.machine.folder / "own=key"
    path.write_text("its-own")
    path.chmod(0o600)
    rig.configure()
    return path


@pytest.mark.parametrize("command", [[], ["doctor"]], ids=["serve", "doctor"])
@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
@pytest.mark.parametrize("flag", [False, True], ids=["descriptor", "flag"])
def test_a_key_that_could_be_for_either_connector_is_read_by_neither(rig, command, order, flag):
    rig.configure()
    connectors = [word for each in [PLANTED, "openai"][::order] for word in ("--connector", each)]
    arguments = [*command, *connectors, *(["--credential-file", rig.key_file] if flag else [])]
    with open(rig.key_file) as key:
        launch = ["sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh", SONBAL, *arguments]
        done = subprocess.run(launch, **rig.machine.options(stdin=key, capture_output=True, text=True, timeout=30))
        assert os.lseek(key.fileno(), 0, os.SEEK_CUR) == 0
    printed = done.stdout + done.stderr
    assert rig.tunnel.key not in printed and not rig.tunnel.calls
    assert done.returncode == 1 and "planted connector or for the openai" in printed and "NAME=PATH" in printed


@pytest.mark.parametrize("name", ["planted", PLANTED])
@pytest.mark.parametrize("tunnels", [None, "openai=/dev/fd/3", "openai={}"])
def test_each_connector_gets_its_own_key(rig, own_key, name, tunnels):
    flags = ["--credential-file", tunnels.format(rig.key_file)] if tunnels else []
    server = rig.launch("--connector", PLANTED, "--credential-file", f"{name}={own_key}", *flags)
    rig.ping()
    assert "planted: credential its-own" in server.log and rig.tunnel.key not in server.log


def test_a_key_that_is_named_for_the_tunnel_reaches_no_other_connector(rig):
    rig.configure()
    server = rig.launch("--connector", PLANTED, "--credential-file", "openai=/dev/fd/3")
    rig.ping()
    assert "planted: listening" in server.log and "planted: credential" not in server.log


def test_connectors_that_ask_for_no_key_make_no_ambiguity(rig, own_key):
    quiet = compile_connector(rig.machine, '.name = "quiet"')
    rig.launch("--http", "--port", "0", "--connector", quiet)
    rig.ping()
    done = rig.machine.sonbal("--connector", PLANTED, "--connector", "stdio", "--credential-file", own_key)
    assert done.returncode == 0 and "credential its-own" in done.stderr


def test_a_mistaken_flag_is_refused_before_any_connector_starts(rig, own_key):
    for values, words in [
        ([f"hidden={own_key}"], "not that of one connector here (planted)"),
        ([f"planted={own_key}"] * 2, "two keys"),
        ([own_key] * 2, "name each key's connector"),
        (["planted=/dev/fd/9"], "Bad file descriptor"),
        (["planted=hidden"], "No such file"),
    ]:
        flags = [word for value in values for word in ("--credential-file", value)]
        done = rig.machine.sonbal("--connector", PLANTED, *flags)
        assert done.returncode == 1 and words in done.stderr, done.stderr
        assert "hidden" not in done.stderr and "planted: " not in done.stderr
