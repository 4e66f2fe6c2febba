"""read_file."""

import ctypes
import os
import random
import signal
import socket
import threading
import time
from contextlib import contextmanager

import pytest

from support.mcp import decode
from support.processes import children, wait_until

pytestmark = pytest.mark.usefixtures("capped")

PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207


def content(result):
    assert (result["status"], result.is_error) == ("ok", False), result
    return decode(result["content"])


def test_a_file_comes_back_as_it_was_saved(machine, server):
    data = "\ufeffnaïve\r\nno final newline".encode()
    (machine.root / "file").write_bytes(data)
    result = server.read("file")
    assert (content(result), result["content"]["encoding"]) == (data, "utf8")
    assert (result["offset"], result["next_offset"], result["eof"]) == (0, len(data), True)
    assert result["file_size"] == len(data)
    assert data.decode() in result.text and result["revision"] in result.text


def test_the_default_and_the_largest_page(machine, server):
    (machine.root / "file").write_bytes(b"x" * 300_000)
    first = server.read("file")
    assert (first["next_offset"], first["eof"]) == (16384, False) and "16384" in first.text
    assert len(content(server.read("file", maximum_bytes=262144))) == 262144


@pytest.mark.parametrize(
    "data, limit",
    [("aé€🙂".encode() * 4, 1), ("aé€🙂".encode() * 4, 6), (random.Random(1).randbytes(9000), 1000)],
    ids=["tiny", "text", "binary"],
)
def test_pages_add_up_to_the_file_and_text_stays_text(machine, server, data, limit):
    (machine.root / "file").write_bytes(data)
    pages = [server.read("file", maximum_bytes=limit)]
    while not pages[-1]["eof"]:
        following = {"offset": pages[-1]["next_offset"], "expected_revision": pages[0]["revision"]}
        pages.append(server.read("file", maximum_bytes=limit, **following))
    assert b"".join(map(content, pages)) == data
    assert limit == 1000 or {page["content"]["encoding"] for page in pages} == {"utf8"}


def test_an_offset_may_reach_the_end_but_not_pass_it(machine, server):
    (machine.root / "empty").touch()
    with open(machine.root / "sparse", "wb") as file:
        file.seek(5 << 30)
        file.write(b"end")
    assert content(server.read("sparse", offset=5 << 30)) == b"end"
    for result in server.read("empty"), server.read("sparse", offset=(5 << 30) + 3):
        assert (content(result), result["eof"]) == (b"", True)
    server.read("empty", offset=1).assert_error("offset_out_of_range")


@pytest.mark.parametrize("newline, last", [("\n", "\n"), ("\r\n", "\r\n"), ("\n", "")])
def test_reading_by_line(machine, server, newline, last):
    lines = [f"line {n}{newline}".encode() for n in range(1, 20000)] + [f"last{last}".encode()]
    (machine.root / "file").write_bytes(b"".join(lines))
    for start, count in (1, 1), (2, 3), (15000, 2), (19999, 5), (20000, 1):
        result = server.read("file", start_line=start, line_count=count)
        assert content(result) == b"".join(lines[start - 1 : start - 1 + count])
        assert result["offset"] == len(b"".join(lines[: start - 1]))
        assert result["eof"] == (start + count > 20000)
    assert content(server.read("file", line_count=2)) == b"".join(lines[:2])
    assert content(server.read("file", start_line=1, maximum_bytes=20)) == b"".join(lines[:2])
    server.read("file", start_line=20002).assert_error("offset_out_of_range", "20000")


def test_a_line_longer_than_a_page_is_continued_by_offset(machine, server):
    (machine.root / "file").write_text("short\n" + "x" * 100 + "\n")
    result = server.read("file", start_line=2, line_count=1, maximum_bytes=60)
    assert (content(result), result["next_offset"], result["eof"]) == (b"x" * 60, 66, False)


def test_the_revision_changes_with_the_file(machine, server):
    path, draft = machine.root / "file", machine.root / "draft"
    path.write_text("one")
    seen = [server.read("file")["revision"]]
    assert server.read("file", expected_revision=seen[0])["revision"] == seen[0]
    for change in (
        lambda: path.write_text("three"),
        lambda: os.utime(path, ns=(1, 1)),
        lambda: (draft.write_text("three"), os.utime(draft, ns=(1, 1)), draft.rename(path)),
    ):
        change()
        server.read("file", expected_revision=seen[-1]).assert_error("revision_mismatch")
        seen.append(server.read("file")["revision"])
    assert len(set(seen)) == 4
    server.read("file", expected_revision="nonsense").assert_error("revision_mismatch")


def test_paths_and_links_that_stay_inside_are_followed(machine):
    (machine.root / "inner").mkdir()
    (machine.root / "inner/a file é").write_text("inside")
    (machine.root / "inner/up").symlink_to("../inner/a file é")
    (machine.root / "inner/absolute").symlink_to(machine.root / "inner/up")
    (machine.folder / "alias").symlink_to(machine.root)
    server = machine.serve()
    server.rotate(machine.folder / "alias")
    for folder in "inner", "./inner/../inner", machine.root / "inner", machine.folder / "alias/inner":
        for name in "a file é", "up", "absolute":
            assert content(server.read(f"{folder}/{name}")) == b"inside"


