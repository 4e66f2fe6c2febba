"""What a sandboxed command can read and write."""

import os
import stat
import time
from pathlib import Path

import pytest
from support.processes import gate, wait_for_file
from support.sandbox import (
    CANARY,
    assert_covered_again,
    fails,
    git,
    listing,
    passes,
    prints,
    project_file,
    put,
    rule,
    sandboxed,
)
from support.tunnel import Tunnel


def test_homes_and_sonbals_folders_are_absent_by_any_way(each_user):
    machine = each_user
    secrets = [
        put(machine.home / ".ssh/id_ed25519"),
        put(machine.config / "key"),
        put(machine.state / "http-token"),
        put(machine.folder / "neighbour/file"),
    ]
    put(machine.root / "own", "own")
    server = sandboxed(machine)
    assert passes(server, "cat own /proc/self/root$PWD/own") == "ownown"
    for secret in secrets:
        fails(
            server,
            f"cat {secret}",
            f"cat ../{secret.relative_to(machine.folder)}",
            f"ln -sf {secret} link; cat link",
            f"ln {secret} hard",
            f"cat /proc/self/root{secret}",
            f"cat /proc/1/root{secret}",
            f"cat /proc/{server.pid}/root{secret}",
        )
        assert server.read("link")["status"] == "path_refused"
    assert passes(server, "ls -A /run ~; ls -A /root /home 2>/dev/null || true").split() == [
        "/run:",
        "sonbal",
        f"{machine.home}:",
        ".config",  # The private home holds only the settings that are carried in.
        ".gitconfig",
    ]
    assert passes(server, "ls -A ~/.config").split() == ["git", "pnpm", "sonbal-carried"]


def test_nothing_outside_the_workspace_is_written(each_user):
    machine = each_user
    opened = put(machine.folder / "opened/file")
    server = sandboxed(machine, rule("fs_read", "allow", opened.parent))
    assert passes(server, f"cat {opened}") == CANARY
    before = listing(machine.folder)
    fails(
        server,
        f"echo x > {opened}",
        f"chmod 777 {opened}",
        f"touch {opened.parent}/new",
        f"ln -s {opened} /tmp/link; echo x > /tmp/link",
        f"exec 3< {opened}; echo x > /proc/self/fd/3",
        *(f"test -w {path}" for path in ["/", "/usr", "/etc", "/run", "/sys/kernel"]),
        "touch ../beside",
        "test -w /proc/sys/kernel/core_pattern",
        "touch -c -r /dev/null /dev/null",
        "touch -c -r /dev/null /proc/self/fd/0",
    )
    passes(server, "touch ~/private; echo x > /dev/null")
    assert opened.read_text() == CANARY
    assert [name for name in listing(machine.folder) if not name.startswith("state")] == [
        name for name in before if not name.startswith("state")
    ]


def test_only_what_everybody_can_read_is_left_of_etc(each_user):
    private = [
        path
        for path in Path("/etc").iterdir()
        if path.is_file() and path.stat().st_size and not path.stat().st_mode & stat.S_IROTH
    ]
    assert private
    server = sandboxed(each_user)
    assert passes(server, "test -s /etc/passwd; echo yes") == "yes\n"
    fails(server, *(f"test -r {path} && test -s {path}" for path in private))


def test_a_denied_path_cannot_be_read_or_uncovered(each_user):
    machine = each_user
    names = [".own", ".own.local", "deploy/prod/key", "vault/inner", "real/target"]
    for name in names:
        put(machine.root / name)
    (machine.root / "alias").symlink_to("real/target")
    put(machine.root / "deploy/prod/public", "public")
    server = sandboxed(
        machine,
        rule("fs_read", "allow", "vault/inner"),
        rule("fs_read", "deny", ".own", ".own.*", "*/prod/key", "vault", "alias", "missing/file"),
    )
    before = listing(machine.root)
    assert prints(server, "cat .own .own.local alias deploy/prod/*; ls -A vault") == "public"
    for name, status in (".own", "path_refused"), ("alias", "path_refused"), ("vault/inner", "not_found"):
        result = server.read(name)
        assert result["status"] == status and "hides" in result.text and CANARY not in result.text
    assert "hides" not in server.read("deploy/prod/public").text
    fails(
        server,
        f"grep -r {CANARY} . /proc/self/cwd/",
        "echo x > .own",
        "rm .own",
        "mv .own moved",
        "ln .own hard",
        "mv deploy moved",
        "mv deploy/prod deploy/moved",
        "mv vault moved",
        "rm alias",
        "ln -sfn elsewhere alias",
        "mv real moved",
        "umount .own",
    )
    passes(server, "chmod 0 deploy/prod deploy")
    fails(server, "chmod 755 deploy deploy/prod; test -s deploy/prod/key")
    assert listing(machine.root) == before
    assert all((machine.root / name).read_text() == CANARY for name in names)


