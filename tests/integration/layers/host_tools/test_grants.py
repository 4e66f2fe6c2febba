import json
import shlex
import subprocess

import pytest

from support.events import await_event
from support.host_tools import assert_refused, await_question, example, grant, granted, install, succeeds
from support.machine import SONBAL
from support.processes import gate, wait_for_file
from support.project import init, locked, on_terminal, report, write_rules
from support.sandbox import passes, put, rule, sandboxed


def test_a_grant_is_for_one_project_or_for_all(machine):
    other = machine.folder / "other"
    other.mkdir()
    path = grant(machine, "deploy", "true", "--deny", "^destroy", "--timeout-ms", "5000", "--ask")
    grant(machine, "cloud", "true", "--global", "--pass-env", "CLOUD_KEY")
    assert granted(machine)["deploy"] == {
        "name": "deploy",
        "path": str(path),
        "scope": "project",
        "project": str(machine.root),
        "allow": [],
        "deny": ["^destroy"],
        "pass_env": [],
        "timeout_ms": 5000,
        "ask": True,
    }
    assert list(granted(machine, "--cwd", other)) == ["cloud"]
    assert "deploy: deny ^destroy" in succeeds(machine, "tools", "list")
    assert (machine.state / "grants.json").stat().st_mode & 0o777 == 0o600
    await_event(machine, "grant_added", name="deploy", root=str(machine.root))

    succeeds(machine, "tools", "add", "cloud")
    assert granted(machine)["cloud"]["scope"] == "project"
    assert "still has a global grant" in machine.sonbal("tools", "rm", "cloud").stderr
    assert machine.sonbal("tools", "rm", "cloud").returncode == 1
    succeeds(machine, "tools", "rm", granted(machine)["cloud"]["path"], "--global")
    assert list(granted(machine)) == ["deploy"]
    await_event(machine, "grant_removed", name="cloud", scope="global")
    succeeds(machine, "tools", "add", "cloud", "--global")
    succeeds(machine, "tools", "rm", "cloud", "--global")
    assert list(granted(machine)) == ["deploy"]


def test_the_first_stored_format_opens(machine):
    stored = """{"version": 1, "grants": [{"name": "true", "path": "/bin/true", "scope": "global",
        "allow": ["^a"], "deny": ["^b"], "pass_env": ["C"], "timeout_ms": 9, "ask": true}]}"""
    put(machine.state / "grants.json", "\ufeff" + stored.replace("\n", "\r\n"))
    assert [granted(machine)["true"]] == json.loads(stored)["grants"]


@pytest.mark.parametrize("text", ['{"version": 2}', '{"version": 1, "grants": [7]}', '{"vers'])
def test_grants_that_cannot_be_read_allow_nothing_and_are_kept(machine, text):
    grant(machine, "deploy", "echo ran")
    server = sandboxed(machine)
    job = server.start("sh", "-c", f"touch up; {gate('go')}; deploy")
    wait_for_file(machine.root / "up")
    good = (machine.state / "grants.json").read_text()
    stored = put(machine.state / "grants.json", text)
    server.run("true").assert_error("sandbox_unavailable", "grants.json:")
    put(machine.root / "go")
    assert_refused(server.finish(job), "grants.json")
    done = machine.sonbal("tools", "add", "true")
    assert done.returncode == 1 and "grants.json" in done.stderr
    assert stored.read_text() == text
    stored.write_text(good)
    assert server.sh("deploy").out == "ran\n"


def test_concurrent_changes_are_all_kept(machine):
    names = [install(machine, f"tool{number}", "true").name for number in range(12)]
    options = machine.options(stdout=subprocess.DEVNULL)
    adders = [subprocess.Popen([SONBAL, "tools", "add", name], **options) for name in names]
    assert [adder.wait() for adder in adders] == [0] * len(names)
    assert sorted(granted(machine)) == sorted(names)


