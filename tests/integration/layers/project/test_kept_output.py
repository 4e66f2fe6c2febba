"""Whole output on disk, read_output, and what a terminal would have left of a shell line's output."""

import fcntl
import json
import os

import pytest

from support.machine import FIXTURES, FULL, SANITIZED, SONBAL
from support.mcp import decode
from support.processes import descendants, gate, memory_kib, state, wait_until
from support.project import command, serving, with_shell, write_rules
from support.sandbox import CANARY, listing


def read(server, source, **arguments):
    result = server.call("read_output", output_id=source.get("output_id") or source["job_id"], **arguments)
    assert result["status"] == "ok", result.text
    return result


def lines(server, source, pattern, **arguments):
    return [(each["line"], each["text"]) for each in read(server, source, pattern=pattern, **arguments)["matches"]]


def test_the_one_failure_in_the_middle_can_be_found(machine):
    server = with_shell(machine)
    run = command(server, "seq 30000 | sed 's/^/ok /; 15000s/^/not /'; echo warning >&2")
    assert run["stdout"]["truncated"] and "not ok" not in run.text and run["output_id"] in run.text
    assert len(run.text) + len(json.dumps(run)) < 16000
    assert lines(server, run, "^not ok", context=1) == [(14999, "ok 14999"), (15000, "not ok 15000"), (15001, "ok 15001")]
    page = read(server, run, start_line=15000, line_count=2)
    assert (decode(page["content"]), page["total_lines"], page["next_line"]) == (b"not ok 15000\nok 15001\n", 30000, 15002)
    assert decode(read(server, run, stream="stderr")["content"]) == b"warning\n"
    assert lines(server, run, "000$", start_line=20000, line_count=1001) == [(20000, "ok 20000"), (21000, "ok 21000")]
    many = read(server, run, pattern="ok")
    assert many["truncated"] and len(many.text) < 16000 and many["next_line"] == len(many["matches"]) + 1
    assert decode(read(server, run, start_line=30001)["content"]) == b""
    server.call("read_output", output_id=run["output_id"], pattern="(").assert_error("invalid_arguments", "unclosed")
    assert "output_id" not in command(server, "seq 2000") and "output_id" in server.run("seq", "99", max_output_bytes=9)
    assert not command(server, "seq 30000", max_output_bytes=200_000)["stdout"]["truncated"]
    assert command(server, "tr a b", stdin="a").out == "b"


def test_pages_give_every_byte_once(machine):
    data = b"".join(b"%d \xc3\xa9\r\n" % n for n in range(9000)) + b"\xff\0" + "é".encode() * 40_000 + b"\nend"
    (machine.root / "data").write_bytes(data)
    server = with_shell(machine)
    job = server.start("sh", "-c", "cat data; sleep 100")
    assert server.poll(job, wait_for_text="end")["matched"]
    pages = [read(server, job)]
    while not pages[-1]["eof"]:
        last = pages[-1]
        pages.append(read(server, job, **({"start_line": last["next_line"]} if "next_line" in last else {"offset": last["next_offset"]})))
    assert b"".join(decode(page["content"]) for page in pages) == data
    assert pages[0]["total_lines"] == 9002 and lines(server, job, "^(end|8999 é)$") == [(9000, "8999 é"), (9002, "end")]


def test_output_is_out_of_reach_and_goes_with_the_server(machine):
    server = with_shell(machine)
    run = command(server, f"yes {CANARY} | head -c 1000000")
    assert lines(server, run, CANARY, start_line=50000, line_count=1) == [(50000, CANARY)]
    assert command(server, "ls /proc/self/fd").out.split() == ["0", "1", "2", "3"]
    helpers = descendants(server.pid)
    server.process.kill()
    wait_until(lambda: all(state(pid) in (None, "Z") for pid in helpers), "the helpers to end")
    sizes = [(machine.state / name).lstat().st_size for name in listing(machine.state)]
    assert max(sizes) < 500_000
    server = serving(machine)
    server.call("read_output", output_id=run["output_id"]).assert_error("expired")
    server.call("read_output", output_id="guess").assert_error("not_found")


def test_reading_and_input_need_the_current_token(machine):
    server = with_shell(machine)
    job = server.start("cat", keep_stdin=True)
    server.rotate(machine.root)
    server.call("send_input", job_id=job["job_id"], text="old\n").assert_error("stale_workspace_token")
    server.call("read_output", output_id=job["job_id"]).assert_error("stale_workspace_token")
    server.call("send_input", job_id=job["job_id"], text="new\n", close=True, workspace_token=server.token)
    assert decode(read(server, job, workspace_token=server.token)["content"]) == b"new\n"


def test_a_full_disk_leaves_a_counted_gap(machine):
    write_rules(machine, commands={"shell": True})
    machine.state.mkdir(mode=0o700)
    mount = f'mount -t tmpfs -o size=2m,mode=700 none {machine.state} && exec "$@"'
    server = serving(machine, launcher=("unshare", "-rm", "sh", "-c", mount, "sh", SONBAL))
    run = command(server, "seq 1000000")
    assert run["exit_code"] == 0 and run["stdout"]["tail"]["data"].endswith("\n1000000\n")
    result = read(server, run, pattern="^1000$")
    assert result["matches"] == [{"line": 1000, "text": "1000"}] and result["total_lines"] == 1000000
    assert result["dropped_bytes"] > 0 and str(result["dropped_bytes"]) in result.text


