"""No result outgrows result_budget, and no cursor moves past what a result holds."""

import json
import random

import pytest

from support.mcp import decode

BUDGET = 40_000
SAMPLES = {
    "plain": b"a line of text\n",
    "quotes": b'"\\\n',
    "controls": b"\x01\x1b\0",
    "wide": "é€🙂".encode(),
    "latin-1": b"caf\xe9 au lait, sans sucre\n",
    "binary": random.Random(1).randbytes(999),
}


def sizes(result):
    return len(result.text.encode()), len(json.dumps(result, ensure_ascii=False).encode())


def save_sample(machine, kind, size=60_000):
    data = SAMPLES[kind] * (size // len(SAMPLES[kind]))
    (machine.root / "data").write_bytes(data)
    return data


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_run_fills_the_budget_with_both_ends_of_both_streams(machine, server, kind):
    data = save_sample(machine, kind)
    result = server.sh("cat data; cat data >&2")
    assert BUDGET * 0.9 < max(sizes(result)) <= BUDGET
    for stream in result["stdout"], result["stderr"]:
        head, tail = decode(stream), decode(stream["tail"])
        assert head and tail and data.startswith(head) and data.endswith(tail)
        assert (stream["truncated"], stream["total_bytes"]) == (True, len(data))


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("budget", [1000, BUDGET])
def test_polls_within_the_budget_return_every_byte_once(machine, kind, budget):
    machine.configure("sonbal", result_budget=budget)
    server = machine.ready()
    data = save_sample(machine, kind, budget * 3 // 2)
    job = server.start("sh", "-c", "cat data; cat data >&2")
    pages = [server.finish(job)]
    while pages[-1]["more"]:
        pages.append(server.poll(job, cursor=pages[-1]["next_cursor"]))
    assert len(pages) > 1 and all(max(sizes(page)) <= budget for page in pages)
    for name in "stdout", "stderr":
        assert b"".join(decode(page[name]) for page in pages) == data
    if kind == "plain":
        assert sum(page.text.count("x") - page.text.count("next") for page in pages) == (
            2 * data.count(b"x") + len(pages)  # Each page also says "exited".
        )


def test_a_quiet_stream_leaves_its_share_to_the_other(machine, server):
    data = save_sample(machine, "plain", 30_000)
    result = server.sh("cat data; echo warning >&2")
    assert (result.out, result.err) == (data.decode(), "warning\n")


def test_only_a_size_above_the_budget_lifts_it(machine, server):
    data = save_sample(machine, "controls")
    job = server.start("cat", "data")
    assert decode(server.run("cat", "data", max_output_bytes=60_000)["stdout"]) == data
    assert decode(server.finish(job, max_output_bytes=60_000)["stdout"]) == data
    assert max(sizes(server.run("cat", "data", max_output_bytes=15_000))) <= BUDGET


def test_a_long_list_is_shortened_and_its_ids_stay_whole(machine):
    machine.configure("sonbal", result_budget=2000)
    server = machine.ready()
    jobs = [server.start("sh", "-c", "sleep 100", "\x01" * 60, *["x" * 40] * 40) for _ in range(3)]
    result = server.rotate(machine.root)
    assert max(sizes(result)) <= 2000 and "result_budget" in result["notes"][-1]
    assert [job["job_id"] for job in result["jobs"]] == [job["job_id"] for job in jobs]
    assert server.run("echo", "still works").out == "still works\n"


def test_a_long_error_is_shortened(machine):
    machine.configure("sonbal", result_budget=1000)
    result = machine.ready().read("é/" * 1000)
    assert result.is_error and max(sizes(result)) <= 1000 and "result_budget" in result.text


def test_every_tool_raises_the_clients_own_cap(server):
    tools = server.request("tools/list")["result"]["tools"]
    assert [tool["_meta"] for tool in tools] == [{"anthropic/maxResultSizeChars": 500_000}] * 7


@pytest.mark.parametrize("budget", [999, 4_000_001, "40000"])
def test_a_bad_budget_stops_the_start(machine, budget):
    machine.configure("sonbal", result_budget=budget)
    done = machine.sonbal()
    assert done.returncode == 1 and "sonbal.json:2" in done.stderr and "result_budget" in done.stderr


def test_failed_starts_evict_only_each_other(server):
    job = server.start("echo", "unread")
    server.finish(job, tail_bytes=0)
    failures = [server.start("no-such-program") for _ in range(33)]
    assert server.poll(job).out == "unread\n"
    server.poll(failures[0]).assert_error("expired")
    assert server.poll(failures[1])["status"] == "launch_failed"


@pytest.mark.parametrize("kind", SAMPLES)
def test_reads_within_the_budget_return_every_byte_once(machine, kind):
    machine.configure("sonbal", result_budget=1000)
    server = machine.ready()
    data = save_sample(machine, kind, 2000)
    pages = [server.read("data")]
    while not pages[-1]["eof"]:
        pages.append(server.read("data", offset=pages[-1]["next_offset"]))
    assert all(max(sizes(page)) <= 1000 and "shortened" not in page.text for page in pages)
    assert b"".join(decode(page["content"]) for page in pages) == data
    assert decode(server.read("data", maximum_bytes=2000)["content"]) == data
