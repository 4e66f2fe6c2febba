"""The examples in the pages on the sandbox and the locked workspace, as they stand there."""

import json
import re
import shlex

import pytest

from support.machine import SOURCE
from support.project import command, init, output_of, report, write
from support.sandbox import CANARY, passes, put


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (SOURCE / "docs" / page).read_text(), re.S)


def started(machine, entry):
    server = machine.serve(*(each.replace("/home/me/src/app", str(machine.root)) for each in entry["args"]))
    server.initialize()
    return server


def test_the_first_steps_end_with_an_active_sandbox(machine):
    put(machine.config / "sandbox.json", examples("sandbox.md", "json")[0])
    (machine.home / "code/app").mkdir(parents=True)
    (script,) = examples("sandbox.md", "sh")
    folder, line = script.split("&&")
    done = machine.sonbal(*shlex.split(line)[1:], cwd=folder.split()[1].replace("~", str(machine.home)))
    assert done.returncode == 0 and "sandbox: active" in done.stdout


def test_the_path_rules_open_and_hide_what_they_name(machine):
    put(machine.config / "sandbox.json", *examples("sandbox-policy.md", "json"))
    for secret in machine.root / "config/database.yml", machine.root / "a/b.tfvars":
        put(secret)
    put(machine.home / ".rustup/settings", "shown")
    cached = put(machine.home / ".cache/ccache/object")
    script = "! cat config/database.yml a/b.tfvars ~/.rustup/settings; echo new > ~/.cache/ccache/object"
    assert passes(machine.ready(), script) == "shown" and cached.read_text() == "new\n"


def test_the_network_rules_refuse_the_denied_host(machine):
    put(machine.config / "sandbox.json", examples("sandbox-network.md", "json")[0])
    result = machine.ready().run("curl", "-s", "http://admin.example.org")
    assert result["network_denied"] == ["admin.example.org:80"] and "a deny rule matches" in result.text


def test_the_wrapped_server_gets_its_folder_and_token(machine):
    entry = json.loads(examples("wrap.md", "json")[0].replace("/srv/shop", str(machine.root)))
    put(machine.root / "bin/node", '#!/bin/sh\necho "$PWD $1 $TRACKER_TOKEN $OTHER."\n').chmod(0o755)
    machine.configure("sonbal", path=[str(machine.root / "bin")])
    machine.configure("sandbox", enabled=True, mcpSandboxing=True)
    done = machine.sonbal(*entry["args"], env={**entry["env"], "OTHER": CANARY}, cwd=machine.home)
    assert done.stdout == f"{machine.root} tracker.js ... .\n"


@pytest.mark.parametrize("client", ["common", "code", "openclaw", "hermes"])
def test_each_clients_settings_start_a_server(machine, client):
    common, code, openclaw = map(json.loads, examples("clients.md", "json"))
    (hermes,) = re.findall(r"args: \[(.*)\]", *examples("clients.md", "yaml"))
    entry, agent = {
        "common": (common["mcpServers"]["app"], None),
        "code": (code["servers"]["app"], None),
        "openclaw": (openclaw["mcp"]["servers"]["sonbal"], "openclaw"),
        "hermes": ({"args": hermes.split(", ")}, "hermes"),
    }[client]
    init(machine)
    assert output_of(started(machine, entry), "pwd") == f"{machine.root}\n"
    assert [server["agent"] for server in report(machine, "status")["servers"]] == [agent]


def test_the_rules_allow_and_refuse_what_they_say(machine):
    put(machine.root / ".sonbal/rules.json", *examples("rules.md", "json"))
    put(machine.root / "build/app", "#!/bin/sh\necho built\n").chmod(0o755)
    server = started(machine, {"args": ["run"]})
    assert output_of(server, "build/app") == "built\n"
    command(server, "git push").assert_error("command_refused")
    assert not any(write(server, path, "").is_error for path in ("a.py", "Makefile", ".prettierrc"))
    write(server, "a.js", "").assert_error("path_refused")
    write(server, "a.py", "x" * (2**20 + 1)).assert_error("file_too_large")