def test_a_disk_that_hangs_stalls_neither_the_server_nor_the_command(machine):
    write_rules(machine, commands={"shell": True})
    server = serving(machine, env={"LD_PRELOAD": str(FIXTURES / "hang.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"})
    with open(f"{machine.state}.hang", "w") as hang:
        fcntl.flock(hang, fcntl.LOCK_EX)
        job = server.call("start_process", command=f"seq 5000000; {gate('go')}; seq 5000001 5100000")
        assert server.poll(job, wait_for_text="\n5000000\n")["matched"]
        assert server.call("ping")["status"] == "ok"
        assert SANITIZED or memory_kib(server.pid, "VmHWM") < 30_000
    assert read(server, job, pattern="^1$")["dropped_bytes"] > 30_000_000
    (machine.root / "go").touch()
    server.finish(job)
    assert lines(server, job, "^(7|5099999)$") == [(7, "7"), (5099999, "5099999")]
    after_gap = read(server, job, start_line=3000000, line_count=2)
    assert after_gap["start_line"] > 3000000
    assert decode(after_gap["content"]).split()[1] == b"%d" % (after_gap["start_line"] + 1)


@pytest.mark.soak
def test_past_the_limits_the_oldest_output_goes_first(machine):
    server = with_shell(machine)
    flood = "echo first; yes %s | head -c %s; echo; echo last" % ("x" * 1023, "260M")
    runs = [command(server, flood, timeout_ms=110_000) for _ in range(5 if FULL else 1)]
    kept = read(server, runs[-1], pattern="^(first|last)")
    assert [each["line"] for each in kept["matches"]] == [1, kept["total_lines"]] == [1, 260 * 1024 + 3]
    assert 4 << 20 <= kept["dropped_bytes"] < 5 << 20
    assert SANITIZED or memory_kib(server.pid, "VmHWM") < 40_000
    if FULL:
        server.call("read_output", output_id=runs[0]["output_id"]).assert_error("expired")
        assert read(server, runs[2], line_count=1)["content"]["data"] == "first\n"


SCREENS = [
    (b"\x1b[1;31mred\x1b[0m\r\n", "red\n"),
    (b"10%\r50%\r100%\ndone", "100%\ndone"),
    ("█é░ waiting\rab\n".encode(), "ab░ waiting\n"),
    (b"a long line\r           \rok\n", "ok\n"),
    (b"a long line\r\x1b[Kok\nspin\x1b[2K\x1b[1Gnew\n", "ok\nnew\n"),
    (b"a: 1\nb: 1\n\x1b[2Aa: 22\nb: 33\nend\n", "a: 22\nb: 33\nend\n"),
    (b"one\ntwo\n\x1b[1F\x1b[Jthree\n", "one\nthree\n"),
    (b"-\b\\\b|\bx \x1b]8;;http://a\x1b\\link\x1b]8;;\a\x1b(B\n", "x link\n"),
    (b"\x1b]never closed\nkept\n\x1b[2J\x1b[Htoo\n", "\nkept\ntoo\n"),
    (b"".join(b"\r\x1b[32m%d of 40000\x1b[0m" % n for n in range(40001)) + b"\nfailed\n", "40000 of 40000\nfailed\n"),
]


def test_a_shell_line_shows_what_a_terminal_would_have_left(machine):
    server = with_shell(machine)
    for printed, left in SCREENS:
        (machine.root / "data").write_bytes(printed)
        run = command(server, "cat data")
        assert (run.out, run["stdout"]["truncated"], run["stdout"]["total_bytes"]) == (left, False, len(printed))
        exact = decode(read(server, run)["content"])
        assert exact and printed.startswith(exact)
        assert len(printed) > 65536 or server.run("cat", "data").out.encode() == printed
        assert server.finish(server.call("start_process", command="cat data")).out == left


def test_an_escape_sequence_that_two_polls_share_is_removed(machine):
    server = with_shell(machine)
    job = server.call("start_process", command=rf"printf 'a\e[3'; {gate('go')}; printf '1mb'")
    first = server.poll(job, wait_ms=20000)
    os.close(os.open(machine.root / "go", os.O_CREAT))
    assert first.out + server.finish(job, cursor=first["next_cursor"]).out == "ab"


def test_a_search_sees_through_colour_codes(machine):
    # The codes lie across the boundaries of blocks of 64 KiB, and one block is nothing but codes.
    failure = b"\x1b[1;31mnot\x1b[0m ok\x1b[K\r\n"
    printed = b"x" * 65532 + b"\n" + failure + b"ok\n" * 50_000 + b"\x1b[0m" * 40_000 + b"5%\r9%\n" + failure
    (machine.root / "data").write_bytes(printed)
    server = with_shell(machine)
    run = command(server, "cat data")

    def found(pattern):
        return [(match["line"], match["text"]) for match in read(server, run, pattern=pattern)["matches"]]

    assert found("^not ok$") == [(2, "not ok"), (50_004, "not ok")]
    assert found("^5%") == [(50_003, "5%\r9%")]
    assert found(r"\x1b\[1;31m") == [(line, failure[:-2].decode()) for line in (2, 50_004)]
