"""search_files."""

import os

from support.project import command, locked, populate
from support.sandbox import CANARY, project_file, put, rule


def search(server, pattern=None, **arguments):
    result = server.call("search_files", pattern=pattern, **arguments)
    assert result["status"] == "ok", result.text
    return result


def found(server, pattern, **arguments):
    return [(each["path"], each["line"], each["text"]) for each in search(server, pattern, **arguments)["matches"]]


def files(server, pattern=None, **arguments):
    result = search(server, pattern, **arguments)
    return result["paths"] if pattern is None else sorted({each["path"] for each in result["matches"]})


def test_ignore_files_hold_whatever_the_glob_or_the_folder(machine):
    names = ["a.js", "lib/b.js", "lib/deep/c.ts", "lib/made/d.js", "lib/e.min.js", "node_modules/f.js", ".github/g.yml"]
    populate(machine.root, {**dict.fromkeys([*names, ".git/h"], "use\n"), ".gitignore": "node_modules\n/lib/made\n*.min.js\n"})
    server = locked(machine, allowed=[])
    assert files(server, "use") == [".github/g.yml", "a.js", "lib/b.js", "lib/deep/c.ts"]
    assert files(server, "allowed") == []
    assert files(server, "use", include_ignored=True) == sorted(names)
    for arguments, expected in [
        ({"glob": "*.js"}, ["a.js", "lib/b.js"]),
        ({"glob": "lib/**"}, ["lib/b.js", "lib/deep/c.ts"]),
        ({"glob": "lib/*"}, ["lib/b.js"]),
        ({"glob": "**/*.{ts,y[a-z]l}"}, [".github/g.yml", "lib/deep/c.ts"]),
        ({"glob": "!lib"}, [".github/g.yml", "a.js"]),
        ({"path": "lib"}, ["lib/b.js", "lib/deep/c.ts"]),
        ({"path": f"{machine.root}/lib/", "glob": "deep/*"}, ["lib/deep/c.ts"]),
        ({"path": "./lib/e.min.js"}, ["lib/e.min.js"]),
        ({"path": "node_modules"}, ["node_modules/f.js"]),
    ]:
        assert files(server, "use", **arguments) == expected, arguments
    assert files(server, glob="*.js") == ["a.js", "lib/b.js"]
    assert "include_ignored" in search(server, "absent").text


def test_options_and_files_as_people_save_them(machine):
    populate(machine.root, {"-dash": "one\nA.b(\nthree\n", "new\nline: 1": "--odd"})
    (machine.root / "crlf").write_bytes(b"\xef\xbb\xbfend\r\nend\r\n")
    (machine.root / "wide").write_bytes("x\nénd\n".encode("utf-16"))
    (machine.root / os.fsdecode(b"caf\xe9")).write_bytes(b"caf\xe9 latte\n")
    server = locked(machine)
    assert found(server, "a.B(", literal=True, ignore_case="true") == [("-dash", 2, "A.b(")]
    assert found(server, "^end$") == [("crlf", 1, "end"), ("crlf", 2, "end")]
    assert found(server, "énd") == [("wide", 2, "énd")]
    assert found(server, "latte") == [("caf\\xe9", 1, "caf\\xe9 latte")]
    [(path, _, _)] = found(server, "--odd")
    assert server.read(path)["content"]["data"] == "--odd"
    around = search(server, r"A\.b", context=1, path="-dash")
    assert [each.get("context", False) for each in around["matches"]] == [True, False, True]
    assert "-dash-1-one\n-dash:2:A.b(\n-dash-3-three\n" in around.text


def test_binaries_are_skipped_and_long_lines_are_shortened_around_the_match(machine):
    populate(machine.root, {"early": "\0needle\n", "late": "needle\n" + "x\n" * 100_000 + "\0"})
    populate(machine.root, {"long": "é" * 500_000 + " needle " + "é" * 500_000, "short": "x" * 250 + "needle"})
    server = locked(machine)
    (long, _, text), short = found(server, "needle")
    assert long == "long" and len(text.encode()) < 320 and text.strip("…é") == " needle "
    assert short == ("short", 1, "x" * 250 + "needle")
    assert "binary" in search(server, "needle", path="early").text


