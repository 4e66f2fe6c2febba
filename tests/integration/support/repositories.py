"""The user's repositories in each layout, and a trap that shows whether their git ran a program."""

import subprocess

from .sandbox import git, put


def repository(machine, folder=None, *options):
    """Makes one with a commit on `main`, and gives the user a name."""
    folder = folder or machine.root
    put(machine.home / ".gitconfig", "[user]\nname = A\nemail = a@example.net\n")
    git(machine, "init", "-q", "-b", "main", *options, folder)
    put(folder / "file", "one\n")
    git(machine, "add", "file", cwd=folder)
    git(machine, "commit", "-qm", "first", cwd=folder)
    return folder


def add_submodule(machine, name="sub"):
    library = repository(machine, machine.folder / f"{name}-origin")
    git(machine, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, name)
    git(machine, "commit", "-qm", name)
    return library


class Trap:
    """`program` is a shell line, and leaves a mark if it runs outside the sandbox."""

    def __init__(self, machine):
        self.machine = machine
        self.mark = machine.folder / "marks/sprung"
        self.mark.parent.mkdir()
        self.program = f"touch {self.mark} 2>/dev/null; false"
        self.setting = f"printf '[core]\\nfsmonitor = \"{self.program}\"\\n'"
        self.hook = f"printf '#!/bin/sh\\n{self.program} || true\\n'"

    def is_sprung(self, *folders):
        """Works in each folder as the user would, whether or not git succeeds there."""
        for folder in folders or [self.machine.root]:
            script = "git status; git commit -q --allow-empty -m more"
            subprocess.run(["sh", "-c", script], **self.machine.options(cwd=folder, capture_output=True))
        return self.mark.exists()
