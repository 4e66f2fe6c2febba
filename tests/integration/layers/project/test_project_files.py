"""write_file, edit_file and list_directory, and the rules that bind all the file tools."""

import base64
import errno
import fcntl
import os
import stat
import sys
import time

import pytest

from support.machine import SONBAL
from support.mcp import decode
from support.project import edit, locked, serving, write, write_rules
from support.sandbox import CANARY, listing, project_file, put, rule

pytestmark = pytest.mark.usefixtures("capped")


@pytest.fixture
def server(machine):
    return locked(machine)


def test_a_write_makes_folders_and_gives_the_revision_that_a_read_does(each_user):
    server = locked(each_user)
    written = write(server, "a/b/c.txt", "héllo\0\r\n")
    assert written["status"] == "ok" and written["revision"] in written.text
    assert (each_user.root / "a/b/c.txt").read_bytes() == "héllo\0\r\n".encode()
    assert server.read("a/b/c.txt")["revision"] == written["revision"]
    assert write(server, str(each_user.root / "a/empty"), "")["status"] == "ok"
    assert listing(each_user.root / "a") == ["b", "b/c.txt", "empty"]


def test_base64_content_is_exact_and_bad_base64_writes_nothing(machine, server):
    data = bytes(range(256))
    assert not write(server, "raw", base64.encodebytes(data).decode(), encoding="base64").is_error
    for bad in "not base64!", "QUJD\0QUJD", "QUJ":
        write(server, "raw", bad, encoding="base64").assert_error("invalid_arguments", "content")
    assert (machine.root / "raw").read_bytes() == data


def test_writes_and_edits_keep_the_mode_and_respect_a_read_only_file(each_user):
    script, frozen = put(each_user.root / "run.sh", "one"), put(each_user.root / "frozen", "one")
    script.chmod(0o750)
    frozen.chmod(0o444)
    server = locked(each_user)
    write(server, "run.sh", "two")
    edit(server, "run.sh", "two", "three")
    assert (script.read_text(), stat.S_IMODE(script.stat().st_mode)) == ("three", 0o750)
    write(server, "frozen", "two").assert_error("access_denied", "frozen")
    edit(server, "frozen", "one", "two").assert_error("access_denied", "frozen")
    assert frozen.read_text() == "one"


def test_a_write_goes_through_links_that_stay_inside(machine, server):
    real = put(machine.root / "real/file.txt", "old")
    links = {
        "relative": "real/file.txt",
        "absolute": real,
        "real/up": "../relative",
        "folder": "real",
        "dangling": "new/made.txt",
    }
    for name, target in links.items():
        (machine.root / name).symlink_to(target)
    for path in "relative", "absolute", "real/up", "folder/file.txt", "folder/../real//./up":
        assert write(server, path, path)["status"] == "ok"
        assert real.read_text() == server.read(path)["content"]["data"] == path
    write(server, "dangling", "made")
    assert (machine.root / "new/made.txt").read_text() == "made"
    assert all((machine.root / name).is_symlink() for name in links)


def test_a_listing_goes_through_links_that_stay_inside(machine, server):
    put(machine.root / "real/file.txt")
    (machine.root / "absolute").symlink_to(machine.root / "real")
    (machine.root / "top").symlink_to(machine.root)
    for path in "absolute", "absolute/", "top/absolute/../real/.":
        entries = server.call("list_directory", path=path)["entries"]
        assert [entry["name"] for entry in entries] == ["file.txt"]
    assert server.call("list_directory", path="top")["entries"] == server.call("list_directory")["entries"]
    server.call("list_directory", path="absolute/missing/").assert_error("not_found")
    server.call("list_directory", path="absolute/file.txt").assert_error("not_directory")
    server.call("list_directory", path="top/..").assert_error("path_refused")


