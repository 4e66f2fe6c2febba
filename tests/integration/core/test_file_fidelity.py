"""The file tools change what was asked and nothing else: encodings, names, inodes and metadata."""

import codecs
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import unicodedata

import pytest

from support.machine import SONBAL
from support.mcp import decode
from support.processes import wait_for_file, wait_until
from support.project import edit, locked, serving, write, write_rules
from support.sandbox import listing, put

pytestmark = pytest.mark.usefixtures("capped")

WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.fixture
def server(machine):
    return locked(machine)


def pages(server, path, **arguments):
    found = [server.read(path, **arguments)]
    arguments.pop("start_line", None)
    while not found[-1]["eof"]:
        found.append(server.read(path, offset=found[-1]["next_offset"], **arguments))
    return found


@pytest.mark.parametrize("encoding", WIDE)
def test_a_file_is_read_and_edited_in_the_encoding_that_its_bom_declares(machine, server, encoding):
    # The first three characters hold the byte of a line feed, and that of "=".
    text = "\u010a\u0a00\u3d00🙂\r\na = 1\r\nlast"
    file = machine.root / "file"
    file.write_bytes(("\ufeff" + text).encode(encoding))
    read = pages(server, "file", maximum_bytes=11)
    assert b"".join(decode(page["content"]) for page in read) == file.read_bytes()
    assert "".join(page["content"]["text"] for page in read) == text
    second = server.read("file", start_line=2, line_count=1)
    assert decode(second["content"]) == "a = 1\r\n".encode(encoding) and "a = 1" in second.text
    assert edit(server, "file", "=", ":=\né")["status"] == "ok"
    assert file.read_bytes() == ("\ufeff" + text.replace("=", ":=\r\né")).encode(encoding)


def test_an_edit_that_would_mix_encodings_is_refused(machine, server):
    file = machine.root / "file"
    cases = [("café = 1".encode("latin-1"), "é"), (codecs.BOM_UTF16_LE + b"=\0\0\xd8", ":=")]
    for data, new in cases + [("a = 1\n".encode(encoding), ":=") for encoding in WIDE]:
        file.write_bytes(data)
        edit(server, "file", "=", new).assert_error("encoding_mismatch", "BOM")
        assert file.read_bytes() == data
    file.write_bytes("café = 1".encode("latin-1"))
    assert "not UTF-8" in edit(server, "file", "café", "tea").text
    assert not edit(server, "file", "=", ":=").is_error
    assert file.read_bytes() == "café := 1".encode("latin-1")


def test_a_miss_that_is_only_white_space_says_so(machine, server):
    for data in b"a = 1  \nb\n", b"a = 1\rb\r", b"a\t= 1\nb\n":
        (machine.root / "file").write_bytes(data)
        assert "other white space" in edit(server, "file", "a = 1\nb", "x")["notes"][0]
    assert "notes" not in edit(server, "file", "a = 2\nb", "x")


def test_a_write_says_what_it_replaced_and_dropped(machine, server):
    assert write(server, "file", "\ufeffa\r\n")["replaced"] is False
    same = write(server, "file", "\ufeffb\r\n")
    assert same["replaced"] and "replaced" in same.text and "notes" not in same
    for encoding in "utf-8", "utf-16-be":
        (machine.root / "file").write_bytes("\ufeffa\r\n".encode(encoding))
        bom, crlf = write(server, "file", "c\n")["notes"]
        assert "BOM" in bom and "CRLF" in crlf


