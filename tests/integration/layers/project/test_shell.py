"""`commands.shell`, and the rules that `sonbal init --shell` and `--strict` write."""

import json

from support.project import command, init, locked, on_terminal, output_of, report, serving, write, write_rules
from support.sandbox import put


def rules_of(machine):
    return json.loads((machine.root / ".sonbal/rules.json").read_text())


def test_init_shell_gives_bash_any_program_and_dotfiles_but_no_secrets(machine):
    put(machine.root / "src/a.c", "x1\nx2\n")
    init(machine, "--shell", "--no-install")
    server = serving(machine)
    assert output_of(server, "grep x src/*.c | head -1 && [[ $BASH ]] && echo {a,b}") == "x1\na b\n"
    assert command(server, "-x")["exit_code"] == 127
    assert server.call("run_process", argv=["perl", "-e", "print 7"]).out == "7"
    assert write(server, ".anything", "x")["status"] == "ok"
    for path in ".env", ".sonbal/rules.json":
        write(server, path, "x").assert_error("path_refused")
    assert {"rule": "commands.shell", "value": True}.items() <= report(machine, "rules")["rules"][0].items()
    server.close()
    assert "grep x src/*.c | head -1" in machine.sonbal("log").stdout


def test_only_a_flag_or_an_answer_gives_a_shell(machine):
    assert "Give it a shell?" not in on_terminal(machine, "init", "--yes", "--no-install")[1]
    server = serving(machine)
    command(server, "ls | wc").assert_error("invalid_arguments", "sonbal init --shell")
    command(server, "perl x").assert_error("command_refused", "sonbal init --shell")
    command(server, "sh -c true").assert_error("command_refused", "sonbal init --shell")
    write(server, ".anything", "x").assert_error("path_refused", "sonbal init --shell")
    for answer, expected in ("n", False), ("y", True):
        (machine.root / ".sonbal/rules.json").unlink()
        assert "Give it a shell?" in on_terminal(machine, "init", "--no-install", typed=f"{answer}\nn\nn\nn\n")[1]
        assert rules_of(machine)["commands"].get("shell", False) is expected
    assert machine.sonbal("init", "--shell", "--strict").returncode == 2


def test_a_flag_changes_existing_rules_keeps_the_rest_and_says_what_changed(machine):
    put(machine.root / "Cargo.toml", "")
    before = write_rules(machine, allowed=["mine"], limits={"max_read_bytes": 5000}).read_text()
    server = serving(machine)
    said = init(machine, "--shell", "--no-install").stdout
    assert "commands.shell: now true" in said and 'commands.allowed: removed "mine"' in said
    assert (machine.root / ".sonbal/rules.json.before").read_text() == before
    assert output_of(server, "echo a | tr a b") == "b\n"
    assert "Nothing changed" in init(machine, "--shell", "--no-install").stdout
    init(machine, "--no-install")
    assert rules_of(machine)["commands"]["shell"] is True

    assert "commands.shell: now false" in init(machine, "--strict", "--no-install").stdout
    assert rules_of(machine)["limits"] == {"max_read_bytes": 5000}
    assert "cargo test" in rules_of(machine)["commands"]["allowed"]
    assert command(server, "git status")["status"] == "exited"
    for line in "git commit", "rm Cargo.toml", "sh script", "npm test":
        command(server, line).assert_error("command_refused")
    assert write(server, "a.rs", "")["status"] == "ok"
    write(server, "a.sh", "").assert_error("path_refused")


def test_a_flag_leaves_bad_rules_alone(machine):
    bad = write_rules(machine, commands={"shell": "yes"})
    before = bad.read_text()
    done = machine.sonbal("init", "--strict", "--no-install")
    assert done.returncode == 1 and '"shell"' in done.stderr and bad.read_text() == before


def test_without_the_setting_no_shell_reads_a_line(machine):
    server = locked(machine, commands={"shell": False})
    command(server, "true; touch made").assert_error("invalid_arguments", "';'")
    assert not (machine.root / "made").exists()
