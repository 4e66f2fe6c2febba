"""Ordinary work passes in the sandbox."""

import tempfile

import pytest
from support.machine import Machine
from support.processes import gate, wait_for_file
from support.sandbox import fails, git, passes, put, rule, sandboxed

PYTHON = """
import asyncio, multiprocessing, os, pty, tempfile

async def echo():
    child = await asyncio.create_subprocess_exec("echo", "async", stdout=asyncio.subprocess.PIPE)
    return (await child.communicate())[0].decode().strip()

if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
        print(asyncio.run(echo()), sum(pool.map(abs, [-1, -2])), manager.list([4])[0])
    pty.openpty()
    os.rename(tempfile.mkstemp()[1], tempfile.mkdtemp() + "/moved")
"""
SERVE = """
import socket, time
listener = socket.socket(socket.AF_UNIX)
listener.bind("/tmp/database")
listener.listen()
print("ready", file=open("ready", "w"), flush=True)
listener.accept()
"""


@pytest.fixture
def lived_in(monkeypatch):
    """A machine laid out as a user's is: the workspace is in the home, and neither is in /tmp."""
    monkeypatch.setattr(tempfile, "tempdir", "/var/tmp")
    machine = Machine(unprivileged=True)
    machine.root = machine.home / "code/project"
    machine.root.mkdir(parents=True)
    yield machine
    machine.close()


def test_make_builds_a_c_program(each_user):
    put(each_user.root / "hello.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    put(each_user.root / "Makefile", "all: hello\n\t@./hello\n")
    assert passes(sandboxed(each_user), "make -s -j2") == "hello\n"
    assert (each_user.root / "hello").exists()


def test_python_has_asyncio_multiprocessing_and_terminals(each_user):
    put(each_user.root / "work.py", PYTHON)
    assert passes(sandboxed(each_user), "python3 work.py") == "async 3 4\n"


def test_git_commits_as_the_user_and_gets_nothing_else_of_their_settings(each_user):
    machine = each_user
    put(machine.home / ".gitconfig", "[include]\npath = identity\n[github]\ntoken = secret\n")
    put(machine.home / "identity", '[user]\nname = "Zoë \\"Z\\" O; #1"\nemail = zoe@example.net\n')
    put(machine.root / ".env")
    git(machine, "init")
    server = sandboxed(machine, rule("fs_read", "deny", ".env"))
    passes(server, "echo 1 > a; git add -A; git commit -qm one; git switch -qc next; git gc -q")
    assert git(machine, "log", "--format=%an <%ae>") == 'Zoë "Z" O; #1 <zoe@example.net>\n'
    assert passes(server, "git config --global --list --name-only") == "user.name\nuser.email\n"


def test_home_lasts_and_tmp_lasts_as_long_as_the_server(lived_in):
    machine = lived_in
    server = sandboxed(machine)
    passes(server, "mkdir ~/.cache; echo kept > ~/.cache/item; echo brief > /tmp/item")
    assert passes(server, "cat ~/.cache/item /tmp/item") == "kept\nbrief\n"
    assert not (machine.home / ".cache").exists()
    (machine.home / "code/second").mkdir()
    server.rotate(machine.home / "code/second")
    fails(server, "cat ~/.cache/item", "cat /tmp/item", "ls ../project")
    server.close()
    assert passes(machine.ready(), "cat ~/.cache/item; ls -A /tmp") == "kept\n"


@pytest.mark.parametrize("layout", ["lived_in", "unprivileged"])
def test_the_next_call_reaches_a_jobs_socket_in_tmp(request, layout):
    machine = request.getfixturevalue(layout)
    server = sandboxed(machine)
    job = server.start("python3", "-c", SERVE)
    wait_for_file(machine.root / "ready")
    passes(server, "python3 -c 'import socket; socket.socket(1).connect(\"/tmp/database\")'")
    assert server.finish(job)["exit_code"] == 0


def test_a_toolchain_in_the_home_works_once_rules_open_it(lived_in):
    machine = lived_in
    tool = put(machine.folder / "disk/kit/bin/tool", "#!/bin/sh\necho built > ~/.cache/kit/out\n")
    tool.chmod(0o755)
    (machine.home / ".kit").symlink_to(tool.parents[1])
    (machine.home / ".cache/kit").mkdir(parents=True)
    machine.configure("sonbal", path=["~/.kit/bin", "/usr/bin", "/bin"])
    server = sandboxed(machine)
    assert server.run("tool")["status"] == "launch_failed"
    assert ".kit/bin is in PATH, and absent" in machine.sonbal("doctor").stdout
    rules = [rule("fs_read", "allow", "~/.kit"), rule("fs_write", "allow", "~/.cache/kit")]
    machine.configure("sandbox", enabled=True, rules=rules)
    assert server.run("tool")["exit_code"] == 0
    assert "absent from the sandbox" not in machine.sonbal("doctor").stdout
    assert (machine.home / ".cache/kit/out").read_text() == "built\n"
    fails(server, "touch ~/.kit/bin/tool")


def test_a_home_behind_a_link_works(machine):
    (machine.folder / "alias").symlink_to(machine.home)
    machine.environment["HOME"] = str(machine.folder / "alias")
    put(machine.home / "opened", "opened")
    server = sandboxed(machine, rule("fs_read", "allow", "~/opened"))
    assert passes(server, "touch ~/made; cat ~/opened") == "opened"


def test_first_commands_at_once_share_one_sandbox(unprivileged):
    server = sandboxed(unprivileged)
    script = f"echo > /tmp/$0; {gate('/tmp/0')}; {gate('/tmp/7')}"
    runs = [server.begin_run("sh", "-c", script, str(number)) for number in range(8)]
    assert [server.result(run).get("exit_code") for run in runs] == [0] * 8


def test_exec_runs_inside(machine):
    machine.configure("sandbox", enabled=True)
    done = machine.sonbal("exec", "--", "sh", "-c", "echo $$; exit 7")
    assert (done.returncode, done.stdout, done.stderr) == (7, "2\n", "")
    assert "Sandbox: /usr is read-only" in machine.sonbal("exec", "touch", "/usr/new").stderr
