"""job_limits. Each runaway here stops by itself at a size that the machine can spare, and also runs
under resource limits. guest/cgroups.py runs some of these tests again, with cgroups."""

import json
import os
import resource

import pytest
from support.machine import SANITIZED, SONBAL
from support.processes import gate, read_proc, wait_for_file, wait_until, with_marker
from support.project import locked, report, write_rules

MIB = 1 << 20
PYTHON = ("/usr/bin/python3", "-SIc")
HOG = "import time; held = [b'x' * (1 << 20) for _ in range(200)]; time.sleep(20)"
# Seven doublings make 255 processes, which ignore SIGTERM.
BOMB = "trap '' TERM; b() { if [ $1 -lt 7 ]; then b $(($1 + 1)) & b $(($1 + 1)) & fi; exec sleep 20.0417; }; b 0"
BURN = "import time\nwhile time.process_time() < 0.2: pass\n"


def outer_caps():
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    resource.setrlimit(resource.RLIMIT_NPROC, (4000, 4000))
    resource.setrlimit(resource.RLIMIT_FSIZE, (256 * MIB, 256 * MIB))
    if not SANITIZED:  # Shadow memory would count.
        resource.setrlimit(resource.RLIMIT_DATA, (512 * MIB, 512 * MIB))


def start_server(machine, sandbox, limits, launcher=(SONBAL,)):
    machine.configure("sonbal", job_limits=limits)
    machine.configure("sandbox", enabled=sandbox)
    return machine.ready(preexec_fn=outer_caps, launcher=launcher)


@pytest.fixture(params=[False, True], ids=["plain", "sandboxed"])
def limited(request, unprivileged):
    return lambda **limits: start_server(unprivileged, request.param, limits)


@pytest.fixture
def limited_sandbox(unprivileged):
    return lambda **limits: start_server(unprivileged, True, limits)


def start_innocent(server, machine, work="true"):
    """A job that forks all the time, and fails if a fork does."""
    job = server.start("sh", "-ec", f"{work}; touch began; {gate('done')}; echo unharmed")
    wait_for_file(machine.root / "began")
    return job


def assert_unharmed(server, machine, job):
    (machine.root / "done").touch()
    result = server.finish(job)
    assert (result.get("exit_code"), result.out, result.err) == (0, "unharmed\n", ""), result.text
    assert "limit_exceeded" not in result


def cancel(server, job):
    server.cancel(job)
    return server.finish(job)


def assert_exceeded(result, limit, *words):
    assert (result["status"], result.get("signal")) == ("signaled", "SIGKILL"), result.text
    assert result["limit_exceeded"] == limit
    [note] = result["notes"]
    assert note in result.text and all(word in note for word in words), note


def test_a_memory_hog_ends_alone(limited, unprivileged):
    server = limited(memory="64M")
    innocent = start_innocent(server, unprivileged)
    result = server.run(*PYTHON, HOG)
    assert_exceeded(result, "memory", "64 MiB", "job_limits.memory in sonbal.json")
    assert result["peak_memory_bytes"] >= 64 * MIB
    assert_unharmed(server, unprivileged, innocent)


def test_memory_is_summed_over_the_tree_with_its_orphans(limited):
    part = "import time; held = b'x' * (30 << 20); time.sleep(20)"
    script = 'for n in 1 2 3; do (setsid "$@" &); done; sleep 20'
    assert_exceeded(limited(memory="64M").run("sh", "-c", script, "sh", *PYTHON, part), "memory")


def test_a_hog_whose_first_thread_has_exited_is_seen(limited):
    script = f"""import _thread, ctypes, time
_thread.start_new_thread(lambda: (time.sleep(0.05), exec({HOG!r})), ())
ctypes.CDLL(None).pthread_exit(None)"""
    assert_exceeded(limited(memory="64M").run(*PYTHON, script), "memory")


def test_shared_pages_and_mapped_files_do_not_add_up(limited, unprivileged):
    with open(unprivileged.root / "large", "wb") as file:
        file.truncate(80 * MIB)
    on_disk = os.system(f"stat -fc %T {unprivileged.root} | grep -q tmpfs") != 0
    script = f"""import mmap, os, time
held = b'x' * (30 << 20)
file = open('large', 'rb')
pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
if {on_disk}: pages[::4096]
for _ in range(3): os.fork()
time.sleep(0.2)
try:
    while True: os.wait()
except ChildProcessError: pass"""
    result = limited(memory="64M").run(*PYTHON, script)
    assert result.get("exit_code") == 0 and "limit_exceeded" not in result, result.text


def test_a_child_of_vfork_does_not_double_its_parent(limited):
    # The child waits to open the FIFO before it calls exec.
    script = """import os
held = b'x' * (40 << 20)
os.mkfifo('fifo')
os.system('(sleep 0.2; : > fifo) &')
os.posix_spawn('/bin/true', ['true'], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, 'fifo', os.O_RDONLY, 0)])"""
    result = limited(memory="64M").run(*PYTHON, script)
    assert result.get("exit_code") == 0, result.text