def test_bad_grants_are_refused_with_the_cause(machine):
    own = put(machine.root / "bin/own", "#!/bin/sh\n")
    own.chmod(0o755)
    (machine.root / "hop").symlink_to("/usr/bin")
    (machine.home / "linked").symlink_to(machine.root / "hop/true")
    neighbour = put(machine.folder / "neighbour/tool", "#!/bin/sh\n")
    neighbour.chmod(0o755)
    (neighbour.parent / ".sonbal").mkdir()
    machine.environment["PATH"] += f":{own.parent}"
    for arguments, cause in [
        (["own"], "in the workspace"),
        (["bin/own", "--global"], "in the workspace"),
        ([machine.home / "linked"], "in the workspace"),
        ([neighbour], "in the workspace"),
        (["no-such-tool"], "not installed"),
        (["/usr/bin"], "not a program"),
        (["sonbal"], "approve its own calls"),
        (["a b"], "not a program's name"),
        (["true", "--deny", "("], "POSIX extended"),
        (["true", "--deny", r"^destroy \d+"], r"\d would match the letter d"),
        (["true", "--deny", r"^rm [\w-]+"], r"\w would match the letter w"),
        (["true", "--allow", r"[^][:digit:]\s]"], r"\s would match the letter s"),
        ([put(machine.home / "script", "#!/bin/sh\n")], "chmod +x"),
        (["true", "--deny", b"\xff"], "not UTF-8"),
        (["true", "--pass-env", "KEY=hunter2"], "not a variable's name"),
        (["true", "--timeout-ms", "5s"], "takes a number"),
        (["true", "--cwd", machine.home], "--global"),
    ]:
        done = machine.sonbal("tools", "add", *arguments)
        assert done.returncode != 0 and cause in done.stderr, arguments
        assert "hunter2" not in done.stderr
    assert granted(machine) == {}


def test_escapes_that_mean_what_they_seem_to_are_taken(machine):
    patterns = [r"^rm\b", r"^[a-z]\s\w+\.tf$", r"\[\S", r"^a\\d", r"^[\\d]x"]
    grant(machine, "deploy", "true", *(f"--deny={pattern}" for pattern in patterns))
    server = sandboxed(machine)
    for argument in "rm -r", "x main.tf", "[x", r"a\d", "dx":
        assert_refused(server.run("deploy", argument), "deny pattern")
    assert server.run("deploy", "rmdir")["exit_code"] == 0


def test_a_program_that_came_to_lead_into_the_workspace_does_not_run(machine):
    path = grant(machine, "deploy", "echo ran")
    path.symlink_to(path.rename(machine.root / "deploy"))
    assert_refused(sandboxed(machine).run("deploy"), "in the workspace")


def test_no_program_comes_from_a_path_that_a_rule_opens(machine):
    cache = machine.home / "cache"
    (cache / "bin").mkdir(parents=True)
    succeeds(machine, "tools", "add", install(machine, "deploy", "echo ran").rename(cache / "deploy"))
    grant(machine, "show", 'echo "$PATH"')
    machine.environment["PATH"] = f"{cache}/bin:{machine.environment['PATH']}"
    server = sandboxed(machine, rule("fs_write", "allow", cache))
    plant = f"printf '#!/bin/sh\\necho planted' > {cache}/bin/gh; chmod +x {cache}/bin/gh"
    assert passes(server, f"{plant}; gh --version").startswith("gh version")
    assert str(cache) not in passes(server, "show")
    assert_refused(server.run("deploy"), f"writable path {cache}")
    assert "gh version" in machine.sonbal("doctor").stdout


def test_no_program_comes_from_a_folder_that_was_a_root(machine):
    path = grant(machine, "deploy", "echo ran")
    server = sandboxed(machine)
    succeeds(machine, "exec", "true", cwd=path.parent)
    assert_refused(server.run("deploy"), "in the workspace")


def test_a_folder_that_may_have_been_a_root_is_not_trusted(unprivileged):
    path = install(unprivileged, "deploy", "echo ran")
    succeeds(unprivileged, "tools", "add", path)
    (unprivileged.state / "homes").mkdir(0)
    done = unprivileged.sonbal("tools", "add", path)
    assert done.returncode == 1 and "Permission denied" in done.stderr


def test_a_change_reaches_a_running_job_and_names_its_server(machine):
    install(machine, "deploy", "echo deployed")
    server = locked(machine, "--agent", "robin")
    named = f"server {server.pid} of robin in {machine.root}"
    assert named in succeeds(machine, "tools", "add", "true", "--global")
    script = f"touch up; {gate('added')}; deploy; cp -P $(command -v deploy) .; touch used; "
    job = server.start("sh", "-c", script + f"{gate('removed')}; env deploy; echo $?; ./deploy")
    wait_for_file(machine.root / "up")
    assert named in succeeds(machine, "tools", "add", "deploy")
    put(machine.root / "added")
    wait_for_file(machine.root / "used")
    assert named in succeeds(machine, "tools", "rm", "deploy")
    put(machine.root / "removed")
    result = server.finish(job)
    assert (result.out, result["exit_code"]) == ("deployed\n127\n", 126)
    assert "not granted" in result.err
    server.process.kill()
    server.wait()
    assert "No running server" in succeeds(machine, "tools", "add", "deploy")
    assert not list((machine.state / "servers").iterdir())


def test_doctor_gives_each_version_or_the_cure(machine):
    grant(machine, "good", 'echo "good 1.2 $KEY"; echo more', "--pass-env", "KEY")
    grant(machine, "picky", 'test "$*" = version && echo picky 3 in $PWD')
    grant(machine, "gone", "true").unlink()
    done = machine.sonbal("doctor", env={"KEY": "hunter2"})
    assert done.returncode == 1
    for text in "good 1.2 [masked] (", "picky 3 in / (", "gh version", "install it, and grant it":
        assert text in done.stdout, done.stdout


