"""Sizes at their limit and just past it, for the limits that no other file's subject reaches."""

import contextlib
import json
import os
import resource
import socket
import subprocess

import pytest

from support.clock import SECOND, clock, hung  # noqa: F401
from support.connector import compile_connector
from support.events import await_event, events
from support.host_tools import assert_refused, install, succeeds
from support.machine import FIXTURES, FULL, SONBAL
from support.origins import REMOTE, allow
from support.processes import wait_for_file, wait_until
from support.project import command, locked, write, write_rules
from support.sandbox import CANARY, passes, put, rule, sandboxed
from support.web import PING_BODY, is_pong, listen, messages, refusal

pytestmark = pytest.mark.usefixtures("capped")
KIB, MIB = 1024, 1024 * 1024


def names(count, form="n{}"):
    return [form.format(number) for number in range(count)]


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def padded(size):
    return '{"enabled": false}'.ljust(size)


def policy(**settings):
    return json.dumps({"enabled": False, **settings}, separators=(",", ":"))


def paths_of(size):
    return ["x" * min(KIB, size - start) for start in range(0, size, KIB)]


POLICY_LIMITS = {
    "bytes": (MIB, padded, "1 MiB"),
    "levels": (64, lambda n: policy(unknown=nested(n - 1)), "64 levels"),
    "values": (100_000, lambda n: policy(unknown=[0] * (n - 3)), "100000 values"),
    "rules": (4096, lambda n: policy(rules=[allow(each) for each in names(n)]), "4096 rules"),
    "hosts": (4096, lambda n: policy(rules=[allow(*names(n))]), "4096 hosts"),
    "path": (4095, lambda n: policy(rules=[rule("fs_read", "deny", "x" * n)]), "4,095"),
    "paths": (256 * KIB, lambda n: policy(rules=[rule("fs_read", "deny", *paths_of(n))]), "262144"),
    "workspaces": (1024, lambda n: policy(workspaces=dict.fromkeys(names(n, "/{}"), {})), "1024"),
    "ports": (64, lambda n: policy(publishPorts=list(range(1, n + 1))), "64"),
}


@pytest.mark.parametrize("limit, text, words", POLICY_LIMITS.values(), ids=POLICY_LIMITS)
def test_a_policy_file(machine, limit, text, words):
    path = put(machine.config / "sandbox.json", text(limit + 1))
    server = machine.ready()
    server.run("true").assert_error("sandbox_unavailable", path, words, "; ")
    put(path, text(limit))
    assert server.run("true").get("exit_code") == 0


def assert_stops(done, *words):
    assert done.returncode in (1, 2) and "; " in done.stderr, done
    for word in words:
        assert str(word) in done.stderr, done.stderr


@pytest.mark.parametrize(
    "settings",
    [
        {"environment": {"BIG": "x" * 128 * KIB}},
        {"environment": dict.fromkeys(names(45_000), "")},
        {"path": names(30_000, "/{}")},
    ],
    ids=["one variable", "many variables", "path"],
)
def test_the_environment_of_commands(machine, settings):
    machine.configure("sonbal", **settings)
    assert_stops(machine.sonbal(), "sonbal.json", "128 KiB")


def test_the_largest_environment_and_arguments_fit_in_one_command(machine):
    machine.configure("sonbal", environment={"BIG": "x" * 127 * KIB})
    result = sandboxed(machine).run("sh", "-c", "echo ${#BIG} ${#0}", "x" * 127 * KIB)
    assert result.out.split() == [str(127 * KIB)] * 2


@pytest.mark.parametrize(
    "limit, rules",
    [(4096, lambda n: {"allowed": names(n)}), (64, lambda n: {"tools": names(n)})],
    ids=["commands", "tools"],
)
def test_a_list_of_a_projects_rules(machine, limit, rules):
    path = write_rules(machine, **rules(limit + 1))
    assert_stops(machine.sonbal("run"), path, limit)
    write_rules(machine, **rules(limit))
    succeeds(machine, "rules")


def test_a_command_line_and_an_edited_file(machine):
    server = locked(machine, limits={"max_read_bytes": 1 << 40, "max_write_bytes": 1 << 40})
    assert command(server, "true" + " x" * 4095)["exit_code"] == 0
    command(server, "true" + " x" * 4096).assert_error("invalid_arguments", 4096)
    assert command(server, "true ".ljust(128 * KIB, "x"))["exit_code"] == 0
    command(server, "true ".ljust(128 * KIB + 1, "x")).assert_error("invalid_arguments", 128 * KIB)
    with open(machine.root / "large", "w") as sparse:
        sparse.truncate(256 * MIB + 1)
    edited = server.call("edit_file", path="large", old_string="a", new_string="b")
    edited.assert_error("file_too_large", 256 * MIB)


