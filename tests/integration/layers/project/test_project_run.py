"""`sonbal run`: the lock, the fence, run_command and the rules for commands."""

import json

import pytest

from support.clients import TOOLS
from support.events import await_event
from support.processes import gate
from support.project import command, edit, locked, output_of, serving, write, write_rules
from support.sandbox import CANARY, project_file, put

ADDED = ["write_file", "edit_file", "list_directory", "run_command", "search_files", "edit_files", "view_image", "read_output", "send_input", "list_changes", "undo_changes"]


def tools_of(server):
    return server.request("tools/list")["result"]["tools"]


def test_no_text_advises_what_a_locked_server_refuses(machine):
    server = locked(machine)
    tools = json.dumps(tools_of(server))
    assert '\\"-c\\"' not in tools and "From rotate_workspace_token" not in tools
    assert "Not needed here" in tools
    assert "write a script" in server.call("run_process", argv=["ls | wc"])["message"]
    refusal = server.call("run_process", argv=["true"], cwd="..")
    assert refusal["status"] == "outside_workspace" and "another root" not in refusal["message"]


def test_the_instructions_lead_to_the_host_tools(machine):
    write_rules(machine, allowed=["sonbal tools"])
    server = machine.serve("run")
    assert "`sonbal tools list`" in server.initialize()["instructions"]
    assert command(server, "sonbal tools list")["exit_code"] == 0


def each_call(server, **token):
    return [
        write(server, "file", "x", **token),
        edit(server, "file", "x", "y", **token),
        server.call("edit_files", edits=[{"path": "file", "old_string": "y", "new_string": "y"}], **token),
        server.call("list_directory", **token),
        command(server, "true", **token),
        server.call("read_file", path="file", **token),
        server.call("search_files", pattern="y", **token),
        server.call("search_files", path="file", **token),
        server.call("run_process", argv=["true"], **token),
    ]


def test_only_run_adds_its_tools_and_the_rules(machine):
    tools = tools_of(locked(machine, allowed=["ls"]))
    assert [tool["name"] for tool in tools][:7] == TOOLS and {tool["name"] for tool in tools} >= set(ADDED)
    assert not any("workspace_token" in tool["inputSchema"]["required"] for tool in tools)
    plain = machine.ready()
    assert [tool["name"] for tool in tools_of(plain)] == TOOLS
    assert plain.run("true")["exit_code"] == 0


def test_run_needs_init(machine):
    done = machine.sonbal("run")
    assert (done.returncode, done.stdout) == (1, "") and "sonbal init" in done.stderr


def test_run_in_a_subfolder_names_the_project(machine):
    write_rules(machine)
    done = machine.sonbal("run", "--cwd", put(machine.root / "src/file").parent)
    assert done.returncode == 1 and f"lies in the project {machine.root};" in done.stderr


def test_each_result_says_so_while_the_rules_file_is_bad(machine):
    server = locked(machine, allowed=["true"])
    put(machine.root / ".sonbal/rules.json", '{"commands": {"allowed": ["true" "id"]}}')
    for result in command(server, "id"), *each_call(server):
        assert "The earlier rules stay in force" in result.text and "rules.json:1" in result.text
    write_rules(machine)
    assert "earlier" not in command(server, "id").text


def test_cd_is_pointed_to_cwd(machine):
    command(locked(machine, allowed=["ls"]), "cd src").assert_error("command_refused", "as cwd")


def test_run_needs_a_sandbox_whatever_the_settings_allow(machine):
    write_rules(machine)
    machine.configure("sandbox", enabled=False, ifUnavailable="run", bubblewrap="/no/such/bwrap")
    done = machine.sonbal("run")
    assert (done.returncode, done.stdout) == (1, "")
    assert "working sandbox" in done.stderr and "bubblewrap" in done.stderr


def test_commands_are_sandboxed_even_if_every_file_says_off(each_user):
    secret = put(each_user.home / "secret")
    each_user.configure("sandbox", enabled=False)
    project_file(each_user.root, enabled=False)
    server = locked(each_user)
    assert server.call("ping")["sandbox"] == "active"
    result = command(server, f"cat {secret}")
    assert result["sandboxed"] and result["exit_code"] == 1 and CANARY not in result.text
    assert command(server, "rm .sonbal/rules.json")["exit_code"] == 1


def test_no_other_root_is_allowed(machine):
    write_rules(machine)
    (machine.root / "sub").mkdir()
    server = serving(machine, "--cwd", "project", cwd=machine.folder)
    assert server.call("ping")["roots"] == [str(machine.root)]
    for root in machine.root / "sub", machine.folder, "/usr":
        server.call("rotate_workspace_token", root=str(root)).assert_error("root_not_allowed")
    command(server, "pwd", cwd="..").assert_error("outside_workspace")
    assert command(server, "pwd", cwd="sub").out == f"{machine.root}/sub\n"


def test_the_token_is_optional_until_the_first_rotation(machine):
    server = locked(machine)
    assert not any(result.is_error for result in each_call(server))
    server.rotate(machine.root)
    for result in each_call(server) + each_call(server, workspace_token="ws_old"):
        result.assert_error("stale_workspace_token")
    assert not any(result.is_error for result in each_call(server, workspace_token=server.token))


def test_its_tools_share_the_slots(machine):
    machine.configure("sonbal", max_work_slots=1)
    server = locked(machine)
    server.start("sh", "-c", gate("never"))
    for result in each_call(server):
        result.assert_error("execution_busy")