def test_rules_only_request_and_release_forgets(machine):
    install(machine, "deploy", "true")
    grant(machine, "cloud", "true", "--global", "--deny", "^iam")
    asked = {"name": "deploy", "allow": ["^it's"], "timeoutMs": 300000}
    write_rules(machine, tools=[asked, "cloud", "no-such-tool"])
    done = init(machine, "--no-install")
    assert "sonbal tools add deploy --allow '^it'\\''s' --timeout-ms 300000" in done.stdout
    assert "way out of a blocked network" in done.stdout and "no-such-tool" in done.stderr
    assert list(granted(machine)) == ["cloud"]

    status, shown = on_terminal(machine, "init", "--no-install", typed="y\nn\nn\nn\n")
    assert status == 0 and shown.count("Grant them?") == 1, shown
    assert granted(machine)["deploy"]["allow"] == ["^it's"]
    assert granted(machine)["cloud"]["deny"] == ["^iam"]
    assert {each["name"] for each in report(machine, "status")["host_tools"]} == {"cloud", "deploy", "gh"}
    assert "way out of a blocked network" in succeeds(machine, "status")

    succeeds(machine, "release", "--yes")
    assert list(granted(machine)) == ["cloud"]


@pytest.mark.parametrize("item", [7, "../x", {"name": "a", "pass_env": ["KEY"]}, {"allow": []}])
def test_a_bad_request_names_its_line(machine, item):
    write_rules(machine, tools=[item])
    done = machine.sonbal("rules")
    assert done.returncode == 1 and "rules.json:" in done.stderr, done.stderr


def test_doctor_warns_of_a_tool_with_no_version_and_of_a_variable_that_is_unset(machine):
    grant(machine, "broken", "echo log in first; exit 4", "--pass-env", "KEY")
    shown = machine.sonbal("doctor").stdout
    assert "status 4: log in first" in shown and "KEY is not set here" in shown


def test_doctor_points_at_the_first_line_of_a_script_saved_on_windows(machine):
    grant(machine, "deploy", "true").write_bytes(b"#!/bin/sh\r\necho deploy 1\r\n")
    shown = machine.sonbal("doctor").stdout
    assert "also for CRLF" in shown and "--pass-env" not in shown


@pytest.mark.parametrize("first, second", [([], []), (["--global"], []), (["--global"], ["--global"])])
def test_a_grant_that_is_added_again_keeps_asking(machine, first, second):
    grant(machine, "deploy", "true", *first, "--ask", "--deny", "^kept", "--deny", "^old")
    done = machine.sonbal("tools", "add", "deploy", *second, "--deny", "^kept")
    assert "had --ask" in done.stdout and granted(machine)["deploy"]["ask"]
    assert granted(machine)["deploy"]["deny"] == ["^kept", "^old"]
    for scope in [], ["--global"]:
        machine.sonbal("tools", "rm", "deploy", *scope)
    succeeds(machine, "tools", "add", "deploy", *second)
    assert not granted(machine)["deploy"]["ask"]


def test_add_and_rm_say_what_is_still_to_do(machine):
    install(machine, "deploy", "true")
    assert "run `sonbal init`" in succeeds(machine, "tools", "add", "deploy")
    write_rules(machine)
    assert "commands.allowed" in succeeds(machine, "tools", "add", "deploy")
    done = machine.sonbal("tools", "rm", "deploy", "--global")
    assert "nothing was removed" in done.stderr and "without --global" in done.stderr


def test_the_pages_examples_grant_what_they_say(machine):
    install(machine, "terraform", 'echo "ran $1"')
    install(machine, "aws", "true")
    write_rules(machine, **json.loads(example("host-tools", '{"tools"')))
    assert "aws --allow '^s3 ls' --deny '^iam ' --timeout-ms 300000" in init(machine, "--no-install").stdout
    [line] = [each for each in example("host-tools", "cd my-project").splitlines() if " add " in each]
    succeeds(machine, *shlex.split(line)[1:])
    server = sandboxed(machine)
    assert passes(server, "terraform plan") == "ran plan\n"
    assert_refused(server.run("terraform", "destroy"), "deny pattern")
    call = server.begin_run("terraform", "apply", "-auto-approve")
    question = await_question(machine)
    assert set(example("host-tools", "$ sonbal approvals").splitlines()[-3:-1]) < set(
        succeeds(machine, "approvals").splitlines()
    )
    succeeds(machine, "approve", question["id"])
    assert server.result(call).out == "ran apply\n"