GRANT_LIMITS = {
    "name": (64, lambda n: ["n" * n]),
    "pattern": (1024, lambda n: ["tool", "--deny", "x" * n]),
    "patterns": (64, lambda n: ["tool", *names(n, "--allow={}")]),
    "variables": (64, lambda n: ["tool", *names(n, "--pass-env=V{}")]),
    "timeout": (3_600_000, lambda n: ["tool", f"--timeout-ms={n}"]),
}


@pytest.mark.parametrize("limit, words", GRANT_LIMITS.values(), ids=GRANT_LIMITS)
def test_a_grant(machine, limit, words):
    for size in limit, limit + 1:
        install(machine, words(size)[0], "true")
    assert_stops(machine.sonbal("tools", "add", *words(limit + 1)), limit)
    succeeds(machine, "tools", "add", *words(limit))


def test_the_number_of_grants(machine):
    for name in "tool", "last", "extra":
        install(machine, name, "true")
    succeeds(machine, "tools", "add", "tool")
    path = machine.state / "grants.json"
    store = json.loads(path.read_text())
    store["grants"] = [{**store["grants"][0], "name": name} for name in names(2047)]
    path.write_text(json.dumps(store))
    succeeds(machine, "tools", "add", "last")
    full = path.read_text()
    assert_stops(machine.sonbal("tools", "add", "extra"), 2048)
    assert path.read_text() == full


def test_the_reason_of_a_request_for_a_tool(machine):
    install(machine, "tool", "true")
    asked = sandboxed(machine).run("sonbal", "tools", "request", "tool", "--reason", "x" * 1025)
    assert_refused(asked, "1024")


def test_the_command_line(machine):
    write_rules(machine)
    assert_stops(machine.sonbal("run", "--agent", "x" * 129), 128)
    succeeds(machine, "run", "--agent", "x" * 128)
    assert_stops(machine.sonbal(*names(17, "--connector=c{}")), 16)


def test_a_request_id(server):
    # The quotes count.
    for length, member in (4094, "result"), (4095, "error"):
        server.send({"jsonrpc": "2.0", "id": "x" * length, "method": "ping"})
        assert member in (reply := server.receive())
    assert "4 KiB" in reply["error"]["message"]


def test_an_mcp_header_and_the_lists_of_http(machine):
    machine.configure("http", port=0, allowed_hosts=names(1025))
    assert_stops(machine.sonbal("--http"), "allowed_hosts", 1024)
    web = listen(machine, allowed_hosts=names(1024))
    assert "1024" not in refusal(web.ask({"Mcp-Name": "x" * 1024}))[1]
    status, message = refusal(web.ask({"Mcp-Name": "x" * 1025}))
    assert status == 400 and "1024" in message


def test_prepared_rotations(machine):
    server = machine.serve()
    root = str(machine.root)
    prepared = []
    for _ in range(1025):
        reply = server.reply(server.begin_call("rotate_workspace_token", root=root))
        prepared.append(reply["result"]["structuredContent"]["operation_id"])
    oldest = server.call("rotate_workspace_token", root=root, operation_id=prepared[0])
    oldest.assert_error("stale_operation")
    kept = server.call("rotate_workspace_token", root=root, operation_id=prepared[1])
    assert kept["status"] == "rotated"


def test_links_that_lead_to_one_folder_do_not_multiply_a_path_rules_work(machine):
    for number in range(256):
        (machine.root / str(number)).symlink_to(".")
    put(machine.root / "key")
    server = sandboxed(machine, rule("fs_read", "deny", "*/*/*/*/key"))
    assert passes(server, "cat key || cat 1/2/3/4/key || echo ran") == "ran\n"


@pytest.mark.soak
@pytest.mark.skipif(not FULL, reason="./dev soak runs it")
def test_the_names_that_a_path_rule_visits(machine):
    """Each of 500 wildcards looks at the same 32,000 names, which makes 16 million."""
    crowd = machine.root / "crowd"
    (crowd / "folder").mkdir(parents=True)
    file = put(machine.root / "file")
    for name in names(31_999):
        os.link(file, crowd / name)
    server = sandboxed(machine, rule("fs_read", "deny", "crowd/" + "*/../" * 500 + "key"))
    passes(server, "true")
    put(crowd / "one-more")
    server.run("true").assert_error("sandbox_unavailable", "too many names", "narrow")


