"""More files that fit a deny rule than a sandbox can protect."""

from support.sandbox import passes, rule, sandboxed


def test_every_later_command_runs_and_one_can_remove_the_files(machine):
    """Each of these commands makes the launcher save its record of the excess again."""
    server = sandboxed(machine, rule("fs_read", "deny", "**/*.pvt"))
    passes(server, "mkdir many; cd many; seq -f %g.pvt 1100 | xargs touch")
    for _ in range(3):
        result = server.run("true", timeout_ms=10000)
        assert result.get("exit_code") == 0 and "Remove them" in result.text, result.text
    assert machine.sonbal("exec", "--", "true").returncode == 0
    passes(server, "rm -r many")
    assert "Remove them" not in server.run("true").text