def test_nothing_outside_is_read_or_revealed(machine, server):
    outside = machine.folder / "project-secrets"
    outside.write_text("secret")
    (machine.root / "absolute").symlink_to(outside)
    (machine.root / "relative").symlink_to("../project-secrets")
    (machine.root / "parent").symlink_to("..")
    (machine.root / "loop").symlink_to("loop")
    paths = ["../project-secrets", "../missing", "absolute", "relative", "parent/project-secrets"]
    for path in *paths, "loop", outside, f"{machine.root}/../project-secrets":
        server.read(path).assert_error("path_refused")


@contextmanager
def meanwhile(action):
    done = threading.Event()

    def repeat():
        while not done.is_set():
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("swapped", ["folder", "folder/file"])
def test_a_link_that_is_swapped_in_never_leads_outside(machine, server, swapped):
    for top, text in (machine.root, "inside"), (machine.home, "secret"):
        (top / "folder").mkdir()
        (top / "folder/file").write_text(text)
    place, real, link = (machine.root / name for name in [swapped, "real", "link"])
    link.symlink_to(os.path.relpath(machine.home / swapped, place.parent))

    def swap():
        for source, target in (place, real), (link, place), (place, link), (real, place):
            source.rename(target)

    seen = []
    with meanwhile(swap):
        while len(seen) < 100 or not {"ok", "path_refused"} <= set(seen):
            result = server.read("folder/file")
            assert "secret" not in result.text
            seen.append(result["status"])
    assert set(seen) <= {"ok", "path_refused", "not_found", "file_changed"}


def test_a_log_that_is_being_appended_to_can_be_read_by_line_and_paged(machine, server):
    with open(machine.root / "file", "wb", buffering=0) as file:
        file.write(b"\n" * 1_000_000 + b"wanted\n")
        with meanwhile(lambda: file.write(b"x")):
            for _ in range(5):
                assert content(server.read("file", start_line=1_000_001, line_count=1)) == b"wanted\n"
                end = server.read("file", offset=file.tell())
                assert end["next_offset"] <= end["file_size"]
                assert set(content(server.read("file", offset=end["next_offset"]))) <= set(b"x")


def test_a_file_that_is_rewritten_while_it_is_read_says_so(machine, server):
    with open(machine.root / "file", "wb", buffering=0) as file:
        file.write(b"\n" * 4_000_000)
        with meanwhile(lambda: os.pwrite(file.fileno(), b"%d" % time.time_ns(), 3_999_999)):
            while (result := server.read("file", start_line=4_000_000))["status"] == "ok":
                pass
    result.assert_error("file_changed")


def begin_read(server, **arguments):
    return server.begin_call("read_file", workspace_token=server.token, path="vast", **arguments)


def begin_endless_read(machine, server):
    """Returns the request and the helper that serves it."""
    with open(machine.root / "vast", "wb") as file:
        file.truncate(1 << 40)
    read = begin_read(server, start_line=2)
    return read, wait_until(lambda: sum(map(children, children(server.pid)), []), "the helper")[0]


def test_a_helper_that_dies_costs_only_its_own_call(machine, server):
    read, helper = begin_endless_read(machine, server)
    os.kill(helper, signal.SIGKILL)
    server.result(read).assert_error("read_failed")
    assert content(server.read("vast", maximum_bytes=1)) == b"\0"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_read_that_hangs_by_line_or_by_offset_times_out_and_holds_up_nothing(machine, server):
    by_line, helper = begin_endless_read(machine, server)
    os.kill(helper, signal.SIGSTOP)
    keeper = int(server.sh("echo $PPID").out)
    # To its parent, a process that a debugger holds looks like one that waits for a disk.
    for request in PTRACE_SEIZE, PTRACE_INTERRUPT:
        assert ctypes.CDLL(None).ptrace(request, keeper, None, None) == 0
    assert os.WIFSTOPPED(os.waitpid(keeper, 0)[1])
    by_offset = begin_read(server)
    assert content(server.read("vast", maximum_bytes=1)) == b"\0"
    assert os.WIFSIGNALED(os.waitpid(keeper, 0)[1])
    for read in by_line, by_offset:
        server.result(read).assert_error("timed_out")
    assert server.slots_used() == 0


def test_only_regular_files_are_read_and_a_fifo_does_not_block(machine, server):
    os.mkfifo(machine.root / "fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(machine.root / "socket"))
    for path in "fifo", "socket", ".", machine.root:
        server.read(path).assert_error("not_regular_file")


def test_a_missing_and_a_forbidden_file_are_named(unprivileged):
    (unprivileged.root / "closed").touch(0)
    server = unprivileged.ready()
    server.read("missing").assert_error("not_found", "missing")
    server.read("closed/below").assert_error("not_found", "closed/below")
    server.read("closed").assert_error("access_denied", "closed")
