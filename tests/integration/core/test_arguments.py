"""The tool list, and the check that arguments get."""

import json

import jsonschema
import pytest

from support.clients import TOOLS

pytestmark = pytest.mark.usefixtures("capped")

REQUIRED = {
    "ping": [],
    "rotate_workspace_token": ["root"],
    "run_process": ["workspace_token", "argv"],
    "start_process": ["workspace_token", "argv"],
    "poll_process": ["job_id"],
    "cancel_process": ["job_id"],
    "read_file": ["workspace_token", "path"],
}
LAUNCH = ["cwd", "resolution", "stdin", "timeout_ms"]
OPTIONAL = {
    "rotate_workspace_token": ["operation_id"],
    "run_process": [*LAUNCH, "max_output_bytes"],
    "start_process": [*LAUNCH, "label"],
    "poll_process": ["cursor", "wait_ms", "wait_for", "tail_bytes", "max_output_bytes"],
    "read_file": ["offset", "start_line", "line_count", "maximum_bytes", "expected_revision"],
}
LIMITS = [
    ("run_process", "timeout_ms", 30_000, 110_000),
    ("run_process", "max_output_bytes", 32_768, 262_144),
    ("start_process", "timeout_ms", 3_600_000, 3_600_000),
    ("poll_process", "wait_ms", 0, 50_000),
    ("poll_process", "max_output_bytes", 32_768, 262_144),
    ("read_file", "maximum_bytes", 16_384, 262_144),
]


@pytest.fixture
def tools(server):
    return {tool["name"]: tool for tool in server.request("tools/list")["result"]["tools"]}


@pytest.fixture
def call(machine, server):
    """Calls a tool with good required arguments, unless they are overridden or left `without`."""
    (machine.root / "file").touch()
    job = server.start("true")
    server.finish(job)
    good = {"root": str(machine.root), "workspace_token": server.token, "argv": ["touch", "ran"]}
    good.update(job_id=job["job_id"], path="file")

    def call(tool, without=None, **arguments):
        required = {name: good[name] for name in REQUIRED[tool] if name != without}
        return server.call(tool, **{**required, **arguments})

    return call


def test_the_seven_tools_are_listed_in_order_in_under_12_kb(server):
    server.send({"jsonrpc": "2.0", "id": 0, "method": "tools/list"})
    line = server.process.stdout.readline()
    assert [tool["name"] for tool in json.loads(line)["result"]["tools"]] == TOOLS
    assert len(line) < 12_000


def test_the_schemas_are_valid_and_name_the_arguments(tools):
    for name, tool in tools.items():
        for schema in tool["inputSchema"], tool["outputSchema"]:
            jsonschema.Draft202012Validator.check_schema(schema)
        assert tool["inputSchema"].get("required", []) == REQUIRED[name]
        assert set(tool["inputSchema"]["properties"]) == {*REQUIRED[name], *OPTIONAL.get(name, [])}
        assert "status" in tool["outputSchema"]["required"]


def test_the_descriptions_teach_the_order_of_calls(tools):
    assert "operation_id" in tools["rotate_workspace_token"]["description"]
    assert "rotate_workspace_token" in json.dumps(tools["run_process"])
    assert "start_process" in tools["run_process"]["description"]
    assert "poll_process" in tools["start_process"]["description"]


def test_only_tools_that_change_nothing_say_so(tools):
    reading = [name for name, tool in tools.items() if tool["annotations"].get("readOnlyHint")]
    assert reading == ["ping", "poll_process", "read_file"]


def test_ping_describes_the_server(machine):
    result = machine.serve().call("ping")
    version = machine.sonbal("--version").stdout.split()[1]
    assert (result["status"], result["version"], result["sandbox"]) == ("ok", version, "off")
    assert (result["slots"], result["roots"]) == ({"used": 0, "total": 16}, [str(machine.root)])
    assert str(machine.root) in result.text


def test_a_limit_in_the_schema_is_the_limit_that_is_enforced(tools, call):
    for tool, name, default, most in LIMITS:
        schema = tools[tool]["inputSchema"]["properties"][name]
        assert (schema["default"], schema["maximum"]) == (default, most)
        assert not call(tool, **{name: most}).is_error
        assert not call(tool, **{name: float(most)}).is_error
        for value in most + 1, schema["minimum"] - 1, 1.5, 1e300:
            call(tool, **{name: value}).assert_error("invalid_arguments", name)


def test_null_is_absent(call):
    for tool, names in OPTIONAL.items():
        assert not call(tool, **dict.fromkeys(names)).is_error


def test_a_missing_unknown_or_mistyped_argument_is_named_and_nothing_runs(machine, tools, call):
    wrong = {"string": [1, ["x"], True], "integer": ["one", [1], True], "array": ["true", {}]}
    for tool in TOOLS:
        call(tool, surprise=1).assert_error("invalid_arguments", "surprise")
        for name in REQUIRED[tool]:
            call(tool, without=name).assert_error("invalid_arguments", name)
            call(tool, **{name: None}).assert_error("invalid_arguments", name)
        for name, schema in tools[tool]["inputSchema"]["properties"].items():
            for value in wrong[schema["type"]]:
                call(tool, **{name: value}).assert_error("invalid_arguments", name)
    assert not (machine.root / "ran").exists()


def test_a_value_out_of_bounds_is_named_and_nothing_runs(machine, server, call):
    for tool, name, value in [
        ("run_process", "argv", []),
        ("run_process", "argv", ["touch", "ran", 1]),
        ("run_process", "argv", ["touch", "ran\0more"]),
        ("run_process", "argv", ["touch"] + ["ran"] * 4096),
        ("start_process", "argv", ["touch", "ran", "x" * 65536, "é" * 32768]),
        ("run_process", "stdin", "x" * (8 * 1024 * 1024 + 1)),
        ("run_process", "cwd", ".\0/.."),
        ("run_process", "cwd", "x" * 100_000),
        ("run_process", "workspace_token", server.token + "\0"),
        ("run_process", "resolution", "shell"),
        ("poll_process", "wait_for", "EXIT"),
        ("read_file", "path", "file\0.txt"),
        ("read_file", "path", ""),
        ("read_file", "offset", -1),
        ("read_file", "start_line", 0),
        ("rotate_workspace_token", "root", f"{machine.root}\0"),
    ]:
        call(tool, **{name: value}).assert_error("invalid_arguments", name)
    call("read_file", offset=1, start_line=1).assert_error("invalid_arguments", "start_line")
    assert not (machine.root / "ran").exists()
