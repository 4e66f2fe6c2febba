import json
import re
import resource
import socket
import subprocess

from support.events import await_event, events, outcomes
from support.host_tools import example, succeeds
from support.machine import SONBAL
from support.processes import gate, wait_until
from support.project import command, edit, locked, write
from support.sandbox import CANARY

LIMIT = 16 * 1024 * 1024


def test_an_execution_is_one_private_versioned_line(machine, server):
    server.sh("echo private output | tr a-z A-Z; exit 3", stdin="private input")
    server.close()
    [event] = outcomes(machine)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", event.pop("time"))
    assert event.pop("duration_ms") >= 0
    assert not event.pop("sandboxed")
    assert event == {
        "v": 1,
        "pid": server.pid,
        "event": "execution",
        "root": str(machine.root),
        "connector": "stdio",
        "stdin_bytes": 13,
        "tool": "run_process",
        "argv": ["sh", "-c", "echo private output | tr a-z A-Z; exit 3"],
        "status": "exited",
        "exit_code": 3,
    }
    assert (machine.state / "events.jsonl").stat().st_mode & 0o777 == 0o600


def test_a_job_is_recorded_when_it_starts_and_when_it_ends(machine, server):
    job = server.start("sh", "-c", gate("go"))
    await_event(machine, "job_started", tool="start_process")
    assert not events(machine, "execution")
    server.cancel(job)
    await_event(machine, "execution", tool="start_process", status="cancelled")


def test_refusals_are_recorded_and_reads_are_not(machine, server):
    (machine.root / "file").write_text("text")
    server.read("file")
    server.read("../config")
    server.run("true", cwd="/")
    server.token = "ws_" + "0" * 32
    server.run("true")
    server.close()
    assert [(event["event"], event["status"]) for event in outcomes(machine)] == [
        ("refusal", "path_refused"),
        ("refusal", "outside_workspace"),
        ("refusal", "stale_workspace_token"),
    ]


def test_a_stale_tokens_refusal_names_its_project(machine, server):
    stale = server.token
    server.rotate(machine.root)
    server.token = stale
    project = locked(machine)
    project.token = "ws_" + "0" * 32
    for each in server, project:
        assert each.run("true")["status"] == "stale_workspace_token"
        each.close()
    assert [event.get("root") for event in events(machine, "refusal")] == [str(machine.root)] * 2
    assert succeeds(machine, "log", "--json", "--cwd", str(machine.root)).count("stale_workspace_token") == 2


def test_a_locked_workspace_records_changes_rules_and_denied_connections(machine):
    server = locked(machine, "--agent", "robin", allowed=["curl"])
    write(server, "notes.md", CANARY)
    edit(server, "notes.md", CANARY, CANARY * 2)
    edit(server, "notes.md", "absent", "text")
    write(server, ".env", CANARY)
    command(server, "make")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        target = f"127.0.0.1:{listener.getsockname()[1]}"
        server.run("curl", "--noproxy", "", f"http://{target}/")
    server.close()
    assert CANARY not in (machine.state / "events.jsonl").read_text()
    assert {event["agent"] for event in events(machine)} == {"robin"}
    keys = "event", "tool", "path", "size", "status", "target"
    assert [[event[key] for key in keys if key in event] for event in outcomes(machine)] == [
        ["file_change", "write_file", "notes.md", len(CANARY), "ok"],
        ["file_change", "edit_file", "notes.md", 2 * len(CANARY), "ok"],
        ["refusal", "write_file", ".env", "path_refused"],
        ["refusal", "run_command", "command_refused"],
        ["network_denied", "run_process", target],
        ["execution", "run_process", "exited"],
    ]


def test_the_operator_can_turn_it_off(machine):
    machine.configure("sonbal", event_log=False)
    assert machine.sonbal("exec", "true").returncode == 0
    assert machine.sonbal("tools", "add", "true").returncode == 0
    assert events(machine) == []


def test_no_credential_or_content_is_kept(machine):
    machine.configure("sonbal", pass_environment=["PASSED"])
    server = machine.ready(env={"PASSED": "CANARY passed"})
    hidden = [
        ["say CANARY passed"],
        ["--password", "CANARY"],
        ["--api-key=CANARY"],
        ["-H", "Authorization: Bearer CANARY"],
        ["https://user:CANARY@example.invalid/path"],
        ["API_TOKEN='two CANARY' make --secret CANARY"],
        ['{"client_secret": "CANARY"}'],
        ["ghp_CANARY0123456789abcdef"],
        ["-----BEGIN PRIVATE KEY----- CANARY"],
        ["x" * 1020 + " CANARY passed"],
        [server.token],
    ]
    for arguments in hidden:
        server.run("true", *arguments)
    server.run("true", "https://example.invalid/a@b", "--tokens", "5", "token", "key=1")
    server.close()
    text = (machine.state / "events.jsonl").read_text()
    assert "CAN" not in text and server.token not in text
    *_, plain = outcomes(machine)
    assert plain["argv"][1:] == ["https://example.invalid/a@b", "--tokens", "5", "token", "key=1"]


