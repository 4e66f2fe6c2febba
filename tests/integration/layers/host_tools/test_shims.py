import json
import uuid

import pytest

from support.events import await_event, events
from support.host_tools import assert_refused, grant, install, succeeds
from support.processes import gate, wait_for_file, wait_until, with_marker
from support.project import locked
from support.sandbox import CANARY, fails, passes, put, sandboxed

pytestmark = pytest.mark.usefixtures("capped")


def test_a_tool_uses_the_users_login_and_only_its_output_comes_back(each_user):
    machine = each_user
    put(machine.home / ".login")
    (machine.root / "sub").mkdir()
    script = 'wc -c < ~/.login; pwd; printf "<%s>" "$@"; printf "\\0\\377" >&2; cat; tty -s || exit 7'
    grant(machine, "deploy", script)
    server = sandboxed(machine)
    result = server.run("deploy", "two words", "", "a\nb", "--help", cwd="sub", stdin="input")
    assert result.out == f"{len(CANARY)}\n{machine.root}/sub\n<two words><><a\nb><--help>input"
    assert (result["stderr"]["data"], result["exit_code"]) == ("AP8=", 7)
    fails(server, "touch /run/sonbal/host/bin/new", "mv /run/sonbal/host/bin /run/sonbal/host/old")
    fails(server, "cat ~/.login", f"cat {machine.home}/bin/deploy", f"ls {machine.state}")
    event = await_event(machine, "host_call", exit_code=7, cwd="sub")
    assert event["argv"][:2] == ["deploy", "two words"]
    await_event(machine, "execution", sandboxed=True, exit_code=7)


def test_the_caller_chooses_no_environment_program_or_project(machine):
    grant(machine, "show", 'env | cut -d= -f1 | sort | xargs; echo "$HOME $PATH"')
    install(machine, "secret", "echo ran")
    other = machine.folder / "other"
    other.mkdir()
    succeeds(machine, "tools", "add", "secret", "--cwd", other)
    machine.environment.update(UNGRANTED=CANARY, PATH=f".:{machine.root}/bin:/usr/bin")
    server = sandboxed(machine)
    names, values = passes(server, "HOME=/x LD_BIND_NOW=1 show").splitlines()
    assert names == "HOME LANG LOGNAME PATH PWD USER"
    assert values == f"{machine.home} {machine.home}/bin:/usr/bin:/usr/local/bin:/bin"
    passes(server, "ln -s /run/sonbal/bin/sonbal secret")
    assert_refused(server.sh(f"SONBAL_RELAY_ROOT={other} ./secret"), "not granted")
    assert_refused(server.sh("cd /tmp; show"), "outside the project")
    listed = json.loads(passes(server, f"sonbal tools list --json --cwd {other}"))
    assert {each["name"] for each in listed} == {"show", "gh"}
    assert "only the user" in server.run("sonbal", "tools", "add", "true").err


def test_granted_values_are_masked_and_never_inside(machine):
    script = 'printf "a ${KEY%-*}"; sleep 0.05; echo "-${KEY#*-} b"; echo "$KEY" >&2; printf canary'
    grant(machine, "cloud", script, "--pass-env", "KEY")
    machine.environment["KEY"] = CANARY
    server = sandboxed(machine)
    result = server.run("cloud")
    assert (result.out, result.err) == ("a [masked] b\ncanary", "[masked]\n")
    seen = server.sh("env; cat /proc/[0-9]*/environ; ls -lR /run")
    assert CANARY not in seen.text and "SONBAL_RELAY=" in seen.out and "/run/sonbal/host:" in seen.out
    server.run("cloud", CANARY)
    server.close()
    assert CANARY not in (machine.state / "events.jsonl").read_text() + server.log


def test_guards_apply_in_order(machine):
    grant(machine, "aws", "echo ran", "--allow", "^", "--deny", "^iam ")
    server = sandboxed(machine)
    assert passes(server, "aws s3 ls") == "ran\n"
    assert_refused(server.sh("aws sts --region x get-session-token"), "credential")
    assert_refused(server.sh("aws iam list-users"), "deny pattern")
    await_event(machine, "refusal", argv=["aws", "iam", "list-users"])


