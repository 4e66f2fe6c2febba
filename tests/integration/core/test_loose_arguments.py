"""Arguments as models and clients really send them: empty, or as JSON text."""

import json

import pytest


def test_every_optional_argument_may_be_an_empty_string(machine):
    server = machine.serve()
    schemas = {t["name"]: t["inputSchema"] for t in server.request("tools/list")["result"]["tools"]}

    def call(tool, **arguments):
        return server.call(tool, **{**dict.fromkeys(schemas[tool]["properties"], ""), **arguments})

    root = str(machine.root)
    operation = call("rotate_workspace_token", root=root)["operation_id"]
    token = call("rotate_workspace_token", root=root, operation_id=operation)["workspace_token"]
    (machine.root / "file").write_text("text")
    assert call("run_process", workspace_token=token, argv=["cat", "file"]).out == "text"
    assert call("read_file", workspace_token=token, path="file")["content"]["data"] == "text"
    job = call("start_process", workspace_token=token, argv=["cat", "file"])
    server.finish(job)
    assert call("poll_process", job_id=job["job_id"]).out == "text"
    call("run_process", argv=["true"]).assert_error("invalid_arguments", "workspace_token is empty")


def test_a_list_or_a_number_may_be_json_text(server):
    argv = json.dumps(["printf", "%s|", "5000", "", '["a"]'])
    result = server.call("run_process", workspace_token=server.token, argv=argv, timeout_ms="5000")
    assert result.out == '5000||["a"]|'
    assert server.run("printf", "abcdef", max_output_bytes="2").out == "a"
    assert server.run("cat", stdin='"quoted"').out == '"quoted"'


@pytest.mark.parametrize(
    "name, values",
    [
        ("timeout_ms", ["5s", "1.5", "0", "0x10", "true", "null", "[1]", '"1"', "1 1", "1\0", " "]),
        ("argv", ["touch ran", '"touch"', '["touch", "ran", 1]', '["touch", "ran"] x', "[]"]),
        ("argv", ['["touch", "ran\\u0000"]', "[" * 100_000, json.dumps([[]] * 100_000)]),
    ],
)
def test_text_of_any_other_value_is_refused(machine, server, name, values):
    for value in values:
        arguments = {"workspace_token": server.token, "argv": ["touch", "ran"], name: value}
        server.call("run_process", **arguments).assert_error("invalid_arguments", name)
    assert not (machine.root / "ran").exists()