def test_a_fork_bomb_ends_alone_and_leaves_nothing(limited, unprivileged):
    server = limited(processes=40)
    innocent = start_innocent(server, unprivileged)
    result = server.finish(server.start("sh", "-c", BOMB))
    assert_exceeded(result, "processes", "40 processes", "job_limits.processes in sonbal.json")
    assert with_marker("sleep\0" + "20.0417") == []
    assert_unharmed(server, unprivileged, innocent)


def test_threads_count_as_processes(limited):
    script = """import _thread, time
_thread.stack_size(1 << 18)
try:
    for _ in range(30): _thread.start_new_thread(time.sleep, (20,))
finally: time.sleep(20)"""
    assert_exceeded(limited(processes=20).run(*PYTHON, script), "processes")


def test_processes_that_have_ended_do_not_count(limited):
    assert limited(processes=4).sh("for n in $(seq 100); do /bin/true; done").get("exit_code") == 0


@pytest.mark.parametrize(
    "fill",
    [
        "head -c 120M /dev/zero > /tmp/fill",
        "head -c 120M /dev/zero > /dev/shm/fill",
        "for n in $(seq 60); do head -c 2M /dev/zero > /tmp/$n; done",
        "exec 3> /tmp/fill; fallocate -l 120M /tmp/fill",
    ],
)
def test_a_job_that_fills_a_tmpfs_ends_alone(limited_sandbox, unprivileged, fill):
    server = limited_sandbox(memory="48M")
    innocent = start_innocent(server, unprivileged, "exec 3> /tmp/mine; echo little >&3")
    streaming = server.start("sh", "-c", "exec cat /dev/zero > /dev/null")
    assert_exceeded(server.sh(fill + "; sleep 20"), "memory", "/tmp")
    # What is left there is not held against a later command either.
    assert server.sh("head -c 30M /dev/zero > /tmp/later; sleep 0.3").get("exit_code") == 0
    assert cancel(server, streaming)["status"] == "cancelled"
    assert_unharmed(server, unprivileged, innocent)


def test_files_that_were_removed_from_tmp_do_not_count(limited_sandbox):
    script = "for n in $(seq 6); do head -c 20M /dev/zero > /tmp/f; sleep 0.03; rm /tmp/f; done"
    assert limited_sandbox(memory="48M").sh(script).get("exit_code") == 0


def test_an_ending_counts_what_killed_descendants_used(limited, unprivileged):
    server = limited()
    script = f"held = b'x' * (40 << 20)\n{BURN}open('burnt', 'w'); time.sleep(20)"
    job = server.start("sh", "-c", '(setsid "$@" &); sleep 20', "sh", *PYTHON, script)
    wait_until((unprivileged.root / "burnt").exists, "the work", timeout=100)
    result = cancel(server, job)
    assert result["status"] == "cancelled" and "limit_exceeded" not in result
    assert result["cpu_ms"] >= 190 and 40 * MIB <= result["peak_memory_bytes"] < 80 * MIB
    # The keeper is reused, and its next command starts from nothing.
    for result in server.run("true"), server.run("sleep", "20", timeout_ms=30), server.run("absent"):
        assert result["cpu_ms"] < 190 and result["peak_memory_bytes"] < 40 * MIB


def test_cpu_percent_holds_a_command_back(limited):
    result = limited(cpu_percent=25).run(*PYTHON, BURN)
    assert result["exit_code"] == 0
    assert result["duration_ms"] >= 2 * result["cpu_ms"] >= 380


def test_a_paused_command_still_gets_its_sigterm(limited, unprivileged):
    server = limited(cpu_percent=5)
    job = server.start("sh", "-c", "trap 'echo bye; exit' TERM; : > began; while :; do :; done")
    wait_for_file(unprivileged.root / "began")
    server.poll(job, wait_ms=100, wait_for="exit")
    assert cancel(server, job).out == "bye\n"


def test_the_oom_killer_prefers_a_command_to_the_server(limited):
    server = limited()
    assert server.run("cat", "/proc/self/oom_score_adj").out == "1000\n"
    assert read_proc(server.pid, "oom_score_adj") == read_proc("self", "oom_score_adj")


def test_a_keeper_stays_hidden_from_its_command(unprivileged):
    assert "Permission denied" in unprivileged.ready().sh("cat /proc/$PPID/environ").err


def timeout_schema(server):
    tools = {tool["name"]: tool for tool in server.request("tools/list")["result"]["tools"]}
    schema = tools["start_process"]["inputSchema"]["properties"]["timeout_ms"]
    return schema.get("default"), schema.get("maximum")


