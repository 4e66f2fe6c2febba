"""Third-party clients do the main job over stdio."""

import json

import pytest

from support.clients import GREETING, LIBRARIES, TOOLS, do_main_job, inspector, make_checkout, program
from support.machine import SONBAL
from support.trees import Tree


@pytest.mark.parametrize("client", LIBRARIES)
def test_an_official_client_does_the_main_job(machine, client):
    do_main_job(machine, client)


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_the_inspector_finds_no_fault_in_the_tools(machine, era):
    listed = inspector(machine, era, "--method", "tools/list", "--strict")
    assert [tool["name"] for tool in listed["tools"]] == TOOLS


def test_the_inspector_does_the_main_job(machine):
    """Its mcpdo command keeps one connection open between calls, in a daemon under HOME."""

    def mcpdo(*arguments):
        env = {"MCP_INSPECTOR_SECRET_STORE": "file"}
        done = program(machine, "mcpdo", "--format", "json", *arguments, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def call(tool, **arguments):
        return mcpdo("@sonbal", "tools/call", tool, json.dumps(arguments))["structuredContent"]

    make_checkout(machine)
    tree = Tree(machine, "setsid")
    catalog = machine.folder / "mcp.json"
    entry = {"command": str(SONBAL), "env": machine.environment}
    catalog.write_text(json.dumps({"mcpServers": {"sonbal": entry}}))
    try:
        mcpdo("connect", "sonbal", "--config", catalog, "--era", "modern")
        root = str(machine.root)
        operation = call("rotate_workspace_token", root=root)["operation_id"]
        token = call("rotate_workspace_token", root=root, operation_id=operation)["workspace_token"]
        build = call("start_process", workspace_token=token, argv=["make"])
        built = call("poll_process", job_id=build["job_id"], wait_ms=50000, wait_for="exit")
        assert built["exit_code"] == 0 and built["stdout"]["data"].endswith("built\n")
        file = call("read_file", workspace_token=token, path="greeting.txt")
        assert file["content"]["data"] == GREETING
        unwanted = call("start_process", workspace_token=token, argv=tree.argv)
        tree.wait_ready()
        assert call("cancel_process", job_id=unwanted["job_id"])["status"] == "cancelling"
        tree.wait_gone()
    finally:
        mcpdo("daemon", "stop")
