"""What a command leaves in one root opens nothing in the next."""

import pytest
from support.sandbox import fails, passes, project_file, put, rule, sandboxed


def next_server(machine, root):
    machine.root = root
    return machine.ready()


def worktree_script(repository, root):
    """Makes `repository` look like one that has `root` as a linked worktree."""
    own = repository / "worktrees/made"
    return (
        f"mkdir -p {own} {repository}/objects; touch {repository}/HEAD {repository}/config; "
        f"echo {root}/.git > {own}/gitdir"
    )


@pytest.mark.parametrize("capability", ["fs_read", "fs_write"])
def test_a_rule_does_not_follow_a_link_from_another_root(machine, capability):
    secret = put(machine.home / "secret/file")
    top = machine.root
    server = sandboxed(machine, rule(capability, "allow", top / "vendor"))
    passes(server, f"mkdir inner; ln -s {secret.parent} vendor")
    fails(next_server(machine, top / "inner"), f"cat {secret}", f"cat {top}/vendor/file")


def test_a_rule_follows_the_users_own_link(machine):
    put(machine.folder / "tools/1.2/tool", "tool")
    (machine.folder / "tools/current").symlink_to("1.2")
    server = sandboxed(machine, rule("fs_read", "allow", machine.folder / "tools/current"))
    assert passes(server, f"cat {machine.folder}/tools/current/tool") == "tool"


@pytest.mark.parametrize("name", ["refs", "info"])
def test_a_link_in_a_repository_opens_nothing(machine, name):
    secret = put(machine.home / "secret/file")
    repository = machine.root / "made.git"
    inner = repository / "inner"
    server = sandboxed(machine)
    passes(server, worktree_script(repository, inner))
    passes(server, f"ln -s {secret.parent} {repository / name}; mkdir {inner}")
    put(inner / ".git", f"gitdir: {repository}/worktrees/made\n")
    server = next_server(machine, inner)
    passes(server, f"test -f {repository}/HEAD")
    fails(server, f"cat {secret}", f"cat {repository / name}/file")


def test_another_root_is_not_opened_as_a_repository(machine):
    first, second = machine.root, machine.folder / "second"
    secret = put(first / ".env")
    policy = project_file(first, rules=[rule("fs_read", "deny", ".env")])
    passes(sandboxed(machine), worktree_script(first, second))
    put(second / ".git", f"gitdir: {first}/worktrees/made\n")
    fails(next_server(machine, second), f"cat {secret}", f"echo > {policy}")