def test_a_write_deny_wins_and_sonbals_folders_never_open(each_user):
    machine = each_user
    put(machine.root / "docs/a/page", "page")
    put(machine.config / "key")
    put(machine.state / "token")
    server = sandboxed(
        machine,
        rule("fs_write", "allow", machine.folder, "docs/a", machine.config / "key", machine.state),
        rule("fs_write", "deny", "docs"),
    )
    assert passes(server, "touch ../opened; cat docs/a/page") == "page"
    assert (machine.folder / "opened").exists()
    fails(
        server,
        "echo x > docs/a/page",
        "mv docs moved",
        f"cat {machine.config}/key",
        f"cat {machine.state}/token",
        f"touch {machine.config}/sandbox.json",
        f"mv {machine.config} ../moved",
        f"mv {machine.root} ../moved",
    )


def test_a_link_that_a_command_makes_opens_nothing(machine):
    secret = put(machine.folder / "secret/file")
    (machine.home / ".cache").mkdir()
    server = sandboxed(
        machine,
        rule("fs_write", "allow", "~/.cache", "~/.cache/tool"),
        rule("fs_read", "allow", "vendor"),
    )
    links = "~/.cache/tool vendor .git .sonbal/env"
    passes(server, f"mkdir .sonbal; for link in {links}; do ln -s {secret.parent} $link; done")
    fails(server, f"cat {secret}", *(f"cat {link}/file" for link in links.split()))


def test_what_a_command_leaves_in_its_home_does_not_move_a_mount(each_user):
    machine = each_user
    put(machine.home / ".local/tools/tool", "tool")
    outside = machine.folder / "outside"
    outside.mkdir()
    server = sandboxed(machine)
    passes(server, f"ln -s /oldroot{outside} ~/.local")
    machine.configure("sandbox", enabled=True, rules=[rule("fs_read", "allow", "~/.local/tools")])
    assert passes(server, "cat ~/.local/tools/tool") == "tool"
    fails(server, "mv ~/.local ~/moved")
    assert not listing(outside)


def test_policy_hooks_and_git_config_cannot_be_changed_or_swapped(each_user):
    machine = each_user
    git(machine, "init")
    project_file(machine.root)
    (machine.root / ".sonbal/env").mkdir()
    server = sandboxed(machine, rule("fs_write", "allow", ".git/hooks", ".sonbal/sandbox.json"))
    passes(server, "true")
    before = listing(machine.root)
    fails(
        server,
        "echo x > .sonbal/sandbox.json",
        "touch .sonbal/rules.json",
        "mv .sonbal moved",
        "mv .sonbal/env .sonbal/moved",
        "echo x > .git/hooks/pre-commit",
        "mv .git/hooks .git/moved",
        "rm .git/config",
        "mv .git moved",
    )
    assert listing(machine.root) == before
    passes(server, "touch .sonbal/env/package")


def test_hooks_behind_a_link_are_protected_with_the_link(each_user):
    git(each_user, "init", "--template=")
    put(each_user.root / "scripts/hooks/pre-commit", "true")
    (each_user.root / ".git/hooks").symlink_to("../scripts/hooks")
    server = sandboxed(each_user)
    fails(server, "rm .git/hooks", "echo x > scripts/hooks/pre-commit", "mv scripts moved")
    passes(server, "touch scripts/other; cat .git/hooks/pre-commit")


def test_a_worktree_elsewhere_cannot_be_pointed_at_other_settings(each_user):
    machine = each_user
    put(machine.home / ".gitconfig", "[user]\nname = A\nemail = a@example.net\n")
    git(machine, "init")
    git(machine, "commit", "--allow-empty", "-m", "first")
    git(machine, "worktree", "add", machine.folder / "elsewhere")
    server = sandboxed(machine)
    own = ".git/worktrees/elsewhere"
    fails(server, f"echo x > {own}/commondir", f"echo x > {own}/gitdir", f"mv {own} {own}2")
    passes(server, "git worktree add -q inner; git -C inner commit -qm two --allow-empty")
    passes(server, "git worktree remove inner; git gc -q")
    assert git(machine, "log", "--format=%s", cwd=machine.folder / "elsewhere") == "first\n"