def test_no_file_tool_leaves_the_root(machine, server):
    outside = put(machine.folder / "outside/file.txt")
    (machine.root / "up").symlink_to("../outside")
    (machine.root / "away").symlink_to(outside)
    (machine.root / "loop").symlink_to("loop")
    for path in "../outside/file.txt", str(outside), "up/file.txt", "up/new/x", "away", "loop":
        write(server, path, "x").assert_error("path_refused")
        edit(server, path, CANARY, "x").assert_error("path_refused")
        server.read(path).assert_error("path_refused")
    for path in "..", "up", "/etc":
        server.call("list_directory", path=path).assert_error("path_refused")
    assert listing(outside.parent) == ["file.txt"] and outside.read_text() == CANARY


def test_what_is_not_a_file_is_not_written(machine, server):
    (machine.root / "folder").mkdir()
    os.mkfifo(machine.root / "pipe")
    put(machine.root / "file")
    for path in "folder", "pipe", ".", "new/", "folder/.":
        write(server, path, "x").assert_error("not_regular_file")
        edit(server, path, "x", "y").assert_error("not_regular_file")
    write(server, "file/under", "x").assert_error("not_found", "through a file")
    write(server, "~/file", "x").assert_error("path_refused")
    write(server, "new/" + "n" * 256, "x").assert_error("path_refused", "too long")
    edit(server, "new/missing", "x", "y").assert_error("not_found")
    assert not (machine.root / "new").exists()


