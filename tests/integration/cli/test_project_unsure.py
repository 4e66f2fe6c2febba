"""A project's file whose presence cannot be told is never taken to be absent."""

import pytest
from support.faults import Point, Saboteur
from support.project import write_rules
from support.sandbox import put


@pytest.mark.parametrize("arguments", [["init", "--yes"], ["run"]], ids=["init", "run"])
def test_a_marker_that_cannot_be_looked_at_stops_the_command(machine, arguments):
    write_rules(machine)
    for name in "pyproject.toml", "uv.lock":
        put(machine.root / name, "")
    saboteur = Saboteur(machine, *arguments, target=Point("sonbal", "access", 1, "/uv.lock"))
    try:
        assert saboteur.server.wait() != 0 and saboteur.struck
    finally:
        saboteur.close()
    assert "uv.lock: cannot tell whether it exists" in saboteur.server.log.splitlines()[-1]
    assert not (machine.root / ".sonbal/env/venv").exists()
