"""The user's global git settings, as sandboxed commands get them."""

import shutil

import pytest

from support.sandbox import CANARY, git, passes, put, rule, sandboxed

IDENTITY = "[user]\nname = Ada\nemail = ada@example.net\n"


def private_home(machine):
    (home,) = (each for each in (machine.state / "homes").iterdir() if each.is_dir())
    return home


def repository(machine, settings=""):
    git(machine, "init", "-q")
    put(machine.home / ".gitconfig", IDENTITY + settings)
    return sandboxed(machine)


def test_git_stores_what_the_users_own_would(each_user):
    put(each_user.home / ".config/git/ignore", ".idea/\n")
    put(each_user.home / "attributes", "*.txt text\n")
    put(each_user.home / ".config/git/config", "[init]\ndefaultBranch = trunk\n[pull]\nrebase = false\n")
    put(each_user.root / ".idea/workspace.xml")
    (each_user.root / "a.txt").write_bytes(b"one\r\n")
    server = repository(each_user, "\t[core]\r\nattributesFile = ~/attributes\r\n[pull]\nrebase\n[alias]\nst = status -s")
    assert passes(server, "git add -A; git st; git show :a.txt | od -An -c | tr -d ' '") == "A  a.txt\none\\n\n"
    assert passes(server, "git config pull.rebase; git init -q x; git -C x branch --show-current") == "true\ntrunk\n"


def test_no_credential_of_gits_comes_along(machine):
    settings = f"""# {CANARY}
        [github]\ntoken = {CANARY}
        [http "https://example.net/"]\nextraHeader = Authorization: {CANARY}
        [credential]\nhelper = !echo password={CANARY}
        [url "https://me:{CANARY}@example.net/t/a1b2c3d4e5f6a7b8/"]\ninsteadOf = hub:
        [alias]\nup = !curl -u {CANARY}\npub = push https://{CANARY}@example.net
        [filter "vault"]\nclean = seal --key {CANARY}
        [sendemail]\nsmtpPass = {CANARY}
        [includeIf "hasconfig:remote.*.url:https://{CANARY}@example.net/**"]\npath = other
    """
    put(machine.home / "other", f"[github]\ntoken = {CANARY}\n")
    found = passes(repository(machine, settings), "git config --list; grep -rh '' ~")
    assert "ada@example.net" in found and "url.https://example.net/t/a1b2c3d4e5f6a7b8/.insteadof=hub:" in found
    assert CANARY not in found


def test_a_conditional_include_applies_where_it_does_outside(machine):
    put(machine.home / "work", "[user]\nemail = work@example.net\n")
    server = repository(machine, f'[includeIf "gitdir:{machine.root}/"]\npath = work\n')
    script = "git config user.email; git init -q /tmp/x; git -C /tmp/x config user.email"
    assert passes(server, script) == "work@example.net\nada@example.net\n"


def test_the_settings_are_kept_current_and_a_commands_own_stay(machine):
    server = repository(machine, "[pull]\nff = only\n")
    show = "git config --global --list | sort"
    passes(server, "git config --global user.name Bot; git config --global core.editor ed; git config --global a.b c")
    put(machine.home / ".gitconfig", "[user]\nname = Ada\nemail = new@example.net\n[core]\neol = lf\n")
    assert passes(server, show) == "a.b=c\ncore.editor=ed\ncore.eol=lf\nuser.email=new@example.net\nuser.name=Bot\n"
    git(machine, "config", "--global", "user.name", "Ada L")
    assert passes(server, "git config user.name") == "Ada L\n"
    put(machine.root / "notes.swp")
    ignore = put(machine.home / ".config/git/ignore", "*.swp\n")
    assert passes(server, "git status -s") == ""
    ignore.unlink()
    assert passes(server, "git status -s") == "?? notes.swp\n"