def test_the_refused_targets_that_a_result_lists(machine):
    with contextlib.ExitStack() as stack:
        holders = [stack.enter_context(socket.create_server((REMOTE, 0))) for _ in range(33)]
        targets = [f"{REMOTE}:{holder.getsockname()[1]}" for holder in holders]
        result = sandboxed(machine).run("curl", "-sI", *targets)
    assert result.out.count(" 403 ") == 33 and result["network_denied"] == targets[:32]


def test_a_line_from_the_client_of_a_wrapped_server(machine):
    with open("/dev/zero") as endless:
        assert_stops(machine.sonbal("wrap", "sleep", "100", stdin=endless), "client", "64 MiB")


def test_the_tables_of_a_connector(machine):
    done = machine.sonbal("--connector", FIXTURES / "greedy.so")
    assert done.returncode == 0, done.stderr
    for table in "1024 contexts", "1024 messages", "4096 watches", "4096 timers":
        assert f": busy after {table}" in done.stderr


@pytest.mark.parametrize(
    "file, limit, settings",
    [
        ("sonbal", 256, lambda n: {"max_work_slots": n}),
        ("sonbal", 3_600_000, lambda n: {"host_tools": {"approval_timeout_ms": n}}),
        ("http", 4096, lambda n: {"port": 0, "max_connections": n}),
        ("http", 86_400_000, lambda n: {"port": 0, "read_timeout_ms": n}),
        ("http", 86_400_000, lambda n: {"port": 0, "idle_timeout_ms": n}),
        ("http", 300, lambda n: {"port": 0, "allowed_hosts": ["x" * n]}),
    ],
    ids=["slots", "approval", "connections", "read", "idle", "name"],
)
def test_a_setting(machine, file, limit, settings):
    connectors = ["--connector", "stdio", *["--http"] * (file == "http")]
    machine.configure(file, **settings(limit + 1))
    assert_stops(machine.sonbal(*connectors), f"{file}.json", limit)
    machine.configure(file, **settings(limit))
    succeeds(machine, *connectors)


def test_the_name_of_a_connector(machine):
    def named(length):
        return compile_connector(machine, f'.name = "{"x" * length}"')

    assert_stops(machine.sonbal("--connector", named(33)), "1 to 32")
    succeeds(machine, "--connector", "stdio", "--connector", named(32))


def test_the_arguments_of_a_tool(server):
    # A path may be long without any name in it being so.
    for limit, call in [
        (128 * KIB, lambda n: server.run("true", "x" * 64 * KIB, "x" * (n - 64 * KIB - 4))),
        (4096, lambda n: server.run("true", cwd=".".ljust(n, "/"))),
        (4096, lambda n: server.read("x".ljust(n, "/"))),
        (256, lambda n: server.run("true", workspace_token="x" * n)),
        (256, lambda n: server.call("poll_process", job_id="x" * n)),
    ]:
        call(limit + 1).assert_error("invalid_arguments", limit)
        assert call(limit)["status"] != "invalid_arguments"


def test_the_links_in_a_path(machine):
    put(machine.root / "0.txt")
    for number in range(1, 42):
        (machine.root / f"{number}.txt").symlink_to(f"{number - 1}.txt")
    server = locked(machine)
    for call in server.read, lambda path: write(server, path, "new"):
        assert call("40.txt")["status"] == "ok"
        call("41.txt").assert_error("path_refused", "links")


def test_a_page_of_a_listing(machine):
    machine.configure("sonbal", result_budget=100000)
    server = locked(machine)
    (folder := machine.root / "many").mkdir()
    for name in names(1000):
        (folder / name).touch()
    assert "next_cursor" not in server.call("list_directory", path="many")
    (folder / "one more").touch()
    page = server.call("list_directory", path="many")
    assert len(page["entries"]) == 1000 and page["next_cursor"]