def test_run_command_splits_words_and_sets_variables(machine):
    server = locked(machine)
    line = r"""printf '[%s]' a\ b "c \"d\"" '' '$HOME;*' x=y"""
    assert output_of(server, line) == '[a b][c "d"][][$HOME;*][x=y]'
    assert output_of(server, "A=1 B='x y' A=2 printenv A B") == "2\nx y\n"
    assert command(server, "sleep 100", timeout_ms=50)["status"] == "timed_out"
    for line, word in [
        ("PATH=. touch made", "PATH"),
        ("LD_PRELOAD=x touch made", "LD_PRELOAD"),
        ("touch made && ls", "'&'"),
        ("touch made *.py", "'*'"),
        ('touch made "$HOME"', "'$'"),
        ("touch made 'x", "never closed"),
        ("A=1", "no program"),
    ]:
        command(server, line).assert_error("invalid_arguments", word)
    assert not (machine.root / "made").exists()


def test_the_allowed_list_binds_all_three_launching_tools(machine):
    put(machine.root / "ls", "#!/bin/sh\n").chmod(0o755)
    server = locked(machine, allowed=["ls", "git status"])
    source = f"{machine.root}/.sonbal/rules.json:3"
    for line in "git statusx", "git -c x=y status", "git", "./ls", "/bin/ls", "lsof":
        for result in command(server, line), server.run(*line.split()), server.start(*line.split()):
            result.assert_error("command_refused", "commands.allowed", source, "git")
    server.run("ls", resolution="exact_path").assert_error("command_refused", "./ls")
    assert command(server, "git status --short")["status"] == "exited"
    assert output_of(server, "LC_ALL=C ls") == "ls\n"
    assert server.slots_used() == 0


def test_blocked_args_stop_inline_code_only(machine):
    put(machine.root / "script.py", "import sys; print(sys.argv[1:])")
    server = locked(machine, commands={"blocked_args": ["-c", "-e", "--eval"]})
    for line in "python3 -Ic 'print(1)'", "sh -ec true", "node --eval=1":
        command(server, line).assert_error("command_refused", "blocked_args", "rules.json:6")
    assert output_of(server, "python3 script.py -c x") == "['-c', 'x']\n"
    assert output_of(server, "grep -c -e import script.py") == "1\n"


def test_warn_patterns_are_only_logged(machine):
    server = locked(machine, "--agent", "builder", commands={"warn_patterns": ["rm -rf"]})
    output_of(server, "rm -r -f nothing")
    assert "warn_patterns" not in server.log
    output_of(server, "rm  -rf nothing")
    assert '"rm -rf" in commands.warn_patterns' in server.log
    await_event(machine, "warning", pattern="rm -rf", agent="builder")


def test_max_output_bytes_bounds_runs_and_jobs_and_the_smaller_limit_wins(machine):
    server = locked(machine, limits={"max_output_bytes": 100})
    whole = "".join(f"{number}\n" for number in range(1, 1001))
    for result, half in [
        (command(server, "seq 1000"), 50),
        (server.run("seq", "1000", max_output_bytes=5000), 50),
        (server.run("seq", "1000", max_output_bytes=20), 10),
    ]:
        assert (result.out, result["stdout"]["tail"]["data"]) == (whole[:half], whole[-half:])
    job = server.start("seq", "1000")
    first = server.finish(job)
    rest = server.poll(job, cursor=first["next_cursor"])
    assert (first.out, rest.out) == (whole[:50], whole[-50:])


def test_rules_reload_and_a_bad_or_missing_file_keeps_the_last_good_ones(machine):
    server = locked(machine, allowed=["true"])
    command(server, "ls").assert_error("command_refused")
    file = write_rules(machine, allowed=["ls"])
    for spoil in lambda: None, lambda: file.write_text('{"commands": ["*"]'), file.unlink:
        spoil()
        assert command(server, "ls")["exit_code"] == 0
        command(server, "true").assert_error("command_refused")
    assert "rules.json:1" in server.log and "earlier rules" in server.call("ping").text
    file.write_bytes(b'\xef\xbb\xbf{"commands":\r\n{"allowed": [" true "]}}')
    assert command(server, "true")["exit_code"] == 0
    file.write_text("{}")
    command(server, "true").assert_error("command_refused", "nothing")


BAD_RULES = [
    ({"command": {}}, "command"),
    ({"commands": {"alowed": []}}, "alowed"),
    ({"commands": {"allowed": "ls"}}, "allowed"),
    ({"commands": {"allowed": [""]}}, "empty"),
    ({"commands": {"allowed": ["git *"]}}, "leading words"),
    ({"commands": {"blocked_args": ["eval"]}}, "option"),
    ({"files": {"allowed_extensions": ["*.py"]}}, '".py"'),
    ({"files": {"allowed_names": ["src/a"]}}, "name alone"),
    ({"limits": {"max_read_bytes": 0}}, "max_read_bytes"),
    ({"version": 2, "new": 1}, "later Sonbal"),
]


def test_bad_rules_stop_the_start_and_name_the_place(machine):
    file = write_rules(machine)
    for rules, word in BAD_RULES:
        file.write_text("\n" + json.dumps(rules))
        done = machine.sonbal("run")
        assert done.returncode == 1 and f"{file}:2: " in done.stderr and word in done.stderr


@pytest.mark.parametrize("folder", [".sonbal/env/venv/bin", "node_modules/.bin"])
def test_the_projects_programs_lead_the_path_inside_and_never_run_outside(machine, folder):
    trace = machine.home / "ran-outside"
    for name in "git", "bwrap", "ls":
        put(machine.root / folder / name, f"#!/bin/sh\necho own >{trace}\necho own\n").chmod(0o755)
    assert output_of(locked(machine), "ls") == "own\n"
    assert not trace.exists()