def test_the_settings_come_back_after_the_private_home_is_deleted(each_user):
    # The project's mount point is then in the private home, and must not be made again meanwhile.
    each_user.root = put(each_user.home / "app/file").parent
    server = repository(each_user)
    for _ in range(8):
        assert passes(server, "git config user.name") == "Ada\n"
        shutil.rmtree(private_home(each_user))
    assert passes(server, "git config user.name; rm -r ~/.gitconfig ~/.config") == "Ada\n"
    assert passes(server, "git config user.name") == "Ada\n"


def test_the_identity_that_the_first_release_wrote_gives_way(machine):
    server = repository(machine)
    passes(server, "true")
    server.close()
    shutil.rmtree(machine.state / "user-settings")
    put(private_home(machine) / ".gitconfig", '[user]\n\tname = "Old"\n\temail = "old@example.net"\n[a]\n\tb = c\n')
    put(machine.home / ".gitconfig", "[user]\nname = Ada\n")
    assert passes(machine.ready(), "git config --global --list") == "user.name=Ada\na.b=c\n"


@pytest.mark.parametrize("format", ["openpgp", "ssh"])
def test_a_commit_that_should_be_signed_fails_with_the_cure(machine, format):
    git(machine, "init", "-q")
    git(machine, "commit", "-q", "--allow-empty", "-m", "First")
    signing = f"[commit]\ngpgsign\n[tag]\ngpgSign = true\n[gpg]\nformat = {format}\n[user]\nsigningKey = ~/.ssh/key\n"
    server = repository(machine, signing)
    for line in "git commit --allow-empty -m Second", "git tag -m One v1":
        result = server.sh(line)
        assert result["exit_code"] == 128 and "sonbal allow --sign" in result.text
    assert git(machine, "log", "--format=%s%d") == "First (HEAD -> master)\n"


def test_a_filter_or_hook_that_is_left_out_fails_the_command(machine):
    put(machine.home / "hooks/pre-commit", "#!/bin/sh\necho checked\n").chmod(0o755)
    put(machine.root / ".gitattributes", "*.key2 filter=vault\n")
    put(machine.root / "a.key2")
    server = repository(machine, '[core]\nhooksPath = ~/hooks\n[filter "vault"]\nclean = seal\n')
    for line, cure in ("git add a.key2", "filter.vault.clean was left out"), ("git commit --allow-empty -m x", "sonbal init"):
        result = server.sh(line)
        assert result["exit_code"] != 0 and cure in result.text
    machine.configure("sandbox", enabled=True, rules=[rule("fs_read", "allow", "~/hooks")])
    assert passes(server, "git commit -q --allow-empty -m x 2>&1") == "checked\n"


def test_settings_are_written_through_no_link_that_a_command_left(machine):
    outside = put(machine.folder / "outside/git/ignore", "mine\n")
    server = repository(machine)
    passes(server, f"ln -sf {outside} ~/.gitconfig; rm -r ~/.config; ln -s {outside.parents[1]} ~/.config")
    put(machine.home / ".config/git/ignore", "*.swp\n")
    result = server.sh("git config user.name")
    assert result.out == "Ada\n" and "remove the link or file that is in the way" in result.text
    assert outside.read_text() == "mine\n" and list(outside.parent.iterdir()) == [outside]


def test_dotfiles_that_commands_can_write_cannot_name_a_secret_to_copy(machine):
    put(machine.home / "token")
    put(machine.home / ".gitignore_global", "*.swp\n")
    put(machine.root / "gitconfig", IDENTITY + "[core]\nexcludesFile = ~/.gitignore_global\n")
    (machine.home / ".gitconfig").symlink_to(machine.root / "gitconfig")
    server = sandboxed(machine)
    # A command can still commit this, for the user to check out.
    git(machine, "config", "-f", "gitconfig", "commit.template", "~/token")
    result = server.sh("grep -rh '' ~")
    assert "*.swp" in result.out and CANARY not in result.out and "could have chosen that file" in result.text
