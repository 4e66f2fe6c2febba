"""The manual pages and both completions agree with --help."""

import functools
import os
import pty
import re
import subprocess

import pytest
from support.machine import PREFIX, SONBAL, SOURCE

ENVIRONMENT = {"PATH": f"{SONBAL.parent}:/usr/bin:/bin", "LANG": "C.UTF-8", "TERM": "dumb"}
PAGES = [PREFIX / "share/man/man1/sonbal.1", PREFIX / "share/man/man8/sonbal-service.8"]


def output(*command, **options):
    return subprocess.check_output(command, env=ENVIRONMENT, text=True, **options)


@functools.cache
def helps():
    """Each command's help, by its name."""
    listing = output(SONBAL, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    names = [row[:27].strip() for row in listing.splitlines()]
    assert "credential set" in names
    return {name: output(SONBAL, *name.split(), "--help") for name in ["", *names]}


def options_of(name):
    return set(re.findall(r"^  (--\S+)", helps()[name].partition("Options:")[2], re.MULTILINE))


def squeeze(text):
    return re.sub(r"[\s`]", "", text).lower()


def test_the_manual_says_all_that_help_does():
    page = squeeze(re.sub(".\b", "", output("mandoc", "-Tascii", "-Owidth=1000", PAGES[0])))
    for text in helps().values():
        text = re.sub(r"Commands:\n.*?\n\n|Options:|Usage:", "", text, flags=re.DOTALL)
        for line in text.splitlines():
            assert squeeze(re.sub(r"^sonbal[a-z ]*: ", "", line)) in page


def test_the_manual_has_each_variable_that_the_program_reads_and_a_guide_names():
    guides = "".join(path.read_text() for path in (SOURCE / "docs").glob("*.md"))
    code = "".join(path.read_text() for path in (SOURCE / "host").rglob("*.[ch]"))
    public = set(re.findall(r'"(SONBAL_[A-Z_]+)"', code)) & set(re.findall(r"\w+", guides))
    assert "SONBAL_RELAY" in public
    assert public <= set(re.findall(r"\w+", PAGES[0].read_text()))


def test_the_manual_pages_are_well_formed():
    lines = subprocess.run(["mandoc", "-Tlint", "-Wwarning", *PAGES], capture_output=True, text=True)
    # A machine's clock can be behind a page's date.
    assert [line for line in lines.stdout.splitlines() if "in the future" not in line] == []
    assert lines.stderr == ""


@pytest.fixture
def bash(machine):
    def complete(line):
        script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _sonbal sonbal "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
        source = PREFIX / "share/bash-completion/completions/sonbal"
        return set(output("bash", "-c", script, "bash", source, *line.split(" "), cwd=machine.root).split())

    return complete


@pytest.fixture
def zsh(machine):
    """Presses Tab in a real zsh, and reports each word that it was offered."""
    (machine.home / ".zshrc").write_text(
        f"""fpath=({PREFIX}/share/zsh/site-functions $fpath)
        autoload compinit; compinit -uD
        compadd() {{
            local -a found
            (( ${{@[(I)-[ODA]]}} )) || builtin compadd -O found "$@"
            offered+=($found)
            builtin compadd "$@"
        }}
        report() {{ offered=(); zle complete-word; print "<<<$offered>>>"; zle kill-buffer }}
        zle -N report; bindkey '^I' report; unsetopt auto_list auto_menu; print '<<<>>>'"""
    )
    ours, theirs = pty.openpty()
    environment = {**ENVIRONMENT, "ZDOTDIR": machine.home}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shell = subprocess.Popen(["setsid", "-c", "zsh", "-di"], env=environment, cwd=machine.root, **streams)

    def read():
        shown = b""
        while not (found := re.search(rb"<<<(.*)>>>", shown, re.DOTALL)):
            shown += os.read(ours, 65536)
        return set(found[1].decode().split())

    def complete(line):
        os.write(ours, line.encode() + b"\t")
        return read()

    read()
    yield complete
    shell.kill()
    shell.wait()
    os.close(ours)
    os.close(theirs)


@pytest.fixture(params=["bash", "zsh"])
def complete(request):
    return request.getfixturevalue(request.param)


def test_completion_offers_each_command_and_its_options(complete):
    names = [name.split() for name in helps() if name]
    assert complete("sonbal ") == {words[0] for words in names}
    for first in {words[0] for words in names if len(words) == 2}:
        expected = {words[1] for words in names if len(words) == 2 and words[0] == first}
        assert complete(f"sonbal {first} ") == expected
    for name in helps():
        assert complete(" ".join(["sonbal", *name.split(), "--"])) == options_of(name), name


def test_completion_offers_values_and_runs_nothing(complete, machine):
    (machine.root / "folder").mkdir()
    (machine.root / "file").touch()
    assert complete("sonbal exec --cwd f") == {"folder"}
    assert complete("sonbal --config-dir . credential s") == {"set"}
    shipped = {path.stem for path in (PREFIX / "lib/sonbal/connectors").iterdir()}
    assert shipped <= complete("sonbal --connector ")
    complete("sonbal exec touch ran --")
    assert not (machine.root / "ran").exists()