def test_a_rule_makes_even_the_private_settings_read_only(machine):
    put(machine.home / ".gitconfig", "[user]\nname = A\nemail = a@example.net\n")
    git(machine, "init", "nested")
    server = sandboxed(machine, rule("fs_write", "deny", "*/.git/config", "*/.git/hooks"))
    passes(server, "git -C nested commit -qm first --allow-empty")
    fails(server, "git -C nested config a.b c", "touch nested/.git/hooks/x", "mv nested moved")


def test_a_forged_worktree_opens_no_repository(machine):
    other = machine.folder / "other"
    git(machine, "init", other)
    git(machine, "commit", "--allow-empty", "-m", "first", cwd=other)
    git(machine, "worktree", "add", machine.folder / "genuine", cwd=other)
    server = sandboxed(machine)
    for target in ".git/worktrees/genuine", ".git":
        put(machine.root / ".git", f"gitdir: {other / target}\n")
        fails(server, f"ls {other}/.git")


def test_a_closed_folder_neither_ends_a_job_nor_blinds_the_watch(each_user):
    if os.geteuid() != 0:
        pytest.skip("needs root, to write in the closed folder")
    secret = put(each_user.root / "a folder/secret")
    server = sandboxed(each_user, rule("fs_read", "deny", "a folder/secret"))
    passes(server, "chmod 0 'a folder'")
    script = f"echo > ready; {gate('replaced')}; chmod 700 'a folder'; until [ -L 'a folder/secret' ]; do sleep 0.01; done"
    job = server.start("sh", "-c", script)
    wait_for_file(each_user.root / "ready")
    assert_covered_again(server, secret, job)


def test_the_watch_goes_on_while_a_job_is_given_time_to_end(machine):
    secret = put(machine.root / "secret")
    server = sandboxed(machine, rule("fs_write", "deny", "secret"))
    script = "trap 'echo > ending' TERM; echo > ready; while :; do sleep 0.01; done"
    job = server.start("sh", "-c", script)
    wait_for_file(machine.root / "ready")
    cancelled = time.monotonic()
    server.cancel(job)
    wait_for_file(machine.root / "ending")
    put(machine.root / "draft").rename(secret)
    if time.monotonic() - cancelled > 0.9:
        pytest.skip("the machine is too busy to act within the job's second")
    assert str(secret) in server.finish(job).text


def test_a_global_file_that_links_into_the_workspace_is_hidden_there(machine):
    target = put(machine.root / "dotfiles/sandbox.json", '{"enabled": true}')
    (machine.config / "sandbox.json").symlink_to(target)
    fails(machine.ready(), f"echo '{{}}' > {target}", "mv dotfiles moved")


def test_the_tunnels_key_is_hidden_even_in_the_workspace(machine):
    with Tunnel(machine.folder) as tunnel:
        key = put(machine.root / "key", tunnel.key)
        key.chmod(0o600)
        machine.configure("sandbox", enabled=True)
        machine.configure("openai", **tunnel.settings)
        server = machine.ready("--connector=stdio", "--connector=openai", "--credential-file", key)
        assert prints(server, "cat key") == ""
        server.close()


def test_the_http_token_is_hidden_even_in_the_workspace(machine):
    token = put(machine.root / "token", CANARY * 4)
    token.chmod(0o600)
    machine.configure("sandbox", enabled=True)
    machine.configure("http", port=0, token_file=str(token))
    assert prints(machine.ready("--connector=stdio", "--http"), "cat token") == ""


def test_the_keys_of_a_connector_that_is_not_loaded_are_hidden(machine):
    token, key = put(machine.root / "token"), put(machine.home / "opened/key")
    machine.configure("http", token_file=str(token), tls_key="~/opened/key")
    put(machine.config / "broken.json", "{")
    server = sandboxed(machine, rule("fs_read", "allow", key.parent))
    assert prints(server, f"cat token {key}") == ""