def test_several_servers_share_the_log_across_a_rotation(machine):
    machine.state.mkdir()
    filler = json.dumps({"v": 1, "event": "filler", "text": "x" * 990}) + "\n"
    (machine.state / "events.jsonl").write_text(filler * (LIMIT // len(filler) - 8))
    for age in 1, 2, 3:
        (machine.state / f"events.{age}.jsonl").write_text(f'{{"event": "age {age}"}}\n')
    servers = [machine.ready() for _ in range(3)]
    for number in range(30):
        for server, call in [(each, each.begin_run("true", str(number))) for each in servers]:
            server.result(call)
    for server in servers:
        server.close()
    assert len(list(machine.state.glob("events*"))) == 4
    assert LIMIT - 20000 < (machine.state / "events.1.jsonl").stat().st_size <= LIMIT
    shown = [json.loads(line) for line in machine.sonbal("log", "--json").stdout.splitlines()]
    assert [event["event"] for event in shown[:3]] == ["age 2", "age 1", "filler"]
    for server in servers:
        ran = [event["argv"][1] for event in shown if (event.get("pid"), event["event"]) == (server.pid, "execution")]
        assert ran == [str(number) for number in range(30)]


def test_a_full_disk_is_reported_once_and_its_gap_is_counted(machine):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    machine.state.mkdir()
    log = machine.state / "events.jsonl"
    before = json.dumps({"event": "filler", "text": "x" * 4040}) + "\n"
    log.write_text(before)
    server = machine.ready(preexec_fn=limit_files)
    server.run("true")
    wait_until(lambda: "cannot write the event log" in server.log, "the warning")
    for _ in range(20):
        assert server.run("true")["exit_code"] == 0
    assert server.log.count("cannot write the event log") == 1
    log.rename(machine.state / "full")
    server.run("true")
    server.close()
    assert (machine.state / "full").read_text() == before
    [lost] = events(machine, "lost")
    assert lost["count"] + len(events(machine)) - 1 == 2 * 22 + 3  # With the start, rotation and stop.


def test_log_escapes_text_and_survives_half_a_line(machine):
    assert "nothing has been recorded" in machine.sonbal("log").stderr
    machine.state.mkdir(exist_ok=True)
    (machine.state / "events.jsonl").write_text('{"v": 9, "event": "later", "new": [1]}\n{"v":1,"ti')
    machine.sonbal("exec", "true", "\x1b[2J", "two words")
    shown = machine.sonbal("log")
    first, _, second = shown.stdout.splitlines()
    assert first == "later  (new 1)"
    assert f'{machine.root}  execution  true "\\x1b[2J" "two words"  (' in second
    assert "damaged line" in shown.stderr and shown.returncode == 0


def test_log_reads_as_the_page_shows_and_the_pages_query_works(machine):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        target = f"127.0.0.1:{listener.getsockname()[1]}"
    (machine.root / "Makefile").write_text(f"test:\n\t@curl -s --noproxy '' http://{target}/\n")
    server = locked(machine, "--agent", "robin", allowed=["make", "sonbal"])
    assert "is on the host" in server.run("sonbal", "log").err
    write(server, "notes.md", "text")
    command(server, "make test")
    command(server, "terraform plan")
    server.close()

    def shape(lines):
        text = "\n".join(line.partition("  ")[2] for line in lines).replace(str(machine.root), "/srv/app")
        return re.sub(r"(client |duration_ms |rules.json:|target )[\w.:]+", r"\1", text)

    page = example("event-log", "$ sonbal log").splitlines()[1:]
    assert shape(succeeds(machine, "log").splitlines()[-len(page):]) == shape(page)
    query = example("event-log", "sonbal log --json").replace("sonbal", str(SONBAL), 1)
    counted = subprocess.check_output(["sh", "-c", query], text=True, **machine.options())
    assert counted.split() == ["1", target]


def test_log_shows_a_last_line_that_has_no_end(machine):
    machine.state.mkdir()
    (machine.state / "events.1.jsonl").write_text('{"event":"older"}')
    (machine.state / "events.jsonl").write_text('{"event":"newer"}')
    assert machine.sonbal("log", "--json").stdout == '{"event":"older"}\n{"event":"newer"}\n'


def test_log_follows_new_events_and_a_rotation(machine, server):
    command = [SONBAL, "log", "--follow", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **machine.options()) as reader:
        try:
            for word in "first", "second":
                server.run("true", word)
                ending = next(each for each in map(json.loads, reader.stdout) if each["event"] == "execution")
                assert ending["argv"] == ["true", word]
                (machine.state / "events.jsonl").rename(machine.state / "events.1.jsonl")
        finally:
            reader.kill()