@pytest.mark.parametrize(
    "limits, shown", [({}, 3_600_000), ({"timeout_ms": 86_400_000}, 86_400_000), ({"timeout_ms": None}, None)]
)
def test_timeout_ms_says_how_long_a_job_may_ask_for(machine, limits, shown):
    server = start_server(machine, False, limits)
    assert timeout_schema(server) == (shown, shown)
    for arguments in {}, {"timeout_ms": shown or 2**53 - 1}:
        assert server.finish(server.start("sleep", "0.02", **arguments))["exit_code"] == 0
    if shown:
        server.start("true", timeout_ms=shown + 1).assert_error("invalid_arguments", shown)


def test_timeout_ms_bounds_jobs_runs_and_exec(machine):
    server = start_server(machine, False, {"timeout_ms": 50})
    assert server.finish(server.start("sleep", "20"))["status"] == "timed_out"
    assert server.run("sleep", "20")["status"] == "timed_out"
    assert machine.sonbal("exec", "--", "sleep", "20").returncode == 124


def test_exec_names_the_limit_and_the_log_records_it(machine):
    machine.configure("sonbal", job_limits={"memory": "32M"})
    done = machine.sonbal("exec", "--", *PYTHON, HOG, preexec_fn=outer_caps)
    assert done.returncode == 137 and "job_limits.memory" in done.stderr
    assert json.loads(machine.sonbal("log", "--json").stdout.splitlines()[-1])["limit_exceeded"] == "memory"


@pytest.mark.parametrize(
    "settings, rules, named",
    [
        ({"memory": None}, "32M", "32 MiB (limits.memory in .sonbal/rules.json)"),
        ({"memory": "48M"}, "32M", "32 MiB (limits.memory in .sonbal/rules.json)"),
        ({"memory": "32M"}, "100%", "32 MiB (job_limits.memory in sonbal.json)"),
        ({"memory": "32M"}, None, "32 MiB (job_limits.memory in sonbal.json)"),
    ],
)
def test_a_projects_rules_can_only_lower_memory(machine, settings, rules, named):
    machine.configure("sonbal", job_limits=settings)
    result = locked(machine, limits={"memory": rules}).call("run_process", argv=[*PYTHON, HOG])
    assert_exceeded(result, "memory", named)


@pytest.mark.parametrize("rules, named", [(10, "10 processes and threads (limits."), (999, "20 processes")])
def test_a_projects_rules_can_only_lower_processes(machine, rules, named):
    machine.configure("sonbal", job_limits={"processes": 20})
    result = locked(machine, limits={"processes": rules}).call("run_process", argv=["sh", "-c", BOMB])
    assert_exceeded(result, "processes", named)


def test_sonbal_rules_shows_a_projects_limits(machine):
    write_rules(machine, limits={"memory": "50%", "processes": 99})
    shown = json.dumps(report(machine, "rules"))
    assert '"limits.memory", "value": "50%"' in shown and '"limits.processes", "value": 99' in shown


def doctors_line(machine, **options):
    checks = json.loads(machine.sonbal("doctor", "--json", **options).stdout)["checks"]
    [line] = [json.dumps(check) for check in checks if "job limits" in check.values()]
    return line


@pytest.mark.parametrize(
    "limits, words",
    [
        ({}, ["iB of memory", "no cap on CPU", "3600000 ms", "the keeper's watch"]),
        ({"memory": "4 GiB", "cpu_percent": 150}, ["4.0 GiB of", "150% of a CPU", "pauses a job"]),
        ({"memory": 512 * MIB, "processes": 77}, ["512 MiB of memory, 77 processes"]),
        (
            dict.fromkeys(["memory", "processes", "cpu_percent", "timeout_ms"]),
            ["any amount of memory, any number of processes, no cap on CPU, no timeout"],
        ),
    ],
)
def test_doctor_gives_the_limits_and_what_enforces_them(machine, limits, words):
    machine.configure("sonbal", job_limits=limits)
    line = doctors_line(machine)
    assert all(word in line for word in words), line


def test_the_default_leaves_half_of_the_users_processes_to_others(unprivileged):
    assert ", 2000 processes" in doctors_line(unprivileged, preexec_fn=outer_caps)


@pytest.mark.parametrize(
    "key, value",
    [("memory", each) for each in (0, -1, 4096, 1.5, True, "", "1.5G", "4X", "0%", "101%", "17179869185G")]
    + [("processes", 0), ("processes", "8"), ("cpu_percent", 0.5), ("timeout_ms", -1), ("memroy", "4G")],
)
def test_a_bad_limit_is_refused_with_its_line(machine, key, value):
    machine.configure("sonbal", job_limits={key: value})
    done = machine.sonbal("exec", "--", "true")
    assert done.returncode == 1 and "sonbal.json:3: " in done.stderr and f'"{key}"' in done.stderr
