"""edit_files, replace_all, and the diffs and nearest texts that edits answer with."""

import json
import os
import random
import subprocess

from support.events import await_event
from support.faults import KEEPER, Point, Saboteur
from support.history import outline
from support.machine import SONBAL
from support.project import edit, locked, populate, serving, write_rules
from support.sandbox import CANARY, project_file, rule


def change(path, old, new, **more):
    return {"path": path, "old_string": old, "new_string": new, **more}


def edit_all(server, *edits):
    return server.call("edit_files", edits=list(edits))


def test_many_edits_in_many_files_build_on_each_other(machine):
    populate(machine.root, {"a.py": "def old():\n    pass\n", "lib/b.py": "old(old())\n"})
    (machine.root / "crlf").write_bytes(b"old\r\nx\nold\n")
    (machine.root / "wide").write_bytes("old é".encode("utf-16"))
    (machine.root / "link").symlink_to("a.py")
    os.link(machine.root / "lib/b.py", machine.root / "twin.py")
    server = locked(machine)
    revision = server.read("a.py")["revision"]
    result = edit_all(
        server,
        change("a.py", "old", "mid", expected_revision=revision),
        change(f"{machine.root}/lib/b.py", "old", "new", replace_all=True),
        change("link", "mid", "new", expected_revision=revision),
        change("crlf", "old", "1\n2", replace_all=True, expected_revision=""),
        change("wide", "é", "ü"),
        change("twin.py", "(old())", "()"),
    )
    assert [(each["path"], each["matches"]) for each in result["files"]] == [
        ("a.py", 2), ("lib/b.py", 2), ("crlf", 2), ("wide", 1), ("twin.py", 1)]
    assert result["files"][0]["revision"] == server.read("a.py")["revision"]
    assert result["diff"].startswith("--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n-def old():\n+def new():\n     pass\n")
    assert "+old ü" in result["diff"] and result["diff"] in result.text
    assert (machine.root / "crlf").read_bytes() == b"1\r\n2\r\nx\n1\n2\n"
    assert [(machine.root / name).read_text() for name in ("lib/b.py", "twin.py")] == ["new(new())\n", "old()\n"]
    await_event(machine, "file_change", tool="edit_files", path="wide")
    as_text = server.call("edit_files", edits=json.dumps([change("a.py", "new", "newer")]))
    assert as_text["status"] == "ok"


def test_if_any_edit_cannot_be_made_none_is(unprivileged):
    root = unprivileged.root
    names = ["good", "twice", "frozen", ".env", "denied/file", ".git/file", "closed/file"]
    populate(root, {**dict.fromkeys(names, CANARY), "twice": "a a"})
    (root / "frozen").chmod(0o444)
    (root / "closed").chmod(0o555)
    (root / "alias").symlink_to(".env")
    project_file(root, rules=[rule("fs_write", "deny", "denied")])
    server = locked(unprivileged, limits={"max_write_bytes": 100})
    for bad, status in [
        (change("good", CANARY, "x"), "no_match"),
        (change("twice", "a", "b"), "ambiguous_match"),
        (change("twice", "a", "b" * 60, replace_all=True), "file_too_large"),
        (change("twice", "a a", "b", expected_revision="r0"), "revision_mismatch"),
        (change("missing", "a", "b"), "not_found"),
        (change("../outside", "a", "b"), "path_refused"),
        *((change(path, CANARY, "x"), "path_refused") for path in (".env", "alias", "denied/file", ".git/file")),
        *((change(path, CANARY, "x"), "access_denied") for path in ("frozen", "closed/file")),
    ]:
        result = edit_all(server, change("good", CANARY, "changed"), bad)
        result.assert_error(status, bad["path"])
        assert result["edit"] == 1 and "No edit was made" in result.text
        assert [(root / name).read_text() for name in names] == [CANARY, "a a", *[CANARY] * 5]
    (root / "closed").chmod(0o755)