def test_the_keys_that_broken_settings_name_are_hidden(machine):
    for name in "token", "a\\b", "key", "other":
        put(machine.root / name)
    put(machine.config / "http.json", f'''{{ // A comment
        "token_file"\r\n : "{machine.root}/token", "token_file": "{machine.root}/a\\\\b",
        "note": "{machine.root}/other", "tls_key": 1, "key_file":"{machine.root}/key", "tls_key": "''')
    assert prints(sandboxed(machine), "cat token a?b key other") == CANARY


def test_roots_that_would_undo_the_sandbox_are_refused(machine):
    inner = [machine.root / ".git/hooks", machine.root / ".sonbal", machine.home / ".ssh"]
    logins = ".azure .terraform.d .config .config/gh .config/gcloud .local .local/share"
    inner += [machine.home / name for name in (*logins.split(), ".local/share/gh/extensions")]
    for folder in *inner, machine.config / "inner", machine.state:
        folder.mkdir(parents=True, exist_ok=True)
    server = sandboxed(machine)
    own = [machine.home, machine.folder, machine.config, machine.config / "inner", machine.state]
    for root in "/", "/usr", "/etc", "/tmp", "/proc", "/home", *own, *inner:
        result = server.call("rotate_workspace_token", root=str(root))
        assert result["status"] == "root_not_allowed", root


def test_a_login_that_was_moved_or_linked_elsewhere_is_no_root(machine):
    moved = machine.folder / "moved"
    for name in "linked/gh", "file/gh", "data/gh/extensions", "named", "config/editor":
        (moved / name).mkdir(parents=True)
    (machine.home / ".config/gh").mkdir(parents=True)
    (machine.home / ".aws").symlink_to(moved / "linked/gh")
    (machine.home / ".config/gh/hosts.yml").symlink_to(put(moved / "file/gh/hosts.yml"))
    machine.environment["XDG_DATA_HOME"] = str(moved / "data")
    machine.environment["GH_CONFIG_DIR"] = str(moved / "named")
    server = sandboxed(machine)
    for name in "linked", "linked/gh", "file", "data/gh/extensions", "named":
        result = server.call("rotate_workspace_token", root=str(moved / name))
        assert result["status"] == "root_not_allowed" and "logins" in result["message"], name
    server.rotate(moved / "config/editor")
    assert passes(server, "pwd") == f"{moved}/config/editor\n"


def test_a_root_from_before_the_sandbox_was_on_is_checked_again(machine):
    server = machine.serve()
    server.rotate(machine.home)
    machine.configure("sandbox", enabled=True)
    assert server.run("true")["status"] == "root_not_allowed"


def test_too_many_mounts_are_refused_with_the_cure(machine):
    for number in range(1000):
        put(machine.root / f"keys/{number}.pem")
    server = sandboxed(machine, rule("fs_read", "deny", "keys/*.pem"))
    result = server.run("true")
    assert result["status"] == "sandbox_unavailable" and "name a folder" in result["message"]
    machine.configure("sandbox", enabled=True, rules=[rule("fs_read", "deny", "keys")])
    assert passes(server, "ls keys") == ""


def test_odd_names_stay_names(machine):
    machine.root = machine.folder / os.fsdecode(b"--bind a*[b] \"c\"\n\xc3\xa9")
    put(machine.root / "se cret")
    put(machine.root / "open", "open")
    server = sandboxed(machine, rule("fs_read", "deny", "se cret"))
    assert prints(server, "cat open 'se cret'") == "open"


def test_a_deny_holds_in_a_closed_folder_and_cannot_cover_the_workspace(unprivileged):
    put(unprivileged.root / "closed/key")
    server = sandboxed(unprivileged, rule("fs_read", "deny", "closed/key"))
    (unprivileged.root / "closed").chmod(0)
    assert prints(server, "chmod 700 closed; cat closed/key") == ""
    unprivileged.configure("sandbox", enabled=True, rules=[rule("fs_read", "deny", ".")])
    server.run("true").assert_error("sandbox_unavailable", "the whole workspace")


@pytest.mark.parametrize("capability", ["fs_read", "fs_write"])
def test_a_protected_path_may_lie_in_a_hidden_folder(machine, capability):
    put(machine.root / "secrets/key")
    (machine.root / "secrets/link").symlink_to("key")
    inner = rule(capability, "deny", "secrets/key", "secrets/link")
    server = sandboxed(machine, inner, rule("fs_read", "deny", "secrets"))
    assert passes(server, "sleep 0.1; ls -A secrets") == ""
