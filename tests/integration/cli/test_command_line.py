"""Help, version, mistakes in usage, and a start on a terminal."""

import os
import pty
import re

import pytest

from support.processes import wait_until


def test_the_version_is_one_line(machine):
    done = machine.sonbal("--version")
    assert done.returncode == 0 and re.fullmatch(r"sonbal \d+\.\d+\.\d+\n", done.stdout)


def test_help_lists_the_commands_and_flags_even_with_a_broken_configuration(machine):
    (machine.config / "sonbal.json").write_text("{")
    done = machine.sonbal("--help")
    assert (done.returncode, done.stderr) == (0, "")
    for word in "exec", "doctor", "connectors", "--connector", "--config-dir", "--version":
        assert word in done.stdout
    assert machine.sonbal("-h").stdout == done.stdout


@pytest.mark.parametrize(
    "command, word", [("exec", "--cwd"), ("doctor", "--json"), ("connectors", "--config-dir")]
)
def test_each_command_has_its_own_help(machine, command, word):
    done = machine.sonbal(command, "--help")
    assert done.returncode == 0 and f"sonbal {command}" in done.stdout and word in done.stdout


@pytest.mark.parametrize(
    "arguments, named",
    [
        (["frobnicate"], 'no command "frobnicate"'),
        (["credential"], "`sonbal credential set` or `sonbal credential check`"),
        (["--frobnicate"], "--frobnicate"),
        (["--connector"], "--connector"),
        (["exec"], "exec"),
        (["exec", "--"], "exec"),
        (["exec", "--json", "true"], "--json"),
        (["doctor", "extra"], "extra"),
        (["doctor", "--json=yes"], "--json"),
        (["doctor", "-x"], "-x"),
        (["doctor", "--cwd", ""], "empty"),
        (["doctor", "--cwd=a", "--cwd=b"], "twice"),
        (["tools", "request", "deploy"], "--reason"),
        (["\x1b[2Jclear"], "\\x1b[2Jclear"),
    ],
)
def test_a_mistake_in_usage_is_named_and_exits_2(machine, arguments, named):
    done = machine.sonbal(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("sonbal: ") and named in done.stderr and "--help" in done.stderr


def test_on_a_terminal_it_says_what_it_is_and_how_to_add_it_to_a_client(machine):
    master, terminal = pty.openpty()
    try:
        server = machine.serve(stdin=terminal)
        wait_until(lambda: "MCP" in server.log and "bin/sonbal" in server.log, "the explanation")
        os.write(master, b"\x04")
        assert server.wait() == 0 and server.process.stdout.read() == b""
        assert os.get_blocking(terminal)
    finally:
        os.close(terminal)
        os.close(master)