def test_the_replies_that_a_client_has_not_read(machine, clock):
    server = machine.ready()
    size = len(json.dumps(server.request("tools/list"), separators=(",", ":")))
    # The pipe holds 64 KiB more.
    for name, count in ("under", MIB // size), ("over", 128 * KIB // size):
        for _ in range(count):
            server.begin("tools/list")
        clock.settle()
        run = server.begin_run("touch", name)
        clock.settle()
        wait_for_file(machine.root / "under")
    assert not (machine.root / "over").exists()
    assert server.result(run)["exit_code"] == 0


def test_a_progress_token(machine, clock):
    server = machine.ready()
    job = server.start("sleep", "100")
    for length in 4096, 4097:
        meta = {"progressToken": "x" * length}
        server.begin_call("poll_process", meta, job_id=job["job_id"], wait_ms=50 * SECOND)
    server.call("ping")
    clock.skip(SECOND)
    server.call("ping")
    assert [len(each["params"]["progressToken"]) for each in server.notifications] == [4096]


def test_the_head_of_an_http_request(machine):
    web = listen(machine)
    room = 64 * KIB - len(web.request({"Cookie": ""})) + len(PING_BODY)
    assert is_pong(web.ask({"Cookie": "x" * room}))
    # Most of what lies between its names and values does not count.
    assert web.ask({"Cookie": "x" * (room + 50)}).status == 431


def test_the_usual_number_of_http_connections(machine, request):
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    request.addfinalizer(lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (usual, most)))
    web = listen(machine)
    wires = [web.connect() for _ in range(1025)]
    assert is_pong(wires[-1].send(web.request()).response())
    assert wires[0].response().status == 503
    assert is_pong(wires[1].send(web.request()).response())
    for wire in wires:
        wire.hang_up()