def test_a_full_disk_puts_the_earlier_files_back(machine):
    write_rules(machine)
    (machine.root / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=256k none disk && echo one > disk/a && echo two > disk/b && exec "$@"'
    server = serving(machine, launcher=("unshare", "-rm", "sh", "-c", mount, "sh", SONBAL))
    result = edit_all(server, change("disk/a", "one", "1"), change("disk/b", "two", "x" * 300_000))
    result.assert_error("write_failed", "No space", "disk/b")
    assert [server.read(f"disk/{name}")["content"]["data"] for name in "ab"] == ["one\n", "two\n"]


class SlowDisk(Saboteur):
    """Ends the server at the first edit's rename, which then outlasts the grace that commands get."""

    def _judge(self, pid, call, values):
        if call == "renameat2" and not self.struck:
            self.struck = True
            self.server.process.terminate()
            self.is_gone(1.8)
        return 0


def test_the_edits_are_finished_and_are_one_step_if_the_server_ends(machine):
    populate(machine.root, dict.fromkeys("abc", "old"))
    write_rules(machine)
    family = SlowDisk(machine, "run", target=Point(KEEPER, "renameat2"))
    family.armed = False
    try:
        assert family.server.read("a")["status"] == "ok"
        family.armed = True
        family.server.begin_call("edit_files", edits=[change(name, "old", "new") for name in "abc"])
        assert family.is_gone(20) and family.struck
    finally:
        family.close()
    assert {file.name: file.read_text() for file in machine.root.iterdir() if file.is_file()} == dict.fromkeys("abc", "new")
    assert outline(machine) == [("edit_files", "a", "b", "c")]


def test_a_malformed_edit_is_named(machine):
    server = locked(machine)
    good = change("a", "b", "c")
    for edits, word in [
        ([], "1 to 1000"),
        ([good] * 1001, "1 to 1000"),
        ([good, 7], "edits[1]: must be an object"),
        ([good, {"path": "a", "old_string": "b"}], "edits[1]: new_string is required"),
        ([{**good, "oldText": ""}], "oldText"),
        ([{**good, "old_string": ""}], "old_string is empty"),
    ]:
        server.call("edit_files", edits=edits).assert_error("invalid_arguments", word)


def test_a_diff_turns_the_old_file_into_the_new(machine, tmp_path):
    dice = random.Random(3)
    server = locked(machine)

    def text(most):
        return "".join(dice.choice(["a", "b", "c\n", "\n", "d\n", "e\n"]) for _ in range(dice.randint(1, most)))

    diffs, expected = "", {}
    for number in range(60):
        before, old, new = "<" + text(60), text(2), text(5)[1:]
        for folder in machine.root, tmp_path:
            (folder / str(number)).write_text(before)
        result = edit(server, str(number), old, new, replace_all=True)
        assert result["matches"] == before.count(old)
        expected[str(number)] = before.replace(old, new)
        diffs += result.get("diff", "")
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=diffs, text=True, cwd=tmp_path, check=True)
    for folder in machine.root, tmp_path:
        assert {name: (folder / name).read_text() for name in expected} == expected


def test_a_diff_stays_short(machine):
    populate(machine.root, {"long": "x" * 99_999 + "old" + "y" * 99_999, **{f"f{n}": "old\n" * 2000 for n in range(30)}})
    server = locked(machine)
    long = edit(server, "long", "old", "new")["diff"]
    assert "xoldy" in long and "xnewy" in long and len(long) < 700
    many = edit_all(server, *(change(f"f{n}", "old", "new", replace_all=True) for n in range(30)))
    assert len(many["files"]) == 30 and len(many["diff"]) < 5000 and "more file(s)" in many["diff"]


def test_a_failed_match_shows_the_nearest_text(machine):
    filler = "".join(f"def other_{n}(value):\n    return value + {n}\n" for n in range(200))
    wanted = "def total(items):\n    return sum(item.price for item in items)"
    populate(machine.root, {"file": f"{filler}{wanted}\n{filler}"})
    server = locked(machine)
    for old in wanted.replace("price", "cost"), wanted.replace("    ", "\t"), wanted.replace("total", "Sum"):
        result = edit(server, "file", old, "x")
        assert result["status"] == "no_match" and wanted in result.text
        assert wanted in result["nearest"]["text"] and result["nearest"]["line"] in (400, 401)
    assert "nearest" not in edit(server, "file", "QQQ ZZZ WWW", "x")
