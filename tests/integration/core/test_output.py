"""What a run keeps of its output."""

import random

import pytest

from support.machine import SANITIZED
from support.mcp import decode
from support.processes import gate, memory_kib

pytestmark = pytest.mark.usefixtures("capped")


def test_the_end_of_a_log_survives_a_megabyte_long_line(server):
    script = "printf START; head -c 1000000 /dev/zero | tr '\\0' x; printf '\\nFAILED\\n'; exit 3"
    result = server.sh(script)
    stdout = result["stdout"]
    assert (result["exit_code"], stdout["total_bytes"], stdout["truncated"]) == (3, 1000013, True)
    assert decode(stdout) == b"START".ljust(16384, b"x")
    assert decode(stdout["tail"]) == b"\nFAILED\n".rjust(16384, b"x")
    assert "START" in result.text and "FAILED" in result.text and len(result.text) < 34000


@pytest.mark.parametrize("limit", [10, 11, 32768, 262144])
def test_output_is_whole_up_to_the_limit_and_cut_one_byte_later(machine, server, limit):
    data = bytes(random.Random(limit).choices(b"abcdefgh\n", k=limit + 1))
    (machine.root / "data").write_bytes(data)
    result = server.sh(f"head -c {limit} data; cat data >&2", max_output_bytes=limit)
    whole, cut = result["stdout"], result["stderr"]
    assert (decode(whole), whole["truncated"], "tail" in whole) == (data[:limit], False, False)
    head, tail = decode(cut), decode(cut["tail"])
    assert (cut["truncated"], cut["total_bytes"]) == (True, limit + 1)
    assert data.startswith(head) and data.endswith(tail)
    assert sorted([len(head), len(tail)]) == [limit // 2, limit - limit // 2]


def test_characters_survive_every_cut(server):
    text = "aé€🙂" * 8
    for limit in range(1, 45):
        stdout = server.run("printf", text, max_output_bytes=limit)["stdout"]
        head, tail = stdout, stdout["tail"]
        assert head["encoding"] == tail["encoding"] == "utf8"
        assert text.startswith(head["data"]) and text.endswith(tail["data"])
        assert limit - 6 <= head["bytes"] + tail["bytes"] <= limit


def test_a_character_that_is_written_a_byte_at_a_time_stays_text(machine, server):
    script = f"printf 'a\\360\\237'; {gate('go')}; printf '\\231\\202b'"
    job = server.start("sh", "-c", script)
    first = server.poll(job, wait_ms=50000)
    assert (first["stdout"]["encoding"], first.out, first["more"]) == ("utf8", "a", False)
    latest = server.poll(job, tail_bytes=1)
    assert latest.out == ""
    (machine.root / "go").touch()
    for earlier in first, latest:
        assert server.finish(job, cursor=earlier["next_cursor"]).out == "🙂b"


def test_a_character_that_is_never_completed_is_not_lost(server):
    assert decode(server.finish(server.start("printf", "a\\360\\237"))["stdout"]) == b"a\xf0\x9f"


@pytest.mark.parametrize("size", [1000, 1001, 1002, 100_000])
def test_binary_output_is_lossless(machine, server, size):
    data = random.Random(size).randbytes(size)
    (machine.root / "data").write_bytes(data)
    stdout = server.run("cat", "data", max_output_bytes=262144)["stdout"]
    assert (stdout["encoding"], decode(stdout)) == ("base64", data)
    assert "text" not in stdout


def test_a_stray_byte_leaves_a_log_readable_in_the_fields(machine, server):
    (machine.root / "log").write_bytes(b"caf\xe9.c: FAILED\n")
    for content in (
        server.run("cat", "log")["stdout"],
        server.finish(server.start("cat", "log"))["stdout"],
        server.read("log")["content"],
    ):
        assert (content["encoding"], content["text"]) == ("base64", "caf\\xe9.c: FAILED\n")
    assert "text" not in server.run("echo")["stdout"]


@pytest.mark.parametrize(
    "data, encoding",
    [
        (bytes(range(128)), "utf8"),
        ("\ufeff\u2028\uffff\U0010ffff".encode(), "utf8"),
        (b"\xed\xa0\x80", "base64"),
        (b"\xc0\x80", "base64"),
        (b"\xf4\x90\x80\x80", "base64"),
    ],
    ids=["controls", "edges", "surrogate", "overlong", "too-high"],
)
def test_only_valid_utf8_is_sent_as_text(machine, server, data, encoding):
    (machine.root / "data").write_bytes(data)
    stdout = server.run("cat", "data")["stdout"]
    assert (stdout["encoding"], decode(stdout)) == (encoding, data)


def test_one_bad_byte_leaves_the_text_form_readable(server):
    assert "error in caf\\xe9.c" in server.run("printf", "error in caf\\351.c").text


def test_output_before_a_timeout_is_kept(machine, server):
    job = server.start("sh", "-c", "echo partial; touch printed; sleep 100", timeout_ms=500)
    result = server.finish(job)
    assert result["status"] == "timed_out"
    assert result.out == "partial\n" or not (machine.root / "printed").exists()


def test_a_command_that_closes_its_output_still_runs_to_its_end(server):
    assert server.sh("exec >&- 2>&-; sleep 0.05; exit 4")["exit_code"] == 4


def test_a_flood_on_both_streams_is_counted_exactly_and_not_stored(server):
    result = server.sh("head -c 200000000 /dev/zero >&2 & head -c 100000001 /dev/zero; wait")
    assert result["stdout"]["total_bytes"] == 100000001
    assert result["stderr"]["total_bytes"] == 200000000
    assert SANITIZED or memory_kib(server.pid, "VmHWM") < 32 * 1024


def test_an_endless_flood_neither_starves_other_requests_nor_outlasts_a_cancel(server):
    job = server.start("yes")
    server.poll(job, wait_ms=50000)
    assert server.sh("echo heard").out == "heard\n"
    server.cancel(job)
    assert server.finish(job)["status"] == "cancelled"