def test_the_progress_that_an_http_client_has_not_read(machine, clock):
    web = listen(machine)
    client = web.client("2025-03-26", machine.root)
    job = client.start("sleep", "100")
    arguments = {"job_id": job["job_id"], "wait_ms": 50 * SECOND}
    # Each of these characters takes six bytes, so that the kernel's buffers are soon full.
    params = {"name": "poll_process", "arguments": arguments, "_meta": {"progressToken": "\1" * 4096}}
    batch = [{"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params} for n in range(100)]
    wire = web.connect().send(client.encode(batch))
    for _ in range(10):
        clock.skip(2 * SECOND)
    client.cancel(job)
    *progress, replies = messages(wire.begin())
    assert 10 <= len(progress) < 500 and len(replies) == 100


def test_a_line_of_the_log(machine):
    line = machine.sonbal("--connector", "/" + "x/" * 1500).stderr
    assert line.endswith("\n") and len(line) == len("sonbal: ") + 2 * KIB


def test_the_lines_that_a_full_log_drops(machine):
    os.mkfifo(fifo := machine.folder / "log")
    with open(os.open(fifo, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as pipe:
        server = machine.ready(launcher=["sh", "-c", 'exec "$0" 2>"$1"', SONBAL, fifo])
        while pipe.write(bytes(4096)):
            pass
        for number in range(4):
            if number == 3:
                pipe.read()
            machine.configure("sandbox", enabled=False, **{f"unknown{number}": 1})
            server.run("true")
        assert pipe.read().startswith(b"sonbal: warning: 3 log lines were dropped\n")


def test_an_event_and_the_values_that_it_masks(machine):
    values = {f"V{number}": f"value {number} of many" for number in range(257)}
    machine.configure("sonbal", pass_environment=list(values))
    machine.ready(env=values).run("true", values["V255"], values["V256"])
    assert await_event(machine, "execution")["argv"] == ["true", "[masked]", values["V256"]]
    word = "x" * (100 * KIB)
    machine.sonbal("exec", "true", word, word, word, word)
    cut = "x" * (56 * KIB - 7) + f"[cut from {len(word)} bytes]"
    assert await_event(machine, "execution", tool="exec")["argv"] == ["true", word, word, cut, "[1 more]"]


def test_the_events_that_wait_for_a_disk(machine, clock):
    machine.state.mkdir()
    with hung(machine.state / "events.jsonl") as looks:
        server = machine.ready()
        server.run("true")
        looks()
        for _ in range(520):
            server.reply(server.begin_run(*["x" * KIB] * 8, workspace_token="stale"))
    lost = await_event(machine, "lost")["count"]
    assert lost + len(events(machine)) - 1 == 520 + 4  # With the start, the rotation and the run's two.
    assert 4 * MIB < (machine.state / "events.jsonl").stat().st_size < 4 * MIB + 10 * KIB


def test_the_wildcards_of_a_path_rule(machine):
    subprocess.run(["mkdir", "-p", machine.root.joinpath(*"d" * 512)], check=True)
    server = sandboxed(machine, rule("fs_read", "deny", "*/" * 513 + "key"))
    server.run("true").assert_error("sandbox_unavailable", "too many wildcards", "use **")
    key = put(machine.root.joinpath(*"d" * 512, "key"))
    machine.configure("sandbox", enabled=True, rules=[rule("fs_read", "deny", "*/" * 512 + "key")])
    assert passes(server, f"cat {key} || true; echo ran") == "ran\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to mount in /etc")
def test_the_levels_of_etc_that_are_searched(machine):
    """Its folder stands for /etc/opt, which is the first level."""
    top = machine.folder / "opt"
    for levels in 16, 17:
        put(top.joinpath(*"d" * (levels - 1), "key")).chmod(0o600)
    put(top.joinpath(*"d" * 15, "public"))
    machine.configure("sandbox", enabled=True)
    script = 'mount --bind "$0" /etc/opt && exec "$1"'
    server = machine.ready(launcher=["unshare", "--mount", "sh", "-c", script, top, SONBAL])
    assert passes(server, f"grep -rl {CANARY} /etc/opt") == "/etc/opt" + "/d" * 15 + "/public\n"


def test_the_size_of_tmp(machine):
    blocks, size = map(int, passes(sandboxed(machine), "stat -f -c '%b %S' /tmp").split())
    assert (blocks, size) == (os.sysconf("SC_PHYS_PAGES") // 2, os.sysconf("SC_PAGE_SIZE"))


@pytest.mark.soak
@pytest.mark.skipif(not FULL, reason="only ./dev soak has the time")
def test_the_mounts_of_a_sandbox(machine):
    machine.cap_mib = None
    server = sandboxed(machine, rule("fs_read", "deny", "*.pem"))
    for number in range(1001):
        put(machine.root / f"{number}.pem")
    server.run("true").assert_error("sandbox_unavailable", "1000 mounts")
    # The system's own take fewer than this.
    for number in range(100):
        (machine.root / f"{number}.pem").unlink()
    assert passes(server, "! cat *.pem") == ""


@pytest.mark.soak
@pytest.mark.skipif(not FULL, reason="only ./dev soak has the time")
def test_the_roots_that_keep_their_tmp(machine):
    machine.cap_mib = None
    server = sandboxed(machine)
    roots = [machine.folder / str(number) for number in range(258)]
    for root in roots:
        root.mkdir()
        server.rotate(root)
        passes(server, "touch /tmp/kept")
    for root, left in (roots[-256], True), (roots[0], False):
        server.rotate(root)
        assert ("kept" in passes(server, "ls /tmp").split()) == left


@pytest.mark.parametrize("size", [64 * KIB, 64 * KIB + 1])
def test_the_initialize_that_wrap_keeps(machine, size):
    message = {"id": 1, "method": "initialize", "params": ""}
    message["params"] = "x" * (size - len(json.dumps(message) + "\n"))
    script = """head -n 1 | wc -c >> sizes; echo '{"id":1,"result":{}}'; exec cat"""
    machine.configure("sandbox", enabled=False, mcpSandboxing=False)
    front = machine.serve("wrap", "sh", "-c", script)
    front.send(message)
    assert front.receive()["id"] == 1
    machine.configure("sandbox", enabled=True, mcpSandboxing=True)
    if size == 64 * KIB:
        sizes = machine.root / "sizes"
        assert int(wait_until(lambda: sizes.read_text().split()[1:], "its repeat")[0]) > 63 * KIB
    else:
        assert front.wait() == 1 and "over 64 KiB" in front.log


def test_the_open_requests_that_wrap_follows(machine):
    """The server sends the client's requests back as its own."""
    requests = [{"id": number, "method": "m"} for number in range(4097)]
    # With its quotes, this id is too long to be followed, and takes no place.
    requests.append({"id": "x" * 4095, "method": "m"})
    machine.configure("sandbox", enabled=False, mcpSandboxing=False)
    front = machine.serve("wrap", "cat")
    front.send(requests)
    assert front.receive() == requests
    machine.configure("sandbox", enabled=True, mcpSandboxing=True)
    assert [front.receive()["id"] for _ in range(4096)] == list(range(1, 4097))
    assert [front.receive()["params"]["requestId"] for _ in range(4096)] == list(range(1, 4097))
