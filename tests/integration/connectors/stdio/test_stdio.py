"""Framing on standard input and output, and the limits on messages."""

import json
import os
import socket
import subprocess
import threading

import pytest

from support.machine import SANITIZED, SONBAL
from support.processes import memory_kib, wait_until

pytestmark = pytest.mark.usefixtures("capped")
MESSAGE_MAX = 16 * 1024 * 1024


def ping(number=1, extra=b"null"):
    return b'{"jsonrpc":"2.0","id":%d,"method":"ping","params":{"extra":%s}}' % (number, extra)


def pong(number=1):
    return {"jsonrpc": "2.0", "id": number, "result": {}}


def answer(server, line):
    """The reply to one line, after checking that the next request is still served."""
    server.write(line + b"\n")
    reply = server.receive()
    server.write(ping(2) + b"\n")
    assert server.receive() == pong(2)
    return reply


def assert_peak_under(server, mebibytes):
    assert SANITIZED or memory_kib(server.pid, "VmHWM") < mebibytes * 1024


def test_bad_json_and_invalid_utf8_cost_only_their_own_line(server):
    texts = [b'"\xff"', b'"\xc0\x80"', b'"\xed\xa0\x80"', b'"\x00"', b'"\\x"', b"NaN", b"01"]
    for line in b"{", b"}", b"hello", b"\0", ping()[:-1], ping() + ping(), *map(ping, [1] * 7, texts):
        assert answer(server, line)["error"]["code"] == -32700


def test_crlf_blank_lines_and_a_byte_order_mark_change_nothing(server):
    for before, after in (b"\xef\xbb\xbf", b""), (b"", b"\r"), (b"\n\r\n \t\n  ", b" \n\r"):
        assert answer(server, before + ping() + after) == pong()


def test_a_message_may_arrive_a_byte_at_a_time(server):
    for byte in ping(1, '"🙂"'.encode()):
        server.write(bytes([byte]))
    assert answer(server, b"") == pong()


def test_a_message_may_be_16_mib_and_no_more(server):
    padding = MESSAGE_MAX - len(ping(1, b'""'))
    assert answer(server, ping(1, b'"%s"' % (b"x" * padding))) == pong()
    refusal = answer(server, ping(1, b'"%s"' % (b"x" * (padding + 1))))
    assert refusal["id"] == 1 and "16" in refusal["error"]["message"]
    assert answer(server, ping(1, b'"%s"' % (b"x" * (padding + 1_000_000))))["id"] == 1


def test_an_endless_line_is_not_stored(server):
    for _ in range(200):
        server.write(b"x" * 1_000_000)
    assert "error" in answer(server, b"")
    assert_peak_under(server, 64)


def test_a_message_may_be_64_levels_deep_and_no_more(server):
    assert answer(server, ping(1, b"[" * 62 + b"]" * 62)) == pong()
    assert answer(server, ping(1, b'"\\"%s"' % (b"[{," * 200_000))) == pong()
    refusal = answer(server, ping(1, b"[" * 63 + b"]" * 63))
    assert refusal["id"] == 1 and "64" in refusal["error"]["message"]
    assert "error" in answer(server, b"[" * 1_000_000)


def test_a_message_of_countless_values_is_refused_before_it_is_parsed(server):
    def holding(count):
        return ping(1, b"[%s{}]" % (b"{}," * (count - 1)))

    assert answer(server, holding(99_900)) == pong()
    for count in 100_001, 5_000_000:
        assert "100000" in answer(server, holding(count))["error"]["message"].replace(",", "")
    assert_peak_under(server, 100)


def test_a_client_that_stops_reading_is_held_back_and_loses_nothing(server):
    count = 6000
    requests = b"".join(
        b'{"jsonrpc":"2.0","id":%d,"method":"tools/list"}\n' % number for number in range(count)
    )
    descriptor = server.process.stdin.fileno()
    os.set_blocking(descriptor, False)
    progress = {"sent": 0, "stalls": 0}

    def stalled():
        try:
            progress["sent"] += os.write(descriptor, requests[progress["sent"] :])
            progress["stalls"] = 0
        except BlockingIOError:
            progress["stalls"] += 1
        return progress["stalls"] > 40

    wait_until(stalled, "the server to stop reading")
    os.set_blocking(descriptor, True)
    writer = threading.Thread(target=server.write, args=[requests[progress["sent"] :]])
    writer.start()
    for number in range(count):
        assert b'"id":%d,' % number in server.process.stdout.readline()[:50]
    writer.join()
    assert_peak_under(server, 32)


def test_a_client_that_never_reads_standard_error_stalls_nothing(machine):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    os.write(writer, b"x" * (1 << 20))
    os.set_blocking(writer, True)
    options = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": writer}
    try:
        assert machine.sonbal("--connector", "missing", **options).returncode == 1
        done = machine.sonbal(input="{\n" + ping().decode(), **options)
    finally:
        os.close(reader)
        os.close(writer)
    assert json.loads(done.stdout.splitlines()[-1]) == pong()


def test_files_will_do_for_input_and_output(machine):
    requests, replies = machine.folder / "requests", machine.folder / "replies"
    requests.write_bytes(b"\n".join(map(ping, range(3000))))
    with open(requests) as stdin, open(replies, "w") as stdout:
        assert machine.serve(stdin=stdin, stdout=stdout).wait() == 0
    assert list(map(json.loads, replies.read_text().splitlines())) == list(map(pong, range(3000)))


def test_one_socket_will_do_for_input_and_output(machine):
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            server = machine.serve(stdin=theirs, stdout=theirs)
        ours.sendall(ping() + b"\n")
        ours.shutdown(socket.SHUT_WR)
        assert list(map(json.loads, ours.makefile())) == [pong()]
    assert server.wait() == 0


@pytest.mark.parametrize("redirection", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_closed_standard_descriptor_is_no_crash(machine, redirection):
    launcher = ["sh", "-c", f'exec "$0" {redirection}', SONBAL]
    assert machine.serve(launcher=launcher, stdin=subprocess.DEVNULL).wait() == 0


@pytest.mark.parametrize("size", [MESSAGE_MAX, MESSAGE_MAX + 1_000_000])
@pytest.mark.parametrize(
    "ending, wanted",
    [
        (b'},"jsonrpc":"2.0","id":7}', 7),
        (b'}, "id": "seven", "jsonrpc": "2.0"}\r', "seven"),
        (b',"id":7},"jsonrpc":"2.0"}', None),
        (b'},"not\\"id":7}', None),
    ],
)
def test_a_message_over_the_limit_is_refused_by_an_id_at_its_end(server, size, ending, wanted):
    # The official TypeScript clients write the id last, and would wait for an answer without it.
    refusal = answer(server, b'{"method":"ping","params":{"extra":"%s"%s' % (b"x" * size, ending))
    assert refusal.get("id") == wanted and "16" in refusal["error"]["message"]
