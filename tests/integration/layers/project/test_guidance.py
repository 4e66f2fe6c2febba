"""What a model is told about the tools of `sonbal run`, and how much of its context that takes."""

import json

import pytest

from support.project import command, locked, with_shell, write_rules
from support.sandbox import put


def tools_of(server):
    return {tool["name"]: tool for tool in server.request("tools/list")["result"]["tools"]}


@pytest.mark.parametrize("shell", [False, True])
def test_the_instructions_name_the_project_and_the_list_stays_small(machine, shell):
    machine.root = machine.folder / 'my "app"'
    write_rules(machine, commands={"shell": shell})
    server = machine.serve("run")
    instructions = server.initialize()["instructions"]
    tools = tools_of(server)
    assert str(machine.root) in instructions and len(instructions) < 2000
    assert all(name in instructions for name in ("search_files", "edit_files", "read_output", "send_input", "view_image"))
    assert ("bash line" in instructions) == ("bash line" in tools["run_command"]["description"]) == shell
    # With a space after each comma and colon, as some clients pass it on.
    assert len(json.dumps(list(tools.values()))) < 24_000
    assert "outputSchema" not in tools["view_image"]


def test_plain_sonbal_has_none_of_the_new_arguments(machine):
    write_rules(machine, commands={"shell": True})
    server = machine.ready()
    listed = json.dumps(tools_of(server))
    assert not any(word in listed for word in ('"command"', "keep_stdin", "wait_for_text", "output_id", "read_output"))
    assert "output_id" not in server.run("seq", "100000")


@pytest.mark.parametrize("start", [locked, lambda machine: machine.ready()], ids=["run", "plain"])
def test_no_error_quotes_the_description_of_an_argument(machine, start):
    server = start(machine)
    for name, tool in tools_of(server).items():
        schema = tool["inputSchema"]
        good = {"string": "x", "array": ["x"], "integer": 1}
        required = {key: good[schema["properties"][key]["type"]] for key in schema.get("required", [])}
        for key, argument in schema["properties"].items():
            if key in required or argument["type"] == "integer":
                arguments = {**required, key: None if key in required else -1}
                result = server.request("tools/call", {"name": name, "arguments": arguments})["result"]
                text = result["content"][0]["text"]
                assert result["isError"] and argument.get("description", "\0") not in text, text


def test_a_result_is_brief_unless_the_call_or_the_user_asks_for_more(machine):
    put(machine.root / "big", "a line of text\n" * 5000)
    server = with_shell(machine)
    job = server.start("cat", "big")
    for result in server.read("big"), server.finish(job), command(server, "cat big big >&2; cat big"):
        assert 4000 < len(json.dumps(result)) <= 16_000 and len(result.text) <= 16_000
    assert len(server.finish(job, max_output_bytes=100_000).out) == 75_000
    machine.configure("sonbal", result_budget=100_000)
    assert len(command(with_shell(machine), "cat big").out) == 16_384
