"""sonbal.json, and where it is looked for."""

import os

import pytest

from support.machine import SONBAL


def slots(server):
    return server.call("ping")["slots"]["total"]


def save(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sonbal.json").write_text(f'{{"max_work_slots": {count}}}')
    return str(folder)


def test_the_flag_beats_the_variable_which_beats_the_usual_folders(machine):
    save(machine.home / ".config/sonbal", 1)
    save(machine.folder / "xdg/sonbal", 2)
    save(machine.config, 3)
    flag = save(machine.folder / "flag", 4)
    xdg = {"XDG_CONFIG_HOME": str(machine.folder / "xdg")}
    unset = ("env", "-u", "SONBAL_CONFIG_DIR", SONBAL)
    assert slots(machine.serve(launcher=unset)) == 1
    assert slots(machine.serve(launcher=unset, env=xdg)) == 2
    assert slots(machine.serve(env=xdg)) == 3
    assert slots(machine.serve("--config-dir", flag, env=xdg)) == 4
    assert slots(machine.serve("--config-dir=../flag")) == 4


def test_a_named_folder_that_is_missing_is_a_mistake(machine):
    done = machine.sonbal("--config-dir", "misspelled")
    assert done.returncode == 1 and "misspelled" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        b'\xef\xbb\xbf{"max_work_slots": 256}\n',
        b'{\r\n\t"max_work_slots" : 256\r\n}\r\n\r\n',
        b'{"max_work_slots":256.0}',
    ],
    ids=["bom", "crlf", "real"],
)
def test_a_file_is_read_however_it_was_saved(machine, text):
    (machine.config / "sonbal.json").write_bytes(text)
    assert slots(machine.serve()) == 256


@pytest.mark.parametrize(
    "member, cause",
    [
        ('"max_work_slots": 0', "256"),
        ('"max_work_slots": 257', "256"),
        ('"max_work_slots": "16"', "max_work_slots"),
        ('"max_slots": 16', "max_work_slots"),
        ('"allowed_roots": "/srv"', "allowed_roots"),
        ('"allowed_roots": ["relative"]', "absolute"),
        ('"path": ["."]', "absolute"),
        ('"path": ["/bin:/usr/bin"]', "colon"),
        ('"path": [1]', "path"),
        ('"environment": {"NAME": 1}', "NAME"),
        ('"environment": {"A=B": "c"}', '"A="'),
        ('"environment": {"PATH": "/opt/bin:$PATH"}', "not expanded"),
        ('"pass_environment": ["A B"]', "A B"),
        ('"path": ["/bin"], "path": ["/usr/bin"]', "path"),
        ('"path": ["/bin",]', ""),
        ("// a comment", ""),
        ('"path": ["/bin\\u0000"]', "holds \\u0000"),
    ],
)
def test_a_mistake_stops_the_start_with_its_place_and_a_cure(machine, member, cause):
    path = machine.config / "sonbal.json"
    path.write_text(f"{{\n\n  {member}\n}}\n")
    done = machine.sonbal()
    assert (done.returncode, done.stdout) == (1, "")
    place, _, explanation = done.stderr.partition(":3: ")
    assert place == f"sonbal: {path}" and cause in explanation and "; " in explanation


@pytest.mark.parametrize("rest", [' "hunter"', ": hunter", ': "hunter\\q"', ': "hunter\n"'])
def test_a_syntax_error_gives_its_column_and_quotes_no_value(machine, rest):
    (machine.config / "sonbal.json").write_text('{"environment": {"PASSWORD"%s}}' % rest)
    done = machine.sonbal()
    assert done.returncode == 1 and "at column 3" in done.stderr and "hunter" not in done.stderr


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda path: path.write_text("[]"), "object"),
        (lambda path: path.write_text("{}", encoding="utf-16"), "UTF-8"),
        (lambda path: path.write_text(" " * 2_000_000 + "{}"), "1 MiB"),
        (lambda path: path.touch(0), "ermission"),
        (lambda path: path.symlink_to("nowhere"), "link"),
        (os.mkdir, "regular file"),
        (os.mkfifo, "regular file"),
    ],
    ids=["array", "utf-16", "huge", "unreadable", "dangling", "folder", "fifo"],
)
def test_a_file_that_cannot_be_read_is_never_taken_for_an_absent_one(unprivileged, make, cause):
    path = unprivileged.config / "sonbal.json"
    make(path)
    done = unprivileged.sonbal()
    assert done.returncode == 1 and str(path) in done.stderr and cause in done.stderr


def test_the_path_and_the_variables_that_commands_get(machine):
    tool = machine.home / "bin/greet"
    tool.parent.mkdir()
    tool.write_text('#!/bin/sh\necho "$PATH|$CACHE|$LANG|$MIDDLE|$PASSED|${UNSET-none}|${KEPT-none}"')
    tool.chmod(0o755)
    machine.configure(
        "sonbal",
        path=["~/bin", "/usr/bin"],
        environment={"CACHE": "~/cache", "LANG": "C", "MIDDLE": "a~b=$c"},
        pass_environment=["PASSED", "UNSET"],
    )
    server = machine.ready(env={"PASSED": "~/as it is", "KEPT": "secret"})
    path = f"{machine.home}/bin:/usr/bin"
    assert server.run("greet").out == f"{path}|{machine.home}/cache|C|a~b=$c|~/as it is|none|none\n"
    assert path in server.run("no-such-program")["message"]


def test_only_allowed_roots_and_what_is_really_under_them_get_tokens(machine):
    allowed = machine.home / "code"
    (allowed / "inner").mkdir(parents=True)
    (allowed / "escape").symlink_to(machine.root)
    (machine.home / "code-other").mkdir()
    (machine.home / "link").symlink_to(allowed)
    machine.configure("sonbal", allowed_roots=["~/link/"])
    server = machine.serve()
    assert server.call("ping")["roots"] == [str(allowed)]
    server.rotate(allowed)
    server.rotate(machine.home / "link/inner")
    missing = server.call("rotate_workspace_token", root=str(machine.home / "link/not/there"))
    missing.assert_error("invalid_root")
    absent = ["/missing", allowed / "../missing", allowed / "escape/missing"]
    for root in machine.home, allowed / "..", allowed / "escape", f"{allowed}-other", *absent:
        refused = server.call("rotate_workspace_token", root=str(root))
        refused.assert_error("root_not_allowed", "allowed_roots", "ping")


def test_an_allowed_root_behind_a_link_may_be_made_after_the_start(machine):
    (machine.home / "link").symlink_to(machine.root)
    machine.configure("sonbal", allowed_roots=["~/link/later/"])
    server = machine.serve()
    assert server.call("ping")["roots"] == [str(machine.root / "later")]
    (machine.root / "later").mkdir()
    server.rotate(machine.home / "link/later")


def test_an_empty_list_of_roots_allows_nothing(machine):
    machine.configure("sonbal", allowed_roots=[])
    refused = machine.serve().call("rotate_workspace_token", root=str(machine.root))
    refused.assert_error("root_not_allowed")
