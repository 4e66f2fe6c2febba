"""keep_stdin, send_input, and polls that wait for a text or a port."""

from support.processes import gate
from support.project import command, locked, populate, with_shell


def interactive(server, line, **arguments):
    job = server.call("start_process", command=line, keep_stdin=True, **arguments)
    assert job["status"] == "running", job.text
    return job


def send(server, job, text=None, **arguments):
    return server.call("send_input", job_id=job["job_id"], text=text, **{"wait_ms": 30000, **arguments})


def test_input_drives_python_and_returns_what_it_printed_next(machine):
    server = with_shell(machine)
    job = interactive(server, "python3 -qi", stdin="x = 6\n")
    assert server.poll(job, wait_for_text=">>> >>> ")["matched"]
    assert send(server, job, "x * 7\n").out == "42\n"
    slow = send(server, job, "print('a'); __import__('time').sleep(0.7); print('b')\n")
    assert (slow["status"], slow.out) == ("running", "a\nb\n")
    last = send(server, job, "print('bye')\n", close=True)
    assert (last["status"], last.out) == ("exited", "bye\n")
    send(server, job, "1\n").assert_error("input_closed", "ended")


def test_input_drives_gdb(machine):
    populate(machine.root, {"a.c": "int twice(int n)\n{\n    return 2 * n;\n}\nint main(void) { return twice(21); }\n"})
    server = with_shell(machine)
    assert command(server, "cc -g a.c")["exit_code"] == 0
    job = interactive(server, "gdb -q ./a.out")
    assert send(server, job, "break twice\n", wait_for_text="Breakpoint 1 at")["matched"]
    assert send(server, job, "run\n", wait_for_text="return 2 * n;\n(gdb) ")["matched"]
    assert send(server, job, "print n\n").out == "$1 = 21\n(gdb) "


def test_script_gives_a_terminal_to_a_program_that_insists(machine):
    populate(machine.root, {"ask.py": "import getpass, sys\nassert sys.stdin.isatty()\nprint(len(getpass.getpass('Key: ')))\n"})
    server = with_shell(machine)
    assert server.finish(interactive(server, "python3 ask.py"))["exit_code"] == 1
    job = interactive(server, "script -qec 'python3 ask.py' /dev/null")
    assert server.poll(job, wait_for_text="Key: ")["matched"]
    assert send(server, job, "four\n").out == "\n4\n"
    assert server.finish(job)["exit_code"] == 0


def test_input_of_any_size_arrives_whole(machine):
    server = locked(machine)
    job = interactive(server, "wc -c")
    assert send(server, job, "\0é" * 1_000_000, close=True).out == "3000000\n"


def test_input_that_cannot_arrive_is_a_quick_error(machine):
    server = with_shell(machine)
    send(server, server.start("sleep", "100"), "x").assert_error("input_closed", "keep_stdin")
    closer = interactive(server, "exec <&-; echo closed; sleep 100")
    server.poll(closer, wait_for_text="closed")
    send(server, closer, "x").assert_error("input_closed", "closed")
    flooded, idle = interactive(server, "sleep 100"), interactive(server, "sleep 100")
    calls = [
        server.begin_call("send_input", job_id=flooded["job_id"], text="x" * 200_000, wait_ms=50000),
        server.begin_call("send_input", job_id=idle["job_id"], text="x\n", wait_ms=1000),
    ]
    for number in calls:
        server.result(number).assert_error("input_not_read", "not reading", "script -qec")
    send(server, flooded, "more").assert_error("input_not_read", "not sent")
    assert "yet to read" in send(server, idle, "y\n", wait_ms=0).text


def test_a_job_takes_a_command_or_argv_under_the_same_rules(machine):
    server = locked(machine, allowed=["echo"])
    assert server.finish(server.call("start_process", command="echo 'a b'", label="x")).out == "a b\n"
    server.call("start_process", command="ls").assert_error("command_refused")
    server.call("start_process", command="echo | ls").assert_error("invalid_arguments", "--shell")
    server.call("start_process").assert_error("invalid_arguments", "command or argv")
    server.start("echo", command="echo").assert_error("invalid_arguments", "both")
    plain = machine.ready()
    plain.start("true", keep_stdin=True).assert_error("invalid_arguments", "keep_stdin")


def test_one_poll_waits_for_a_text(machine):
    server = with_shell(machine)
    job = server.call("start_process", command=rf"printf 'rea' >&2; {gate('go')}; printf '\e[1mdy' >&2; sleep 100")
    early = server.poll(job, wait_for_text="ready", wait_ms=50)
    assert (early["status"], early["matched"]) == ("running", False)
    waiting = server.begin_call("poll_process", job_id=job["job_id"], wait_for_text="ready")
    (machine.root / "go").touch()
    ready = server.result(waiting)
    assert (ready["matched"], ready.err) == (True, "ready")
    assert not server.poll(job, wait_for_text="ready", cursor=ready["next_cursor"], wait_ms=0)["matched"]
    assert "matched" not in server.poll(job)
    ended = server.poll(server.start("true"), wait_for_text="never")
    assert (ended["status"], ended["matched"]) == ("exited", False)


def test_a_text_is_found_in_the_part_that_a_poll_no_longer_has(machine):
    server = with_shell(machine)
    job = server.start("seq", "1000000")
    server.finish(job)
    assert server.poll(job, wait_for_text="\n500000\n")["matched"]
    assert not server.poll(job, wait_for_text="\n0\n")["matched"]


def test_one_poll_waits_for_a_port_and_uses_up_no_connection(each_user):
    server = with_shell(each_user)
    for address in "127.0.0.1", "0.0.0.0":
        job = server.call("start_process", command=f"{gate(address)}; nc -l {address} 8123")
        assert not server.poll(job, wait_for_port=8123, wait_ms=0)["matched"]
        waiting = server.begin_call("poll_process", job_id=job["job_id"], wait_for_port=8123)
        (each_user.root / address).touch()
        assert server.result(waiting)["matched"]
        assert command(server, "echo hello > /dev/tcp/127.0.0.1/8123")["exit_code"] == 0
        assert server.finish(job).out == "hello\n"
        assert server.poll(job, wait_for_port=8123)["matched"] is False


def test_another_jobs_listener_is_not_the_port_that_a_poll_waits_for(each_user):
    server = with_shell(each_user)
    first = server.call("start_process", command="nc -l 127.0.0.1 8123; true")
    assert server.poll(first, wait_for_port=8123)["matched"]
    second = server.call("start_process", command=f"{gate('go')}; nc -l 127.0.0.2 8123")
    missed = server.poll(second, wait_for_port=8123, wait_ms=0)
    assert missed["matched"] is False and "not found among this job's processes" in missed.text
    (each_user.root / "go").touch()
    assert server.poll(second, wait_for_port=8123)["matched"]
