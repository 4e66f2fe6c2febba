"""Compares host/layers/host_tools/guards/gh_table.c with the help of real releases of gh."""

import ctypes
import re
import subprocess
from fnmatch import fnmatchcase
from itertools import takewhile

import pytest

from support.github import CURRENT_GH, RELEASES, needs_current_gh
from support.machine import SOURCE

RUN, ASK, ALWAYS_ASK, REFUSE = range(4)
READS = 0
PATH_ROLES = "<#&@>/^"

# These are left out, and so ask as any unknown command does. None writes to GitHub.
LEFT_OUT = """agent-task list, agent-task view, alias delete, alias list, browse, co,
    codespace list, codespace logs, codespace view, completion, config clear-cache, config get,
    config list, extension exec, extension list, extension remove, extension search, gist clone,
    gpg-key list, preview prompter, repo clone, repo set-default, skill list, skill preview,
    skill search, ssh-key list"""
OPENS_A_WINDOW = {"web", "editor"}
# gh shows a word in backquotes as the value's name, even for a switch.
SWITCHES_WITH_A_NAME = {("cache delete", "succeed-on-no-caches")}
# gh looks this name up among the repository's templates, and only when it can prompt.
NOT_A_PATH = {("pr create", "template")}


class Row(ctypes.Structure):
    _fields_ = [
        ("words", ctypes.c_char_p),
        ("effect", ctypes.c_int),
        ("kind", ctypes.c_int),
        ("reason", ctypes.c_char_p),
        ("flags", ctypes.c_char_p),
        ("operands", ctypes.c_char_p),
    ]

    def fits(self, command):
        patterns, words = self.words.decode().split(), command.split()
        return len(patterns) <= len(words) and all(
            any(fnmatchcase(word, each) for each in pattern.split("|"))
            for pattern, word in zip(patterns, words)
        )

    def known_flags(self):
        """Each name's letter and role."""
        found = re.findall(r"([a-z-]+)(?:,(\w))?(\S?)", self.flags.decode())
        return {name: (letter, role) for name, letter, role in found}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    library = tmp_path_factory.mktemp("table") / "table.so"
    source = SOURCE / "host/layers/host_tools/guards/gh_table.c"
    includes = [f"-I{SOURCE}", f"-I{SOURCE}/sdk/support"]
    subprocess.run(["cc", "-shared", "-fPIC", *includes, "-o", library, source], check=True)
    first = Row.in_dll(ctypes.CDLL(str(library)), "gh_commands")
    rows = takewhile(lambda row: row.words, ctypes.pointer(first))
    return [row for row in rows if row.flags is not None]


def gh_help(machine, release, *words):
    machine.environment.update(GH_TELEMETRY="0", GH_NO_UPDATE_NOTIFIER="1")
    options = machine.options(capture_output=True, text=True)
    return subprocess.run([release, "help", *words], check=True, **options).stdout


def reference(machine, release):
    """Each command that has no subcommands, with its usage, its other names and its flags."""
    commands = {}
    for section in re.split(r"^##+ `?gh ", gh_help(machine, release, "reference"), flags=re.M)[1:]:
        name, usage = re.match(r"((?:[a-z][a-z-]*(?: |\b))+)(.*)", section).groups()
        aliases = re.findall(r"gh ([a-z -]+)", section.partition("\nAliases\n")[2].strip().split("\n")[0])
        flags = re.findall(r"^ +(?:-(\w), )?--([a-z-]+)(?: (\S+))?  +(.*)", section, flags=re.M)
        commands[name.strip()] = usage, aliases, flags
    assert len(commands) > 100 and len(commands["pr create"][2]) > 10
    groups = {name.rpartition(" ")[0] for name in commands}
    return {name: each for name, each in commands.items() if name not in groups}


def row_for(table, command):
    return next((row for row in table if row.fits(command)), None)


def flag_faults(command, row, flags):
    known = row.known_flags()
    for letter, name, kind, text in flags:
        if name not in known:
            if name not in OPENS_A_WINDOW:
                yield f"{command} --{name} is missing"
            continue
        takes_value = bool(kind) and (command, name) not in SWITCHES_WITH_A_NAME
        known_letter, role = known[name]
        if letter not in ("", known_letter) or takes_value != bool(role):
            yield f"{command} --{name} has another letter, or differs in taking a value"
        is_path = kind in ("file", "path", "directory") or re.search(r"Path to|from file|@<path>", text)
        if is_path and (command, name) not in NOT_A_PATH and not (role and role in PATH_ROLES):
            yield f"{command} --{name} takes a path"


@pytest.mark.parametrize("release", RELEASES)
def test_the_table_has_every_command_and_flag(machine, table, release):
    left_out = {" ".join(each.split()) for each in LEFT_OUT.split(",")}
    faults = []
    for command, (usage, aliases, flags) in reference(machine, release).items():
        row = row_for(table, command)
        if row is None:
            faults += [f"{command} is missing"] if command not in left_out else []
            continue
        faults += [f"{alias} differs from {command}" for alias in aliases if row_for(table, alias) is not row]
        # What is refused, or always asks, need not have its flags read.
        if not row.flags and row.effect != READS:
            continue
        faults += flag_faults(command, row, flags)
        names_a_file = re.search(r"(?<!-root )<file-path>|<files>|<filename>\.\.\.", usage)
        if names_a_file and not set("<#$") & set((row.operands or b"").decode()):
            faults.append(f"{command} takes files")
    assert not faults, "\n".join(faults)


@needs_current_gh
def test_the_table_has_no_flag_that_gh_lacks(machine, table):
    """A flag that gh has dropped could come back with another meaning."""
    real = {id(row): {"repo", "confirm", "issue-repo"} for row in table}  # The reference omits these.
    for release in "/usr/bin/gh", CURRENT_GH:
        for command, (_, _, flags) in reference(machine, release).items():
            real.get(id(row_for(table, command)), set()).update(name for _, name, _, _ in flags)
    extra = {row.words: set(row.known_flags()) - real[id(row)] for row in table}
    assert {words: names for words, names in extra.items() if names} == {}
