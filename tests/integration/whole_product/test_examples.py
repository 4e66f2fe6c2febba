"""The commands that connect and start a client, and the examples in the tools and configuration pages."""

import json
import re
import subprocess

import pytest
from support.clients import TOOLS, make_checkout
from support.machine import PREFIX, SONBAL, SOURCE
from support.project import init


def page(name):
    return (SOURCE / name).read_text()


def blocks(name, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page(name), re.S | re.M)
    return [text for kind, text in found if kind == language]


@pytest.fixture
def user(machine):
    """Has run `./dev install`, and has no variable of Sonbal's."""
    (machine.home / ".local").mkdir()
    (machine.home / ".local/bin").symlink_to(PREFIX / "bin")
    (machine.home / ".config/sonbal").mkdir(parents=True)
    machine.config = machine.home / ".config/sonbal"
    del machine.environment["SONBAL_CONFIG_DIR"], machine.environment["SONBAL_STATE_DIR"]
    return machine


def test_the_readme_and_the_guide_connect_and_start_a_client_as_init_says(user):
    user.root = user.home / "src/app"
    user.root.mkdir(parents=True)
    printed = init(user, "--shell").stdout.replace(str(SONBAL), "sonbal").replace(str(user.home), "~")
    lines = re.findall(r"^  ((?:claude|codex) .*)", printed, re.M)
    assert lines == "".join(blocks("docs/clients.md", "sh")[:2]).splitlines()
    assert {*lines} == {*re.findall(r"`((?:claude|codex) .*?)`", page("README.md"))}


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_clients_command_line_names_a_plain_server(user, client):
    (command,) = re.findall(rf"^{client} mcp add .* -- (.*)", blocks("docs/clients.md", "sh")[2], re.M)
    assert user.ready(launcher=["sh", "-c", f"exec {command}"], cwd="/").run("pwd").out == f"{user.root}\n"


def test_the_example_calls_build_a_project(user):
    user.root = user.home / "src/app"
    user.root.mkdir(parents=True)
    make_checkout(user)
    server = user.serve(cwd="/")
    seen, results = {}, {}
    (calls,) = blocks("docs/tools.md", "")
    for line in calls.splitlines():
        tool, arguments = re.sub(r"<(\w+)>", lambda name: seen[name[1]], line).split(None, 1)
        results[tool] = server.call(tool, **json.loads(arguments))
        seen.update(results[tool])
    assert "Say hello" in results["run_process"].out
    assert results["poll_process"].out.endswith("built\n")
    assert results["read_file"]["content"]["data"] == "greeting.txt: hello\n"


def test_the_example_of_bytes(machine, server):
    (machine.root / "file").write_text("hi\n")
    (example,) = re.findall(r'`(\{"encoding".*?)`', page("docs/tools.md"))
    assert server.read("file")["content"] == json.loads(example)


def test_the_tools_page_has_each_argument_default_and_maximum(server):
    sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## )", page("docs/tools.md"), re.S | re.M))
    sections["start_process"] += sections["run_process"]
    tools = server.request("tools/list")["result"]["tools"]
    assert [tool["name"] for tool in tools] == TOOLS
    for tool in tools:
        for name, schema in tool["inputSchema"]["properties"].items():
            line = next(line for line in sections[tool["name"]].splitlines() if f"`{name}`" in line)
            if "default" in schema:
                for value in schema["default"], schema.get("maximum", ""):
                    assert str(value) in line.replace(",", ""), (tool["name"], name)


def test_the_example_sonbal_json_does_what_it_says(user):
    (text,) = blocks("docs/configuration.md", "json")
    (user.config / "sonbal.json").write_text(text)
    outside, user.root = user.root, user.home / "projects/app"
    user.root.mkdir(parents=True)
    server = user.ready(env={"SSH_AUTH_SOCK": "/agent"})
    assert server.call("ping")["slots"]["total"] == 8
    server.call("rotate_workspace_token", root=str(outside)).assert_error("root_not_allowed")
    assert set(server.run("env").out.splitlines()) > {
        f"PATH={user.home}/.cargo/bin:/usr/local/bin:/usr/bin:/bin",
        f"CCACHE_DIR={user.home}/.cache/ccache",
        "CI=true",
        "SSH_AUTH_SOCK=/agent",
    }


def test_the_example_error_is_the_real_one(user):
    (example,) = blocks("docs/configuration.md", "")
    user.configure("sonbal", max_work_slots="8")
    assert user.sonbal().stderr == example.replace("/etc/sonbal", str(user.config))


def test_the_example_pipeline_gets_its_answer(user):
    (script,) = blocks("docs/configuration.md", "sh")
    options = user.options({"PATH": f"{user.home}/.local/bin:/usr/bin:/bin"})
    reply = json.loads(subprocess.check_output(["sh", "-c", script], **options))
    assert reply["result"]["structuredContent"]["status"] == "ok"
