"""What `sonbal init` prints: a few lines of progress, and commands that can be pasted."""

import json
import shlex

import pytest

from support.project import init, on_terminal, output_of
from support.sandbox import put


def wrapper(machine, manifest, name, script):
    put(machine.root / manifest, "")
    put(machine.root / name, f"#!/bin/sh\n{script}\n").chmod(0o755)


@pytest.mark.parametrize(
    "manifest, name, task", [("pom.xml", "mvnw", "dependency:go-offline"), ("build.gradle", "gradlew", "dependencies")]
)
def test_long_output_goes_to_a_file_and_its_end_is_shown(machine, manifest, name, task):
    wrapper(machine, manifest, name, 'seq -f "out %g" 5000; seq -f "err %g" 900 >&2; echo "ran $*"')
    done = init(machine, "--yes")
    assert len((done.stdout + done.stderr).splitlines()) < 35
    assert f" {task}\n" in done.stdout and "COMMON_DEPENDENCIES" in done.stdout and ".sonbal/init.log" in done.stdout
    log = (machine.root / ".sonbal/init.log").read_text()
    assert "out 1\n" in log and log.count("err ") == 900


def test_a_failed_step_shows_its_last_lines_and_the_log_is_written_through_no_link(machine):
    wrapper(machine, "pom.xml", "mvnw", "seq 100 >&2; echo 'no such artifact' >&2; exit 1")
    init(machine, "--no-install")
    outside = put(machine.home / "outside", "mine")
    (machine.root / ".sonbal/init.log").symlink_to(outside)
    status, shown = on_terminal(machine, "init", "--yes")
    assert status == 1 and "100\r\nno such artifact" in shown and "\n50\r" not in shown
    assert outside.read_text() == "mine" and "\n50\n" in (machine.root / ".sonbal/init.log").read_text()


def test_each_clients_command_starts_a_server_that_is_named_after_the_project(machine):
    root = put(machine.root / "-Bob's $(app) v2.0/file").parent
    printed = init(machine, "--cwd", root).stdout
    entry = json.loads(printed[printed.index("{\n") :])["mcpServers"]["Bob-s-app-v2-0"]
    server = [entry["command"], *entry["args"]]
    claude, codex, chatgpt = (
        next(shlex.split(line) for line in printed.splitlines() if word in line)
        for word in ("claude mcp", "codex mcp", "--connector openai")
    )
    assert claude == ["claude", "mcp", "add", "--scope", "user", "Bob-s-app-v2-0", "--", *server]
    assert codex == ["codex", "mcp", "add", "Bob-s-app-v2-0", "--", *server]
    assert chatgpt[chatgpt.index("|") + 1 : -3] == server
    started = machine.serve(*server[1:], launcher=server[:1], cwd=machine.home)
    started.initialize()
    assert output_of(started, "pwd") == f"{root}\n"