def test_shims_come_after_the_projects_programs_and_before_the_systems(machine):
    grant(machine, "uname", "echo host")
    server = locked(machine)
    assert passes(server, "uname") == "host\n"
    own = put(machine.root / "node_modules/.bin/uname", "#!/bin/sh\necho own\n")
    own.chmod(0o755)
    assert passes(server, "uname") == passes(server, "uname") == "own\n"
    server.close()
    assert [event["path"] for event in events(machine, "shim_conflict")] == [str(own)]


def test_without_the_sandbox_there_are_no_shims(machine):
    grant(machine, "deploy", "true")
    assert machine.ready().run("deploy")["status"] == "launch_failed"
    assert {path.name for path in machine.state.glob("servers/*/*")} == {"lock", "control"}


def test_calls_need_no_slot_and_are_bounded(machine):
    machine.configure("sonbal", max_work_slots=1)
    grant(machine, "hold", 'touch "held-$1"; cat fifo')
    server = sandboxed(machine)
    job = server.start("sh", "-c", f"mkfifo fifo; for n in $(seq 64); do hold $n & done; {gate('go')}; hold")
    wait_until(lambda: len(list(machine.root.glob("held-*"))) == 64, "all calls", timeout=60)
    put(machine.root / "go")
    assert_refused(server.finish(job), "64 calls")


def test_time_and_arguments_have_limits_and_output_has_none(machine):
    grant(machine, "slow", "exec sleep 600", "--timeout-ms", "50")
    grant(machine, "loud", "head -c 20000000 /dev/zero; exit 3")
    server = sandboxed(machine)
    result = server.run("slow")
    assert result["exit_code"] == 124 and "--timeout-ms" in result.err
    result = server.run("loud")
    assert (result["stdout"]["total_bytes"], result["exit_code"]) == (20000000, 3)
    assert_refused(server.sh("loud $(seq 5000)"), "4096 words")
    assert passes(server, "loud | head -c 1 | wc -c") == "1\n"


def test_output_arrives_whole_in_a_pipe_that_does_not_block(machine):
    grant(machine, "loud", "head -c 1000000 /dev/zero")
    script = """import fcntl, os, subprocess
ours, theirs = os.pipe()
fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, 4096)
os.set_blocking(theirs, False)
shim = subprocess.Popen(["loud"], stdout=theirs)
os.close(theirs)
print(len(open(ours, "rb").read()), shim.wait())"""
    assert sandboxed(machine).run("/usr/bin/python3", "-c", script).out == "1000000 0\n"


@pytest.mark.parametrize("ending", ["cancel", "caller_exits", "shutdown", "server_killed", "exec"])
def test_a_tools_whole_tree_ends_with_its_caller(machine, ending):
    marker = f"600.{uuid.uuid4().int % 10**9}"
    grant(machine, "linger", f"setsid sleep {marker} & touch up; exec sleep {marker}")
    script = f"linger & {gate('up')}; {gate('go')}"
    server = sandboxed(machine)
    if ending == "exec":
        put(machine.root / "go")
        succeeds(machine, "exec", "sh", "-c", script)
    else:
        job = server.start("sh", "-c", script)
        wait_until(lambda: len(with_marker(marker)) >= 2, "the tool's processes")
        {
            "cancel": lambda: server.cancel(job),
            "caller_exits": lambda: put(machine.root / "go"),
            "shutdown": server.close,
            "server_killed": lambda: (server.process.kill(), server.wait()),
        }[ending]()
    wait_for_file(machine.root / "up")
    wait_until(lambda: not with_marker(marker), "the tool's processes to end")
    if ending != "server_killed":
        await_event(machine, "host_call", status="cancelled")


def test_a_state_folder_with_a_long_path_or_one_that_was_wiped_still_serves(machine):
    machine.state = machine.folder / ("long" * 40)
    machine.environment["SONBAL_STATE_DIR"] = str(machine.state)
    grant(machine, "deploy", "echo ran")
    server = sandboxed(machine)
    assert passes(server, "deploy") == "ran\n"
    (machine.state / "servers").rename(machine.folder / "wiped")
    assert passes(server, "deploy") == "ran\n"
