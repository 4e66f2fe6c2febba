"""`sonbal rules`, `status` and `release`."""

import os
import re
import signal

from support.processes import wait_until, with_marker
from support.project import init, locked, on_terminal, report, serving, write_rules
from support.sandbox import CANARY, listing, project_file, put, rule


def test_rules_names_the_file_and_line_of_each(machine):
    machine.configure("sandbox", enabled=False, rules=[rule("sandbox_network", "allow", "a.test")])
    file = write_rules(machine, allowed=["ls", "git status"], limits={"max_read_bytes": 5})
    own = project_file(machine.root, rules=[rule("fs_read", "deny", ".env")])
    (machine.root / "sub").mkdir()
    shown = report(machine, "rules", "--cwd", "sub")
    rules = {each["rule"]: (each["value"], each["source"]) for each in shown["rules"]}
    assert shown["root"] == str(machine.root)
    assert rules["commands.allowed"] == (["ls", "git status"], f"{file}:3")
    assert rules["limits.max_read_bytes"] == (5, f"{file}:9")
    assert rules["limits.max_write_bytes"] == (10485760, "default")
    assert rules["sandbox.networkAccess"] == ("DEFAULT_BLOCKED", "default")
    assert rules["fs_read.deny"] == (str(machine.root / ".env"), f"{own}:1")
    assert rules["sandbox_network.allow"][1].startswith(f"{machine.config}/sandbox.json:")
    table = machine.sonbal("rules").stdout
    assert re.search(r"^commands.allowed +ls, git status +.sonbal/rules.json:3$", table, re.M)
    assert re.search(r"^fs_read.deny +.env +.sonbal/sandbox.json:1$", table, re.M)


def test_tables_have_colour_on_a_terminal_only_and_no_control_codes_of_the_projects(machine):
    write_rules(machine, allowed=["evil\x1b[2J"])
    serving(machine, "--agent", "agent\x1b[2J")
    for name in "rules", "status":
        assert "\x1b" not in machine.sonbal(name).stdout
        assert "\x1b" not in on_terminal(machine, name, env={"NO_COLOR": "1"})[1]
        shown = on_terminal(machine, name, env={"NO_COLOR": ""})[1]
        assert "\x1b[32m" in shown and "\x1b[2J" not in shown and "[2J" in shown


def test_before_init_rules_fails_and_status_says_what_to_do(machine):
    done = machine.sonbal("rules")
    assert done.returncode == 1 and "sonbal init" in done.stderr
    status = report(machine, "status")
    assert (status["initialized"], status["sandbox"], status["servers"]) == (False, "off", [])
    assert "sonbal init" in machine.sonbal("status").stdout


def test_status_gives_the_cause_when_a_file_is_bad_or_the_sandbox_is_missing(machine):
    write_rules(machine).write_text("{")
    machine.configure("sandbox", enabled=False, bubblewrap="/no/such/bwrap")
    status = report(machine, "status")
    assert "rules.json:1" in status["rules_problem"]
    assert status["sandbox"] == "unavailable" and status["sandbox_problem"]
    assert status["sandbox_problem"] in machine.sonbal("status").stdout


def running(machine):
    servers = report(machine, "status")["servers"]
    return {each["pid"]: (each["agent"], [job["argv"] for job in each["jobs"]]) for each in servers}


def test_status_follows_servers_and_jobs_and_is_right_after_a_kill(machine):
    first, second = locked(machine, "--agent", "builder"), serving(machine)
    (machine.root / "node_modules").mkdir()
    status = report(machine, "status")
    assert (status["sandbox"], status["network"]) == ("active", "DEFAULT_BLOCKED")
    assert status["environment"] == ["node_modules"]
    jobs = [first.start("sleep", "100"), first.start("sleep", "200")]
    first.finish(first.start("true"))
    expected = {first.pid: ("builder", [["sleep", "100"], ["sleep", "200"]]), second.pid: (None, [])}
    wait_until(lambda: running(machine) == expected, "both jobs to be listed")
    table = machine.sonbal("status").stdout
    assert re.search(rf"^{first.pid} +builder +\d+\w +sleep 100 \(\d+[sm]\)\n +sleep 200 ", table, re.M)
    stored = "".join(path.read_text() for path in machine.state.glob("servers/*/record.json"))
    assert "builder" in stored and jobs[0]["job_id"] not in stored
    first.cancel(jobs[0])
    wait_until(lambda: running(machine)[first.pid][1] == [["sleep", "200"]], "the job to go")
    first.process.kill()
    first.wait()
    assert running(machine) == {second.pid: (None, [])}
    second.close()
    assert listing(machine.state / "servers") == []


def test_release_stops_this_folders_servers_and_no_others(machine):
    servers = [locked(machine), serving(machine)]
    servers[0].start("sh", "-c", "sleep 100; :", f"{machine.folder.name}-job")
    servers[1].process.send_signal(signal.SIGSTOP)
    put(machine.root / "nested/.sonbal/rules.json", "{}")
    others = [serving(machine, "--cwd", "nested"), machine.ready()]
    done = machine.sonbal("release", "--yes")
    assert done.returncode == 0 and "2 servers" in done.stdout
    assert not with_marker(f"{machine.folder.name}-job")
    assert [server.wait() for server in servers] == [0, 0]
    assert [server.call("ping")["status"] for server in others] == ["ok", "ok"]
    assert os.listdir(machine.root) == ["nested"]
    assert machine.sonbal("release", "--yes").returncode == 0


def test_release_asks(machine):
    server = locked(machine)
    done = machine.sonbal("release", input="y\n")
    assert done.returncode == 1 and "--yes" in done.stderr
    assert on_terminal(machine, "release", typed="no\n")[0] == 1
    assert server.call("ping")["status"] == "ok" and (machine.root / ".sonbal").exists()
    assert on_terminal(machine, "release", typed="y\n")[0] == 0
    assert server.wait() == 0 and not (machine.root / ".sonbal").exists()


def test_release_follows_no_link_and_removes_deep_and_closed_folders(each_user):
    init(each_user)
    kept = [put(each_user.home / "kept/file"), put(each_user.root / "src/file")]
    environment = each_user.root / ".sonbal/env"
    put(environment / "closed/inner/file")
    for name, target in ("folder", kept[0].parent), ("file", kept[0]), ("up", "../.."):
        (environment / name).symlink_to(target)
    os.link(kept[1], environment / "hard")
    (environment / "deep").joinpath(*"d" * 300).parent.mkdir(parents=True)
    (environment / "closed/inner").chmod(0o500)
    (environment / "closed").chmod(0)
    kept[0].parent.chmod(0o555)
    done = each_user.sonbal("release", "--yes")
    assert done.returncode == 0, done.stderr
    assert listing(each_user.root) == ["src", "src/file"]
    (each_user.root / ".sonbal").symlink_to(kept[0].parent)
    assert each_user.sonbal("release", "--yes").returncode == 0
    assert listing(each_user.root) == ["src", "src/file"]
    assert [file.read_text() for file in kept] == [CANARY, CANARY]
    assert kept[0].parent.stat().st_mode & 0o777 == 0o555
    kept[0].parent.chmod(0o755)