def test_it_says_when_it_stopped(machine):
    populate(machine.root, {"few": "a\n" * 100, "many": "b\n" * 101, "wide": ("c" * 300 + "\n") * 100})
    server = locked(machine)
    for pattern, most, count, truncated in ("a", None, 100, False), ("b", None, 100, True), ("b", 101, 101, False):
        result = search(server, pattern, max_results=most)
        assert (len(result["matches"]), result["truncated"], "max_results" in result.text) == (count, truncated, truncated)
    put(machine.root / "apart", "d\n1\n2\n3\nd\n")
    assert found(server, "d", max_results=1, context=1) == [("apart", 1, "d"), ("apart", 2, "1")]
    full = search(server, "c")
    assert full["truncated"] and len(full.text) < 16000 and "narrow" in full.text
    assert not search(server, "c", max_results=100)["truncated"]
    assert search(server, max_results=2)["truncated"]


def test_a_search_shows_nothing_that_read_file_refuses(machine):
    refused = [".env", "sub/key.PEM", ".private.txt", "notes.md", "denied/file.txt", "huge.txt"]
    populate(machine.root, dict.fromkeys([*refused, "open.txt"], CANARY))
    put(machine.root / "huge.txt", CANARY + "\n" * 1000)
    put(machine.folder / "outside/file.txt")
    for name, target in ("out", machine.folder / "outside"), ("system", "/etc"), ("alias.txt", "notes.md"):
        (machine.root / name).symlink_to(target)
    project_file(machine.root, rules=[rule("fs_read", "deny", "denied")])
    server = locked(machine, files={"allowed_extensions": [".txt"]}, limits={"max_read_bytes": 1000})
    for pattern in CANARY, None, CANARY:
        assert files(server, pattern, include_ignored=True) == ["open.txt"]
    for path in *refused, "out", "system", "/etc", "..", "alias.txt", "missing.txt":
        result = server.call("search_files", pattern=".", path=path)
        assert result.is_error and result["status"] == server.read(path)["status"], path


def test_a_command_cannot_plant_its_own_ripgrep(machine):
    put(machine.root / "node_modules/.bin/rg", "#!/bin/sh\necho planted\n").chmod(0o755)
    server = locked(machine)
    assert command(server, "rg").out == "planted\n"
    assert files(server, "planted") == ["node_modules/.bin/rg"]


def test_mistakes_get_a_clear_error(machine):
    server = locked(machine)
    for pattern, word in ("a(", "unclosed group"), ("(?=a)", "look-around"), ("a\nb", "one line"), ("(a{999}){99999}", "size"):
        server.call("search_files", pattern=pattern).assert_error("invalid_arguments", "pattern", word)
    for glob in "*.{c", "[a", "![a", "{a,b}" * 20:
        server.call("search_files", glob=glob).assert_error("invalid_arguments", "glob")
    server.call("search_files", literal="maybe").assert_error("invalid_arguments", "true or false")
    assert files(server) == []


def test_a_search_that_takes_too_long_is_ended(machine):
    put(machine.root / "slow/rg", "#!/bin/sh\nexec sleep 100\n").chmod(0o755)
    machine.configure("sonbal", path=[str(machine.root / "slow"), "/usr/bin", "/bin"])
    server = locked(machine)
    job = server.start("echo")
    calls = [server.begin_call("search_files", pattern="a"), server.begin_call("read_output", output_id=job["job_id"], pattern="a")]
    assert server.call("ping")["status"] == "ok" and not any(map(server.answered, calls))
    for number in calls:
        server.result(number).assert_error("timed_out", "simplify the pattern")


def test_a_missing_ripgrep_is_named(machine):
    machine.configure("sonbal", path=["/nowhere"])
    locked(machine).call("search_files").assert_error("execution_failed", "ripgrep")


def test_a_glob_may_be_absolute(machine):
    populate(machine.root, {"a.c": "", "src/b.c": "", "lib/src/c.c": ""})
    server = locked(machine)
    for glob, paths in {"*.c": ["a.c"], "src/*.c": ["src/b.c"], "lib/": ["lib/src/c.c"]}.items():
        assert server.call("search_files", glob=f"{machine.root}/{glob}")["paths"] == paths