def test_a_missing_folder_is_not_waited_for_and_so_cannot_become_a_link(machine, server):
    folder = os.open(machine.root, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        edit(server, "new/file", "a", "b").assert_error("not_found")
        write(server, "new/file", "a", expected_revision="r" + "0" * 16).assert_error("not_found")
    finally:
        os.close(folder)


def test_a_stale_revision_changes_nothing(machine, server):
    revisions = [write(server, "file", str(number))["revision"] for number in range(6)]
    assert len(set(revisions)) == 6
    stale = write(server, "file", "x", expected_revision=revisions[0])
    stale.assert_error("revision_mismatch")
    assert stale["revision"] == revisions[-1]
    edit(server, "file", "5", "x", expected_revision="junk").assert_error("revision_mismatch")
    write(server, "new/file", "x", expected_revision=revisions[0]).assert_error("not_found")
    edited = edit(server, "file", "5", "6", expected_revision=revisions[-1])
    assert not write(server, "file", "7", expected_revision=edited["revision"]).is_error
    assert (machine.root / "file").read_text() == "7" and not (machine.root / "new").exists()


def test_the_old_file_stays_whole_when_the_disk_is_full(machine):
    write_rules(machine)
    (machine.root / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=256k none disk && exec "$@"'
    server = serving(machine, launcher=("unshare", "-rm", "sh", "-c", mount, "sh", SONBAL))
    write(server, "disk/file", "old")
    write(server, "disk/file", "x" * 300000).assert_error("write_failed", "No space")
    edit(server, "disk/file", "old", "x" * 300000).assert_error("write_failed", "No space")
    entries = server.call("list_directory", path="disk")["entries"]
    assert [entry["name"] for entry in entries] == ["file"]
    assert server.read("disk/file")["content"]["data"] == "old"


# Runs a command under a seccomp filter that gives fsync the action in the first argument.
AT_FSYNC = """
import ctypes, os, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
call = seccomp.seccomp_syscall_resolve_name(b"fsync")
assert seccomp.seccomp_rule_add(rules, int(sys.argv[1]), call, 0) == seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""
KILL_PROCESS, FAIL_WITH = 0x80000000, 0x00050000


@pytest.mark.parametrize(
    "action, cause", [(KILL_PROCESS, "ended before"), (FAIL_WITH | errno.EIO, "Input/output")]
)
def test_the_old_file_stays_whole_until_the_new_one_is_on_the_disk(machine, action, cause):
    write_rules(machine)
    file = put(machine.root / "src/file", "old")
    # A first start syncs its records in the state folder, which the filter would not allow.
    serving(machine).close()
    server = serving(machine, launcher=(sys.executable, "-c", AT_FSYNC, str(action), SONBAL))
    write(server, "src/file", "new").assert_error("write_failed", cause)
    edit(server, "src/file", "old", "new").assert_error("write_failed", cause)
    assert file.read_text() == "old" and listing(file.parent) == ["file"]


def test_a_write_clears_the_draft_that_a_kill_has_left(machine, server):
    folder = put(machine.root / "src/.sonbal-draft").parent
    assert not write(server, "src/file", "new").is_error and listing(folder) == ["file"]


def test_a_write_clears_old_numbered_drafts_and_leaves_one_that_may_be_in_use(machine, server):
    now = time.time_ns()
    kept = [f".sonbal-draft-{now - 200 * 10**9}", ".sonbal-draft-1.txt", ".sonbal-draft-notes"]
    for name in *kept, f".sonbal-draft-{now - 400 * 10**9}":
        put(machine.root / "src" / name)
    assert not write(server, "src/file", "new").is_error
    assert listing(machine.root / "src") == sorted([*kept, "file"])


EDITS = [
    (b"\xef\xbb\xbfa\r\nb\r\n\xff\xfe\0c", "a\nb", "x\ny\nz", b"\xef\xbb\xbfx\r\ny\r\nz\r\n\xff\xfe\0c"),
    (b"a\r\nb\r\n", "b", "b\nc", b"a\r\nb\r\nc\r\n"),
    (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
    (b"a\r\nb\r\nc", "\nb", "", b"a\r\nc"),
    (b"a\r\nb\r\n", "a\r\nb", "x\r\ny\nz", b"x\r\ny\r\nz\r\n"),
    (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
    (b"a\r\nb\nc\n", "b\nc", "x\ny", b"a\r\nx\ny\n"),
    (b"x\r\nx\n", "x\r\n", "y\n", b"y\r\nx\n"),
    (b"one line", "one", "$& \\1\r\n", b"$& \\1\r\n line"),
]


def test_an_edit_changes_only_the_matched_bytes_and_follows_the_line_ends(machine, server):
    for before, old, new, after in EDITS:
        (machine.root / "file").write_bytes(before)
        assert edit(server, "file", old, new)["status"] == "ok"
        assert (machine.root / "file").read_bytes() == after


def test_a_failed_match_says_how_many_and_where(machine, server):
    text = b"start\r\n\tx = 1\r\ny\r\n\tx = 1\r\naaa\r\n" + b"many\r\n" * 30
    (machine.root / "file").write_bytes(text)
    twice = edit(server, "file", "x = 1\n", "")
    twice.assert_error("ambiguous_match", "2 matches", "lines 2, 4")
    assert (twice["matches"], twice["lines"]) == (2, [2, 4])
    edit(server, "file", "aa", "").assert_error("ambiguous_match", "lines 5, 5")
    edit(server, "file", "many", "").assert_error("ambiguous_match", "30 matches", "25 and more")
    never = edit(server, "file", "  start\n    x = 1", "")
    never.assert_error("no_match", "0 matches", "first line is on line 1")
    assert (never["matches"], never["lines"]) == (0, [])
    edit(server, "file", " \n ", "").assert_error("no_match")
    edit(server, "file", "", "x").assert_error("invalid_arguments", "old_string")
    assert (machine.root / "file").read_bytes() == text


def test_edits_at_once_from_two_servers_lose_none(machine, server):
    servers = [server, serving(machine)]
    file = put(machine.root / "src/file", "".join(f"<{n}>\n" for n in range(12)))
    calls = [
        servers[n % 2].begin_call(
            "edit_file", path="src/file", old_string=f"<{n}>", new_string=f"[{n}]"
        )
        for n in range(12)
    ]
    assert [servers[n % 2].result(call)["status"] for n, call in enumerate(calls)] == ["ok"] * 12
    assert file.read_text() == "".join(f"[{n}]\n" for n in range(12))


def test_a_listing_is_sorted_and_odd_names_survive(machine, server):
    folder = machine.root / "odd"
    put(folder / "sub/inner")
    names = ["-rf", " space ", "new\nline", "\x1b[31m", "é😀", 'q"\\', ".dot", "n" * 255]
    for name in names:
        put(folder / name, "12345")
    (folder / "link").symlink_to("/nowhere")
    os.mkfifo(folder / "pipe")
    open(os.fsencode(folder) + b"/bad\xff", "w").close()
    result = server.call("list_directory", path="odd/")
    expected = [{"name": name, "type": "file", "size": 5} for name in names] + [
        {"name": "sub", "type": "directory", "size": 0},
        {"name": "link", "type": "symlink", "size": 0},
        {"name": "pipe", "type": "other", "size": 0},
        {"name": "bad\\xff", "type": "file", "size": 0},
    ]
    raw = [entry.pop("name_bytes") for entry in result["entries"] if "name_bytes" in entry]
    assert result["entries"] == sorted(expected, key=lambda entry: entry["name"].encode())
    assert [decode(name) for name in raw] == [b"bad\xff"] and "next_cursor" not in result
    assert len(result.text.splitlines()) == 1 + len(expected) and "\x1b" not in result.text
    assert [each["name"] for each in server.call("list_directory")["entries"]] == [".sonbal", "odd"]
    server.call("list_directory", path="odd/pipe").assert_error("not_directory")
    server.call("list_directory", path="missing").assert_error("not_found")
    server.call("list_directory", cursor="after_6").assert_error("invalid_cursor")


@pytest.mark.parametrize("count, width", [(4000, 6), (600, 255)])
def test_pages_give_each_entry_once_while_the_folder_changes(machine, server, count, width):
    folder = machine.root / "many"
    folder.mkdir()
    names = [str(number).zfill(width) for number in range(count)]
    for name in names:
        (folder / name).touch()
    seen, cursor, pages = [], None, 0
    while pages == 0 or cursor:
        page = server.call("list_directory", path="many", cursor=cursor)
        seen += [entry["name"] for entry in page["entries"]]
        cursor, pages = page.get("next_cursor"), pages + 1
        assert page["entries"] and (not cursor or cursor in page.text)
        (folder / seen[-1]).unlink()
    assert seen == names and pages > 2


def refuses_all(server, path, *words):
    for result in server.read(path), write(server, path, "x"), edit(server, path, CANARY, "x"):
        result.assert_error("path_refused", ".sonbal/rules.json", *words)


def test_secrets_are_refused_in_any_case_and_through_links_whatever_the_rules_say(machine):
    names = [".env", ".ENV", "a/.Env.production", "b.PEM", "c.key", "d.cert", "e.pfx", "f.p12"]
    for name in *names, ".env.example", ".env.local.sample", "monkey":
        put(machine.root / name)
    (machine.root / "innocent.txt").symlink_to("b.PEM")
    (machine.root / "named.pem").symlink_to(".env.example")
    server = locked(machine, files={"allowed_names": ["*", ".env"]})
    write(server, "named.pem", "x").assert_error("path_refused", "built-in")
    for name in *names, "missing/new.key":
        refuses_all(server, name, "built-in")
    refuses_all(server, "innocent.txt", "links to")
    assert not (machine.root / "missing").exists()
    for name in ".env.example", ".env.local.sample", "monkey":
        assert not edit(server, name, CANARY, "x").is_error


def test_git_and_sonbal_folders_can_be_read_but_not_written(machine, server):
    put(machine.root / ".git/HEAD")
    (machine.root / "inside").symlink_to(".git")
    (machine.root / "head.txt").symlink_to("inside/HEAD")
    paths = [".git/HEAD", ".GIT/new", "sub/.git/config", "inside/new", "head.txt", ".Sonbal/x"]
    for path in *paths, ".sonbal/rules.json", ".sonbal/env/x", "sub/.git":
        write(server, path, "x").assert_error("path_refused", "built-in")
        edit(server, path, "a", "x").assert_error("path_refused", "built-in")
    assert server.read("head.txt")["content"]["data"] == CANARY
    assert not server.read(".sonbal/rules.json").is_error
    assert not write(server, ".github/workflows/ci.yml", "x").is_error


def test_extensions_and_dotfiles_follow_the_rules(machine):
    files = {"allowed_extensions": [".py ", ".d.ts"], "allowed_names": [" Makefile", ".eslint*"]}
    server = locked(machine, files=files)
    for path in "a.py", "B.PY", "x.d.ts", "sub/Makefile", ".eslintrc.json":
        assert not write(server, path, "x").is_error and not server.read(path).is_error
    (machine.root / "link.py").symlink_to(put(machine.root / "notes.txt").name)
    for path in "notes.txt", "x.ts", "README", "a.py.bak", "link.py":
        refuses_all(server, path, "allowed_extensions")
    refuses_all(server, ".hidden.py", "dotfile", "allowed_names")
    write_rules(machine)
    assert not server.read("notes.txt").is_error
    refuses_all(server, ".eslintrc.json", "dotfile")


def test_size_limits_bound_the_file_and_name_their_rule(machine):
    server = locked(machine, limits={"max_read_bytes": 10, "max_write_bytes": 8})
    put(machine.root / "ten", "0123456789")
    put(machine.root / "eleven", "0123456789a")
    assert not server.read("ten").is_error and not write(server, "eight", "01234567").is_error
    reading = "file_too_large", "max_read_bytes", "rules.json", 11
    server.read("eleven", maximum_bytes=1).assert_error(*reading)
    edit(server, "eleven", "0123", "").assert_error(*reading)
    write(server, "new/nine", "012345678").assert_error("file_too_large", "max_write_bytes", 9)
    edit(server, "eight", "0", "00").assert_error("file_too_large", "max_write_bytes", 9)
    assert (machine.root / "eight").read_text() == "01234567"
    assert not (machine.root / "new").exists()


def test_the_default_limit_takes_ten_mebibytes(machine, server):
    content = "0123456789abcde\n" * (10 * 65536 - 1) + "0123456789abcdX\n"
    assert not write(server, "large", content).is_error
    assert not edit(server, "large", "X", "Y").is_error
    assert (machine.root / "large").read_text() == content.replace("X", "Y")
    write(server, "large", content + "x").assert_error("file_too_large")


@pytest.mark.parametrize(
    "match, hidden, shown",
    [
        ("pages/[id].*", "pages/[id].txt", "pages/id.txt"),
        ("a?b*", "a\\b.txt", "b.txt"),
        ("*.[ch]", "main.c", "main.o"),
        ("./keys//?", "keys/a", "keys/ab"),
        ("[id]/*.txt", "[id]/a.txt", "i/a.txt"),
        ("..data", "..data/a", "..database"),
    ],
)
def test_commands_and_file_tools_agree_on_what_a_deny_rule_covers(machine, match, hidden, shown):
    machine.root = machine.folder / "[work]"
    put(machine.root / hidden)
    put(machine.root / shown, "shown")
    project_file(machine.root, rules=[rule("fs_read", "deny", match)])
    server = locked(machine, files={"allowed_names": ["*"]})
    assert server.run("cat", hidden, shown).out == "shown"
    server.read(hidden).assert_error("path_refused", "sandbox.json:1")
    assert not server.read(shown).is_error


def test_the_sandbox_binds_the_file_tools(machine):
    put(machine.root / "hidden.txt")
    put(machine.root / "frozen/file.txt")
    rules = [rule("fs_read", "deny", "hid*.txt"), rule("fs_write", "deny", "frozen")]
    project_file(machine.root, rules=rules)
    server = locked(machine)
    server.read("./hidden.txt").assert_error("path_refused", "fs_read", "sandbox.json:1")
    write(server, "frozen/new/x", "x").assert_error("path_refused", "fs_write", "sandbox.json:1")
    assert not server.read("frozen/file.txt").is_error
    (machine.root / "here").symlink_to(".")
    assert CANARY not in server.read("here/hidden.txt").text
    write(server, "here/hidden.txt", "x").assert_error("path_refused", "hides")
    for path in "frozen/file.txt", "frozen/new/file.txt":
        write(server, f"here/{path}", "x").assert_error("access_denied")
    assert (machine.root / "hidden.txt").read_text() == CANARY
    assert listing(machine.root / "frozen") == ["file.txt"]
