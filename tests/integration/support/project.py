"""Setting up a project, and a server that is locked to it."""

import json
import os
import pty
import subprocess

from .machine import SONBAL
from .sandbox import put


def write_rules(machine, allowed=("*",), commands=None, **sections):
    """Saves rules.json in one step, as an editor does."""
    rules = {"commands": {"allowed": list(allowed), **(commands or {})}, **sections}
    draft = put(machine.root / ".sonbal/draft", json.dumps(rules, indent=2))
    return draft.rename(draft.with_name("rules.json"))


def locked(machine, *arguments, **rules):
    """A `sonbal run` that is ready to serve under these rules."""
    write_rules(machine, **rules)
    return serving(machine, *arguments)


def with_shell(machine, **rules):
    return locked(machine, commands={"shell": True}, **rules)


def serving(machine, *arguments, **options):
    server = machine.serve("run", *arguments, **options)
    server.initialize()
    return server


def populate(folder, files):
    for name, text in files.items():
        # Python would take an edit of the same size, within the same second, for no change.
        os.utime(put(folder / name, text), (1e9, 1e9))


def init(machine, *arguments, **options):
    done = machine.sonbal("init", *arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def report(machine, command, *arguments):
    done = machine.sonbal(command, "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def write(server, path, content, **arguments):
    return server.call("write_file", path=path, content=content, **arguments)


def edit(server, path, old, new, **arguments):
    return server.call("edit_file", path=path, old_string=old, new_string=new, **arguments)


def command(server, line, **arguments):
    return server.call("run_command", command=line, **arguments)


def output_of(server, line):
    result = command(server, line)
    assert result.get("exit_code") == 0, result.text
    return result.out


def on_terminal(machine, *arguments, typed="", env=None):
    """Runs a sonbal command on a terminal. Returns its status and all that it showed."""
    ours, theirs = pty.openpty()
    options = machine.options(env=env, stdin=theirs, stdout=theirs, stderr=theirs)
    with subprocess.Popen([SONBAL, *arguments], **options) as process, open(ours, "rb", 0) as screen:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        try:
            while chunk := screen.read(65536):
                shown += chunk
        except OSError:
            pass  # A terminal that nobody has open any more reads as an error.
        return process.wait(), shown.decode()