def metadata(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, attributes


def test_a_file_keeps_its_inode_access_list_and_attributes(each_user):
    file = put(each_user.root / "src/file", "one")
    file.chmod(0o600)
    os.setxattr(file, "user.origin", b"here")
    subprocess.run(["setfacl", "-m", "u:www-data:rw", file], check=True)
    server = locked(each_user)
    before = file.stat().st_ino, metadata(file)
    assert not write(server, "src/file", "two and more").is_error
    assert not edit(server, "src/file", " and more", "").is_error
    assert (file.read_text(), (file.stat().st_ino, metadata(file))) == ("two", before)
    # With a second link only a new inode will do, and the sandbox cannot name www-data in its list.
    os.link(file, each_user.root / "link")
    edit(server, "src/file", "two", "x").assert_error("access_denied", "hard links", "access list")
    assert file.read_text() == "two" and listing(file.parent) == ["file"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_another_users_file_stays_theirs(machine, server):
    file = put(machine.root / "file", "one")
    os.chown(file, 33, 33)
    file.chmod(0o666)
    before = metadata(file)
    assert not edit(server, "file", "one", "two").is_error
    assert (file.read_text(), metadata(file)) == ("two", before)


def test_a_hard_link_is_not_written_through(machine, server):
    file = put(machine.root / "src/file", "one")
    file.chmod(0o640)
    os.setxattr(file, "user.origin", b"here")
    os.link(file, machine.home / "store")
    subprocess.run(["setfacl", "-dm", "u:www-data:rw", file.parent], check=True)
    before = metadata(file)
    assert "hard links" in edit(server, "src/file", "one", "two")["notes"][0]
    assert (file.read_text(), (machine.home / "store").read_text()) == ("two", "one")
    assert metadata(file) == before and listing(file.parent) == ["file"]


def test_a_reader_keeps_the_old_content_and_a_writer_keeps_the_file(machine, server):
    file = put(machine.root / "file", "one\n")
    with open(file) as reader:
        assert "has the file open" in edit(server, "file", "one", "longer")["notes"][0]
        assert reader.read() == "one\n"
    with open(file, "a") as writer:
        assert not edit(server, "file", "longer", "two").is_error
        writer.write("appended\n")
    assert file.read_text() == "two\nappended\n"
    program = shutil.copy("/bin/sleep", machine.root / "program")
    with subprocess.Popen([program, "60"]) as running:
        result = write(server, "program", "new")
        running.kill()
    assert not result.is_error and program.read_text() == "new"


def test_node_sees_every_edit_of_a_watched_file(machine, server):
    file = put(machine.root / "module.js", "0")
    script = "fs.watch(process.argv[1], () => console.log(fs.readFileSync(process.argv[1], 'utf8')));"
    with open(log := machine.folder / "seen", "w") as output:
        node = subprocess.Popen(["node", "-e", script + "console.log('0')", file], stdout=output)
    try:
        for number in range(4):
            wait_until(lambda: str(number) in log.read_text(), f"version {number} to be seen")
            assert not edit(server, "module.js", str(number), str(number + 1)).is_error
    finally:
        node.kill()
        node.wait()


@pytest.mark.parametrize("reopens", [True, False], ids=["reopening", "open"])
def test_lines_that_are_appended_during_edits_are_all_kept(machine, server, reopens):
    file = put(machine.root / "src/log", "<a>\n")
    done, lines = threading.Event(), []

    def append():
        with open(file if not reopens else os.devnull, "ab", buffering=0) as kept:
            while not done.wait(0.0003):
                lines.append(f"{len(lines)}\n")
                with open(file if reopens else os.dup(kept.fileno()), "ab", buffering=0) as log:
                    log.write(lines[-1].encode())

    thread = threading.Thread(target=append)
    thread.start()
    old, new, edits = "<a>", "<longer>", 0
    try:
        for _ in range(10 if reopens else 3):
            result = edit(server, "src/log", old, new)
            assert result["status"] in ("ok", "file_changed"), result
            if not result.is_error:
                old, new, edits = new, old, edits + 1
    finally:
        done.set()
        thread.join()
    assert file.read_text() == old + "\n" + "".join(lines) and listing(file.parent) == ["log"]
    assert edits > 0 or not reopens


def test_a_line_that_is_appended_to_the_draft_is_carried_to_the_file(machine, server):
    file = put(machine.root / "src/log", "<0>" + "x" * 1_000_000)
    inode, done, caught = file.stat().st_ino, threading.Event(), []

    def append_while_swapped():
        while not done.is_set() and not caught:
            if file.stat().st_ino != inode:
                with open(file, "a") as log:
                    log.write("line\n")
                    caught.extend([True] * (os.fstat(log.fileno()).st_ino != inode))
                appended.append("line\n")

    appended, number = [], 0
    thread = threading.Thread(target=append_while_swapped)
    thread.start()
    try:
        while not caught and number < 200:
            number += not edit(server, "src/log", f"<{number}>", f"<{number + 1}>").is_error
    finally:
        done.set()
        thread.join()
    assert caught and file.read_text().replace("x", "") == f"<{number}>" + "".join(appended)
    assert file.stat().st_ino == inode and listing(file.parent) == ["log"]


# Runs a command under a seccomp filter that kills a process at the named system call.
KILLED_AT = """
import ctypes, os, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
call = seccomp.seccomp_syscall_resolve_name(sys.argv[1].encode())
assert seccomp.seccomp_rule_add(rules, 0x80000000, call, 0) == seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def test_a_kill_between_the_two_exchanges_leaves_a_whole_file(machine):
    write_rules(machine)
    file = put(machine.root / "src/file", "old")
    file.chmod(0o640)
    before = metadata(file)
    server = serving(machine, launcher=(sys.executable, "-c", KILLED_AT, "fallocate", SONBAL))
    edit(server, "src/file", "old", "newer").assert_error("write_failed", "ended before")
    assert (file.read_text(), metadata(file)) == ("newer", before)
    assert not write(server, "src/other", "").is_error and listing(file.parent) == ["file", "other"]


def test_a_disk_with_room_for_the_draft_alone_leaves_the_old_file(machine):
    write_rules(machine)
    (machine.root / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=256k none disk && exec "$@"'
    server = serving(machine, launcher=("unshare", "-rm", "sh", "-c", mount, "sh", SONBAL))
    write(server, "disk/file", "old")
    write(server, "disk/file", "x" * 200000).assert_error("write_failed", "No space")
    assert server.read("disk/file")["content"]["data"] == "old"
    assert len(server.call("list_directory", path="disk")["entries"]) == 1


def test_no_lock_that_a_command_can_take_holds_up_a_file_tool(machine, server):
    file = put(machine.root / "src/file", "one")
    server.start("flock", ".", "flock", "src", "flock", "src/file", "sh", "-c", "touch held; sleep 60")
    wait_for_file(machine.root / "held")
    assert not write(server, "src/new", "x").is_error
    assert not edit(server, "src/file", "one", "two").is_error
    assert file.read_text() == "two" and listing(file.parent) == ["file", "new"]
    [lock] = machine.state.glob("writes/*.lock")
    assert server.sh(f"echo ran; test -e {lock} || echo hidden").out == "ran\nhidden\n"
    with open(file, "r+") as leased:
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        server.read("src/file").assert_error("file_busy", "lease")


def test_a_write_waits_for_another_servers_turn(machine, server):
    write(server, "file", "one")
    [lock] = machine.state.glob("writes/*.lock")
    with open(lock) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        waiting = server.begin_call("write_file", path="file", content="two")
        for _ in range(5):
            assert server.read("file")["content"]["data"] == "one"
    assert not server.result(waiting).is_error and (machine.root / "file").read_text() == "two"


@pytest.mark.parametrize("stored_form, typed_form", [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_name_in_another_unicode_form_is_given_and_gets_no_twin(machine, server, stored_form, typed_form):
    for name in "résumé.txt", "한글", "がq\u0307\u0323":
        stored, typed = (unicodedata.normalize(form, name) for form in (stored_form, typed_form))
        put(machine.root / "src" / stored / stored, "text")
        for path in f"src/{typed}/new", f"src/{stored}/{typed}":
            write(server, path, "x").assert_error("path_refused", "twin", stored)
        missing = server.read(f"src/{stored}/{typed}")
        missing.assert_error("not_found", stored)
        assert server.read(f"src/{stored}/{missing['message'].split()[-1]}")["content"]["data"] == "text"
    assert len(listing(machine.root / "src")) == 6
    assert not write(server, "src/rèsumé.txt", "x").is_error


def test_every_listed_name_can_be_read(machine, server):
    names = [b"bad\xff", b"bad\\xff", b"mixed\\x41\xfe", b"\xe9" * 255, b"new\nline", b"~", b"a\\b"]
    for number, name in enumerate(names):
        (machine.root / os.fsdecode(name)).write_text(str(number))
    result = server.call("list_directory")
    in_fields = [entry["name"] for entry in result["entries"] if entry["type"] == "file"]
    in_text = [line.split("\t")[0] for line in result.text.splitlines() if "\t" in line]
    for listed in in_fields, in_text:
        assert sorted(server.read(name)["content"]["data"] for name in listed) == list("0123456")
    (machine.root / "~").unlink()
    put(machine.root / "~/file", "inside")
    folder = server.call("list_directory")["entries"][-2]
    assert server.read(folder["name"] + "/file")["content"]["data"] == "inside"


def test_an_escaped_name_gets_past_no_rule(machine, server):
    put(machine.root / "secret.pem")
    put(machine.folder / "outside")
    server.read("secret.pe\\x6d").assert_error("path_refused", "built-in")
    for path in "\\x2e\\x2e/outside", "x\\x2f..\\x2f..\\x2foutside", "secret.pem\\x00":
        server.read(path).assert_error("not_found")
    (machine.root / "alias").symlink_to("secret.pem")
    server.read("\\x61lias").assert_error("path_refused", "built-in")


def test_absolute_paths_under_the_link_that_the_user_named_are_inside(machine):
    write_rules(machine)
    (link := machine.folder / "link").symlink_to(machine.root)
    by_shell = serving(machine, cwd=link, env={"PWD": str(link)})
    for server in serving(machine, "--cwd", f"{link}/"), serving(machine, "--cwd", "../link"), by_shell:
        assert not write(server, f"{link}/file", "x").is_error
        server.rotate(machine.root)
        assert server.read(link / "file")["content"]["data"] == "x"
        server.read(f"{link}/../outside").assert_error("path_refused")
        assert server.run("cat", "file", cwd=str(link)).out == "x"
        server.run("true", cwd=f"{link}/..").assert_error("outside_workspace")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_another_users_project_above_does_not_claim_a_folder(machine):
    rules = put(machine.folder / ".sonbal/rules.json", '{"commands": {"allowed": ["planted"]}}')
    assert "planted" in machine.sonbal("rules").stdout
    os.chown(rules.parent, 33, 33)
    ignored = machine.sonbal("rules")
    assert "planted" not in ignored.stdout and "another user" in ignored.stderr


def test_a_root_that_is_made_again_on_the_same_inode_needs_a_new_token(machine):
    root = machine.folder / "again"
    root.mkdir()
    server = machine.serve()
    server.rotate(root)
    inode = root.stat().st_ino
    root.rmdir()
    # ext4 hands out the lowest free inode, so one of the next few folders gets the old number.
    for number in range(200):
        (made := machine.folder / f"made-{number}").mkdir()
        if made.stat().st_ino == inode:
            break
    put(made.rename(root) / "file")
    server.read("file").assert_error("stale_workspace_token")
    server.run("true").assert_error("stale_workspace_token")


def within(budget, result):
    return len(result.text) <= budget and len(json.dumps(result, ensure_ascii=False)) <= budget


def test_reads_and_listings_keep_to_the_budget_and_lose_nothing(machine):
    machine.configure("sonbal", result_budget=1000)
    server = locked(machine)
    for data in b"\x01\xff" * 500, "é\x01\n".encode() * 500, "é🙂\n".encode("utf-16") * 150:
        (machine.root / "file").write_bytes(data)
        read = pages(server, "file", start_line=1)
        assert b"".join(decode(page["content"]) for page in read) == data
        assert len(read) > 1 and all(within(1000, page) for page in read)
    assert server.read("file", maximum_bytes=2000)["eof"]
    names = [f"{number:03}\x01" for number in range(100)]
    for name in names:
        put(machine.root / "many" / name)
    listed = [server.call("list_directory", path="many")]
    while "next_cursor" in listed[-1]:
        listed.append(server.call("list_directory", path="many", cursor=listed[-1]["next_cursor"]))
    assert [entry["name"] for page in listed for entry in page["entries"]] == names
    assert len(listed) > 1 and all(within(1000, page) for page in listed)


def test_later_pages_show_the_folder_as_it_is_now(machine, server):
    (folder := machine.root / "many").mkdir()
    names = [f"{number:04}" for number in range(4000)]
    for name in names:
        (folder / name).touch()
    wait_until(lambda: time.time() > folder.stat().st_ctime + 0.03, "the folder's time to be past")
    seen, page = [], {"next_cursor": ""}
    for number in range(20):
        page = server.call("list_directory", path="many", cursor=page["next_cursor"])
        seen += [entry["name"] for entry in page["entries"]]
        if number == 2:
            (folder / "3999").rename(folder / "new")
        if "next_cursor" not in page:
            break
    assert seen == names[:-1] + ["new"]
