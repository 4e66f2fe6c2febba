"""job_limits in cgroups that systemd delegates. Only guest/run may start this."""

import json
import subprocess
from pathlib import Path

import pytest
from support.machine import NOBODY, SONBAL
from support.processes import read_proc, wait_until
from support.web import PING_BODY, PING_HEADERS
from test_job_limits import (  # noqa: F401
    start_server,
    test_a_fork_bomb_ends_alone_and_leaves_nothing,
    test_a_job_that_fills_a_tmpfs_ends_alone,
    test_a_memory_hog_ends_alone,
    test_an_ending_counts_what_killed_descendants_used,
    test_cpu_percent_holds_a_command_back,
    test_the_oom_killer_prefers_a_command_to_the_server,
    test_threads_count_as_processes,
)

assert Path("/etc/hostname").read_text() == "guest\n", "this changes the machine that it runs on"

# This is the command in docs/job-limits.md.
SCOPE = "systemd-run --user --scope --quiet -p Delegate=yes".split()
IN_SCOPE = ("env", f"XDG_RUNTIME_DIR=/run/user/{NOBODY}", *SCOPE)


def sh(script):
    return subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, text=True, check=True).stdout


def cgroup_of(pid):
    return Path("/sys/fs/cgroup" + read_proc(pid, "cgroup").decode().strip().removeprefix("0::"))


@pytest.fixture(scope="module", autouse=True)
def user_manager():
    """The guest has no pam_systemd, which would name the runtime directory."""
    drop_in = Path("/run/systemd/system/user@.service.d/test.conf")
    drop_in.parent.mkdir(parents=True, exist_ok=True)
    drop_in.write_text("[Service]\nPAMName=\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i\n")
    sh(f"systemctl daemon-reload; systemctl start user@{NOBODY}")
    yield
    sh(f"systemctl stop user@{NOBODY}")


def start_in_scope(machine, sandbox, limits):
    server = start_server(machine, sandbox, limits, (*IN_SCOPE, SONBAL))
    assert cgroup_of(server.pid).name == "server"
    return server


@pytest.fixture(params=[False, True], ids=["plain", "sandboxed"])
def limited(request, unprivileged):
    return lambda **limits: start_in_scope(unprivileged, request.param, limits)


@pytest.fixture
def limited_sandbox(unprivileged):
    return lambda **limits: start_in_scope(unprivileged, True, limits)


def test_a_job_has_a_cgroup_with_its_limits_until_it_ends(limited):
    server = limited(memory="64M", processes=40, cpu_percent=50)
    job = server.start("sleep", "600")
    scope = cgroup_of(server.pid).parent
    [cgroup] = scope.glob("job-*")
    values = [(cgroup / name).read_text() for name in ("memory.max", "pids.max", "cpu.max")]
    assert values == ["67108864\n", "40\n", "50000 100000\n"]
    [pid] = (cgroup / "cgroup.procs").read_text().split()
    assert read_proc(pid, "comm") == b"sleep\n"
    assert server.sh("ls /proc/$$/fd").out.split() == ["0", "1", "2"]
    assert server.run("/absent")["status"] == "launch_failed"
    server.cancel(job)
    wait_until(lambda: not list(scope.glob("job-*")), "the cgroups to be removed")
    assert "cgroup" not in server.log


def test_a_sandboxed_command_cannot_raise_its_limits(limited_sandbox):
    server = limited_sandbox(memory="64M")
    result = server.sh(f"cd {cgroup_of(server.pid).parent}/job-*; cat memory.max; echo max > memory.max")
    assert result.out == "67108864\n" and "Read-only" in result.err


def test_doctor_says_which_enforces_the_limits(unprivileged):
    def doctor(*launcher):
        options = unprivileged.options(capture_output=True, text=True)
        return subprocess.run([*launcher, SONBAL, "doctor"], **options).stdout

    assert "enforced by a cgroup in /sys/fs/cgroup/user.slice" in doctor(*IN_SCOPE)
    assert "the keeper's watch" in doctor()
    # This scope is the shell's.
    assert "the keeper's watch" in doctor(*IN_SCOPE, "sh", "-c", '"$@"; true', "sh")


def test_the_packaged_service_uses_cgroups_also_after_a_restart():
    def call(tool, **arguments):
        token = Path("/var/lib/sonbal-http/http-token").read_text().strip()
        body = json.loads(PING_BODY)
        body["params"].update(name=tool, arguments=arguments)
        headers = {**PING_HEADERS, "Mcp-Name": tool, "Authorization": f"Bearer {token}"}
        flags = [word for name, value in headers.items() for word in ("-H", f"{name}: {value}")]
        command = ["curl", "-sf", *flags, "--json", json.dumps(body), "http://127.0.0.1:7333/mcp"]
        return json.loads(subprocess.check_output(command))["result"]["structuredContent"]

    for _ in range(2):
        sh("systemctl restart sonbal-http")
        prepared = call("rotate_workspace_token", root="/srv")
        rotated = call("rotate_workspace_token", root="/srv", operation_id=prepared["operation_id"])
        argv = ["cat", "/proc/self/cgroup"]
        result = call("run_process", workspace_token=rotated["workspace_token"], argv=argv)
        assert result["stdout"]["data"] == "0::/system.slice/sonbal-http.service/job-1\n"
    sh("systemctl stop sonbal-http")
