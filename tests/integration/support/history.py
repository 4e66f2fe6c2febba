"""Looking at a project's history, and at its tree byte for byte."""

import os
import stat

from .processes import children, read_proc
from .project import report
from .sandbox import git, put


def snapshot(root, leave_out=(".sonbal",)):
    """Each path's type and mode, and its bytes or its link's target."""
    found = {}

    def visit(folder, prefix):
        for name in os.listdir(folder):
            path, key = os.path.join(folder, name), prefix + name
            if key in leave_out:
                continue
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            found[key] = (oct(mode), content)
            if stat.S_ISDIR(mode):
                visit(path, key + "/")

    visit(str(root), "")
    return found


def steps(machine):
    return report(machine, "history")["steps"]


def outline(machine):
    """Each step's source and all of its paths."""
    return [(step["source"], *step["added"], *step["changed"], *step["removed"]) for step in steps(machine)]


def run(server, script):
    """A script's result. It must succeed."""
    result = server.call("run_process", argv=["sh", "-ec", script])
    assert result.get("exit_code") == 0, result.text
    return result


def undo(machine, *arguments, status=0):
    done = machine.sonbal("undo", *map(str, arguments))
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def diff(machine, *arguments):
    done = machine.sonbal("diff", *map(str, arguments), text=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def repository(machine):
    git(machine, "init", "-q")
    put(machine.root / ".gitignore", ".sonbal\n*.log\n")
    put(machine.root / "src/main.c", "int main;\n")
    git(machine, "add", "-A")
    git(machine, "commit", "-qm", "First")


def store(machine):
    (folder,) = (machine.state / "history").iterdir()
    return folder


def store_bytes(machine):
    """Without what is linked, which lies outside the bound."""
    return sum(path.stat().st_size for path in store(machine).iterdir() if path.is_file())


def recorder(server):
    (pid,) = (pid for pid in children(server.pid) if b"sonbal-recorder" in read_proc(pid, "comm"))
    return pid
