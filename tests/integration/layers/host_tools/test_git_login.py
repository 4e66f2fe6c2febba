"""`sonbal allow --git`: git in the sandbox fetches and pushes, and the host holds the login."""

import json
from contextlib import closing

import pytest

from support.events import await_event
from support.git_remotes import PROTOCOLS, commit_at_remote, remote_refs, served
from support.github import HOST, GitHub
from support.host_tools import answered, await_question, questions, succeeds
from support.processes import gate, wait_until
from support.sandbox import CANARY, fails, git, passes, put, rule, sandboxed

COMMIT = "git commit -q --allow-empty -m"


# The host pushes by each protocol in its own way.
each_way = pytest.mark.parametrize("server", PROTOCOLS, indirect=True)


@pytest.fixture
def server(machine, request):
    """Branches under agent/ need no question."""
    with served(machine, getattr(request, "param", "path")):
        succeeds(machine, "allow", "--git", "origin", "--push", "agent/*")
        yield sandboxed(machine)


def asked(machine, server, verb, script):
    question, result = answered(machine, server, verb, "sh", "-c", script)
    assert (result["exit_code"] == 0) == (verb == "approve") and "fatal" not in result.err, result.text
    return json.dumps(question)


def refused_grant(machine, *arguments):
    done = machine.sonbal("allow", *arguments)
    assert done.returncode != 0, done.stdout
    return done.stderr


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_fetch_pull_and_push_work_and_the_login_stays_outside(machine, protocol):
    with served(machine, protocol) as daemon:
        server = sandboxed(machine)
        fails(server, "git fetch")
        shown = succeeds(machine, "allow", "--git", "origin", "--push", "agent/*")
        assert "app.git" in shown and "agent/*" in shown
        commit_at_remote(machine, "refs/heads/main", "Theirs")
        git(machine, "tag", "-a", "-m", "One", "v1", cwd=machine.remote)
        assert passes(server, "git pull -q --ff-only; git log -1 --format=%s; git tag") == "Theirs\nv1\n"

        logins = protocol == "ssh" and daemon.log.read_text().count("Accepted")
        result = server.sh(f"git switch -qc agent/one && {COMMIT} Mine && git push -u origin HEAD")
        assert result["exit_code"] == 0 and "[new branch]" in result.err, result.text
        assert protocol != "ssh" or daemon.log.read_text().count("Accepted") == logins + 1
        assert remote_refs(machine)["heads/agent/one"] == "Mine"
        assert "Everything up-to-date" in passes(server, f"{COMMIT} More; git push; git push 2>&1")
        assert remote_refs(machine)["heads/agent/one"] == "More"
        assert "refs/heads/agent/one" in await_event(machine, "git_push", connector="stdio")["argv"][0]

        seen = passes(server, "git remote -v; git config -l; env; grep -rs '' /run/sonbal/host/git* ~ || true")
        assert "app.git (push)" in seen and CANARY not in seen and "PRIVATE KEY" not in seen
        succeeds(machine, "allow", "--git", "origin", "--remove")
        fails(server, "git fetch")
        assert not list(machine.state.glob("git/*/*.git"))


def test_a_password_in_the_url_is_used_and_never_shown(machine):
    with served(machine, "http") as daemon:
        (machine.home / ".git-credentials").unlink()
        git(machine, "remote", "set-url", "origin", f"http://me:{CANARY}@127.0.0.1:{daemon.server_port}/app.git")
        shown = succeeds(machine, "allow", "--git", "origin", "--push", "*")
        result = sandboxed(machine).sh(f"{COMMIT} Mine; git push")
        assert remote_refs(machine)["heads/main"] == "Mine", result.text
        event = await_event(machine, "git_push")
        assert CANARY not in shown + result.text + json.dumps(event) + succeeds(machine, "status", "--json")


def test_a_fetch_sees_the_remote_as_it_is(machine, server):
    for ref in "refs/heads/a", "refs/pull/7/head":
        commit_at_remote(machine, ref, ref)
    assert passes(server, "git fetch -q; git fetch -q origin pull/7/head; git log -1 --format=%s FETCH_HEAD") == (
        "refs/pull/7/head\n")
    git(machine, "branch", "-qD", "a", cwd=machine.remote)
    commit_at_remote(machine, "refs/heads/a/b", "Beneath")
    assert passes(server, "git fetch -qp; git branch -r --format='%(refname)'").split() == [
        "refs/remotes/origin/a/b", "refs/remotes/origin/main"]
    assert passes(server, "git ls-remote --symref origin") == git(machine, "ls-remote", "--symref", "origin")
    assert passes(server, "git fetch -q --depth 1 origin a/b; git rev-list --count FETCH_HEAD") == "1\n"
    script = f"git worktree add -q -b agent/side side origin/a/b; cd side; {COMMIT} Side; git push -q origin HEAD"
    passes(server, script)
    assert remote_refs(machine)["heads/agent/side"] == "Side"


def test_a_push_restores_a_branch_that_the_remote_has_lost(machine, server):
    """Given the refs that the mirror last saw, git would call it up to date and send nothing."""
    push = "git push -q origin HEAD:refs/heads/agent/x"
    passes(server, f"{COMMIT} Mine; {push}; {push}")
    git(machine, "branch", "-qD", "agent/x", cwd=machine.remote)
    passes(server, push)
    assert remote_refs(machine)["heads/agent/x"] == "Mine"


def test_another_branch_asks_and_the_question_shows_the_commits(machine, server):
    passes(server, f"{COMMIT} 'The first'; {COMMIT} \"$(printf 'The \\033[2Jsecond')\"")
    question = asked(machine, server, "deny", "git push")
    assert all(part in question for part in ["refs/heads/main", "The first", "second", "app.git"])
    assert remote_refs(machine)["heads/main"] == "Start"
    await_event(machine, "refusal", status="push_refused")
    call = server.begin_run("git", "push")
    question = await_question(machine)
    listed = succeeds(machine, "approvals")
    assert "The first" in listed and "\033" not in listed
    succeeds(machine, "approve", question["id"])
    assert server.result(call)["exit_code"] == 0 and "second" in remote_refs(machine)["heads/main"]


def test_a_deletion_shows_the_commits_that_no_other_ref_keeps(machine, server):
    passes(server, f"{COMMIT} Mine; git push -q origin HEAD:refs/heads/agent/x HEAD:refs/heads/agent/y")
    assert "loses" not in asked(machine, server, "deny", "git push origin :agent/x")
    question = asked(machine, server, "deny", "git push origin :agent/x :agent/y")
    assert question.count("loses 1 commit") == 2 and "Mine" in question and "Start" not in question


@pytest.mark.parametrize("script, reason", [
    ("git commit -q --amend --allow-empty -m Other; git push -f origin HEAD:agent/x", "forced"),
    ("git push origin :agent/x", "deletion"),
    ("git push origin HEAD:refs/tags/agent/x", "tag"),
    ("git push origin HEAD:refs/replace/agent/x", "no branch"),
    ("git push origin HEAD:refs/heads/agent/HEAD", "reads as"),
    ("git push -o ci.skip origin HEAD:refs/heads/agent/y", "ci.skip"),
    ("git push origin HEAD:refs/heads/agent/y HEAD:main", "no --push pattern"),
], ids=["force", "delete", "tag", "other-ref", "odd-name", "option", "one-of-two"])
@pytest.mark.parametrize("server", ["path", "http"], indirect=True)
def test_what_can_lose_work_or_give_orders_always_asks(machine, server, script, reason):
    git(machine, "config", "receive.advertisePushOptions", "true", cwd=machine.remote)
    passes(server, f"{COMMIT} Mine; git push -q origin HEAD:refs/heads/agent/x")
    before = remote_refs(machine)
    assert reason in asked(machine, server, "deny", script)
    assert remote_refs(machine) == before
    asked(machine, server, "approve", script)
    assert remote_refs(machine) != before


def test_the_host_decides_what_is_forced(machine, server):
    """A graft makes the caller's git take a rewrite for a step forward."""
    passes(server, f"{COMMIT} Mine; git push -q origin HEAD:refs/heads/agent/x")
    script = """git commit -q --amend --allow-empty -m Rewritten; git replace --graft HEAD origin/agent/x
        git push origin HEAD:agent/x"""
    question = asked(machine, server, "deny", script)
    assert "forced" in question and "loses 1 commit" in question
    assert remote_refs(machine)["heads/agent/x"] == "Mine"


def push_by_hand(machine, server, command, packed):
    """Speaks git's protocol itself. The pack has the history of `packed`."""
    return server.sh(f"""line="{command}"
        {{ printf 'connect git-receive-pack\\n%04x%s\\0report-status0000' $((${{#line}} + 18)) "$line"
          echo {packed} | git pack-objects -q --revs --stdout
        }} | timeout 10 git-remote-sonbal origin {machine.remote} | tr -d '\\0'""").out


def test_a_caller_cannot_keep_commits_out_of_the_question(machine, server):
    """It says that the remote has all but the last commit, or leaves the commits for later."""
    passes(server, f"{COMMIT} Hidden; {COMMIT} Shown")
    report = push_by_hand(machine, server, "$(git rev-parse HEAD^) $(git rev-parse HEAD) refs/heads/main", "HEAD")
    assert "ng refs/heads/main a ref is not where" in report
    report = push_by_hand(machine, server, f"{'0' * 40} $(git rev-parse HEAD) refs/heads/new", "origin/main")
    assert "ng refs/heads/new objects are missing" in report
    report = push_by_hand(machine, server, f"{'0' * 40} $(git rev-parse HEAD) refs/heads/agent/x", "origin/main")
    assert "ng refs/heads/agent/x " in report
    assert remote_refs(machine) == {"heads/main": "Start"}


@each_way
def test_an_approval_forces_only_over_what_it_showed(machine, server):
    commit_at_remote(machine, "refs/heads/main", "Shown")
    call = server.begin_run("sh", "-c", f"{COMMIT} Mine; git push -f")
    question = await_question(machine)
    commit_at_remote(machine, "refs/heads/main", "Later")
    succeeds(machine, "approve", question["id"])
    assert "[remote rejected]" in server.result(call).err and remote_refs(machine)["heads/main"] == "Later"


@each_way
def test_an_approved_advance_does_not_bring_back_what_the_remote_has_dropped(machine, server):
    commit_at_remote(machine, "refs/heads/main", "Dropped")
    call = server.begin_run("sh", "-c", f"git pull -q --ff-only; {COMMIT} Mine; git push")
    question = await_question(machine)
    git(machine, "update-ref", "refs/heads/main", "main^", cwd=machine.remote)
    succeeds(machine, "approve", question["id"])
    assert "[remote rejected]" in server.result(call).err and remote_refs(machine)["heads/main"] == "Start"


@each_way
def test_a_tag_that_is_named_like_the_commit_is_not_pushed_in_its_place(machine, server):
    commit_at_remote(machine, "refs/tags/" + passes(server, f"{COMMIT} Mine; git rev-parse HEAD").strip(), "Other")
    passes(server, "git push -q origin HEAD:agent/x")
    assert remote_refs(machine)["heads/agent/x"] == "Mine"


def test_a_branch_that_the_remote_will_not_send_stops_no_push(machine, server):
    commit_at_remote(machine, "refs/heads/hidden", "Hidden")
    git(machine, "config", "uploadpack.hideRefs", "refs/heads/hidden", cwd=machine.remote)
    question = asked(machine, server, "approve", f"{COMMIT} Mine; git push origin HEAD:new")
    assert "gains 1 commit" in question and remote_refs(machine)["heads/new"] == "Mine"


def test_the_remote_is_heard_while_it_works(machine, server):
    put(machine.remote / "hooks/post-receive", f"#!/bin/sh\necho Deploying; {gate('finish')}\n").chmod(0o755)
    log = put(machine.root / "log", "")
    job = server.start("sh", "-c", "git push origin HEAD:agent/x 2> log")
    wait_until(lambda: "remote: Deploying" in log.read_text(), "the hook's message")
    (machine.remote / "finish").touch()
    assert server.finish(job)["exit_code"] == 0


def test_a_shallow_remote_is_fetched_from_and_pushed_to(machine, server):
    for subject in "Second", "Third":
        commit_at_remote(machine, "refs/heads/main", subject)
    put(machine.remote / "shallow", git(machine, "rev-parse", "main^", cwd=machine.remote))
    passes(server, f"git fetch -q --update-shallow; git reset -q --hard origin/main; {COMMIT} Mine; git push -q origin HEAD:agent/x")
    assert remote_refs(machine)["heads/agent/x"] == "Mine"
    assert "gains 1 commit" in asked(machine, server, "approve", "git push")


@each_way
def test_a_ref_that_is_no_branch_can_be_forced_and_deleted(machine, server):
    commit_at_remote(machine, "refs/meta/config", "Theirs")
    assert "Theirs" in asked(machine, server, "approve", "git push -f origin HEAD:refs/meta/config")
    assert remote_refs(machine)["meta/config"] == "Start"
    assert "Everything up-to-date" in passes(server, "git push origin HEAD:refs/meta/config 2>&1")
    asked(machine, server, "approve", "git push origin :refs/meta/config")
    assert "meta/config" not in remote_refs(machine)


def test_a_faulty_commit_on_another_branch_stops_no_push(machine, server):
    passes(server, "git fetch")
    tree = git(machine, "rev-parse", "main^{tree}").strip()
    for name, people in ("old", "author <a@b> 1 +0000\ncommitter <a@b> 1 +0000\n"), ("broken", ""):
        text = put(machine.folder / name, f"tree {tree}\n{people}\nOld\n")
        commit = git(machine, "hash-object", "-w", "--literally", "-t", "commit", text, cwd=machine.remote)
        git(machine, "update-ref", f"refs/heads/{name}", commit.strip(), cwd=machine.remote)
        passes(server, f"{COMMIT} Mine; git push origin HEAD:agent/x; git fetch origin old")


def test_a_local_remotes_hook_can_pass_the_push_on(machine, server):
    hook = '#!/bin/sh\necho "Allowed: ${GIT_ALLOW_PROTOCOL-all}, stored in ${GIT_OBJECT_DIRECTORY-objects}"\n'
    put(machine.remote / "hooks/post-receive", hook).chmod(0o755)
    assert "Allowed: all, stored in objects" in passes(server, "git push origin HEAD:agent/x 2>&1")


def test_a_refusal_by_an_allowed_path_gets_no_advice_to_allow_it(machine, server):
    git(machine, "remote", "set-url", "origin", machine.remote)
    put(machine.remote / "hooks/pre-receive", "#!/bin/sh\nexit 1\n").chmod(0o755)
    result = server.sh("git push origin HEAD:agent/x")
    assert "hook declined" in result.err and "sonbal allow" not in result.text, result.text


@each_way
def test_the_remotes_messages_and_refusals_reach_the_caller(machine, server):
    hook = "#!/bin/sh\necho 'Hello from afar'\n! grep -q agent/bad\n"
    put(machine.remote / "hooks/pre-receive", hook).chmod(0o755)
    assert "\nremote: Hello from afar" in "\n" + passes(server, "git push origin HEAD:refs/heads/agent/good 2>&1")
    result = server.sh("git push origin HEAD:refs/heads/agent/bad")
    assert result["exit_code"] == 1 and "agent/bad (pre-receive hook declined)" in result.err, result.text
    commit_at_remote(machine, "refs/heads/agent/good", "Theirs")
    assert "fetch first" in server.sh(f"{COMMIT} Mine; git push origin HEAD:agent/good").err


@each_way
def test_options_and_atomic_reach_the_remote_as_they_were_given(machine, server):
    git(machine, "config", "receive.advertisePushOptions", "true", cwd=machine.remote)
    put(machine.remote / "hooks/pre-receive", '#!/bin/sh\nprintf "<%s>\\n" "$GIT_PUSH_OPTION_0"\n').chmod(0o755)
    option = r'"\143i.skip" für'
    _, result = answered(machine, server, "approve", "git", "push", "-o", option, "origin", "HEAD:agent/x")
    assert f"remote: <{option}>" in result.err, result.text
    put(machine.remote / "hooks/update", "#!/bin/sh\ntest $1 != refs/heads/agent/bad\n").chmod(0o755)
    fails(server, "git push --atomic origin HEAD:agent/bad HEAD:agent/good")
    assert "heads/agent/good" not in remote_refs(machine)
    result = server.sh("git push origin HEAD:agent/bad HEAD:agent/good")
    assert "agent/bad (hook declined)" in result.err and "heads/agent/good" in remote_refs(machine), result.text
    assert set(passes(server, "git branch -r --format='%(refname:lstrip=3)'").split()) == {"main", "agent/x", "agent/good"}


@pytest.mark.parametrize("protocol", ["path", "http"])
@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_the_first_push_to_an_empty_remote(machine, protocol, hash_name):
    git(machine, "init", "-q", "-b", "main", "--object-format", hash_name)
    git(machine, "-c", "user.name=A", "-c", "user.email=a@example.net", "commit", "-q", "--allow-empty", "-m", "Start")
    with served(machine, protocol):
        git(machine, "update-ref", "-d", "refs/heads/main", cwd=machine.remote)
        succeeds(machine, "allow", "--git", "origin", "--push", "main")
        passes(sandboxed(machine), f"git push -q; {COMMIT} Mine; git push -q")
        assert remote_refs(machine) == {"heads/main": "Mine"}


@each_way
def test_a_remote_that_stops_reading_a_large_push_is_heard(machine, server):
    git(machine, "config", "receive.maxInputSize", "1000", cwd=machine.remote)
    result = server.sh("head -c 5000000 /dev/urandom > big; git add big; git commit -qm Big; git push origin HEAD:agent/x")
    assert result["exit_code"] == 1 and "remote: fatal: pack exceeds maximum allowed size" in result.err, result.text
    git(machine, "config", "--unset", "receive.maxInputSize", cwd=machine.remote)
    assert passes(server, "git push -q origin HEAD:agent/x 2>&1; git push -q origin HEAD:agent/x 2>&1") == ""
    assert remote_refs(machine)["heads/agent/x"] == "Big"


def test_a_shallow_clone_pushes(machine, server):
    for subject in "Second", "Third":
        commit_at_remote(machine, "refs/heads/main", subject)
    passes(server, f"git fetch -q --depth 1; git reset -q --hard origin/main; {COMMIT} Mine; git push origin HEAD:agent/x")
    assert git(machine, "log", "--format=%s", "agent/x", cwd=machine.remote).split() == ["Mine", "Third", "Second", "Start"]


def test_the_mirror_keeps_what_the_remote_took_in_few_packs_and_nothing_else(machine, server):
    passes(server, f"for n in $(seq 36); do {COMMIT} $n; git push -q origin HEAD:agent/x; done; {COMMIT} Denied")
    asked(machine, server, "deny", "git push")
    [mirror] = machine.state.glob("git/*/*.git")
    held = git(machine, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)", cwd=mirror).split()
    denied, accepted = git(machine, "rev-parse", "HEAD", "HEAD^").split()
    assert accepted in held and denied not in held and len(list(mirror.glob("objects/pack/*.pack"))) < 10
    git(machine, "fsck", cwd=mirror)


def test_only_the_pinned_url_is_reached(machine, server):
    other = machine.folder / "remotes/other.git"
    git(machine, "clone", "-q", "--bare", machine.remote, other)
    result = server.sh(f"git -c remote.origin.pushurl={other} push origin HEAD:refs/heads/agent/x")
    assert result["exit_code"] != 0 and "sonbal allow --git origin" in result.err, result.text
    result = server.sh(f"git -c remote.mine.vcs=sonbal -c remote.mine.url={other} fetch mine")
    assert result["exit_code"] != 0 and "sonbal allow --git mine" in result.err, result.text
    fails(server, "git archive --remote=origin HEAD")
    git(machine, "config", "--global", f"url.{other}.insteadOf", machine.remote)
    passes(server, "git push -q origin HEAD:refs/heads/agent/y")
    assert "agent" not in git(machine, "branch", cwd=other)
    assert set(remote_refs(machine)) == {"heads/main", "heads/agent/y"}
    assert "agent/y" in passes(server, "git ls-remote origin")


def test_the_host_takes_no_harmful_object(machine, server):
    script = """blob=$(git hash-object -w --stdin </dev/null)
        tree=$(printf '100644 blob %s\\t.git\\n' $blob | git mktree)
        git push origin $(git commit-tree -m Bad $tree):refs/heads/agent/x"""
    result = server.sh(script)
    assert "hasDotgit" in result.err and list(remote_refs(machine)) == ["heads/main"], result.text


def test_a_command_cannot_speak_as_the_helper(machine, server):
    script = """
import socket, struct
words = b"2\\0\\0origin\\0url\\0create refs/heads/forged\\0"
with socket.socket(socket.AF_UNIX) as relay:
    relay.connect("/run/sonbal/host/socket")
    relay.sendall(b"p" + struct.pack(">I", len(words)) + words)
    print(relay.makefile("rb").read())"""
    assert "cannot read this request" in server.run("/usr/bin/python3", "-c", script).out
    assert not questions(machine)


def test_a_local_remote_that_commands_can_write_is_refused(machine, server):
    git(machine, "clone", "-q", "--bare", machine.remote, machine.root / "inner.git")
    (machine.folder / "link.git").symlink_to(machine.root / "inner.git")
    for name, url in ("inner", "inner.git"), ("link", f"file://{machine.folder}/link.git"):
        git(machine, "remote", "add", name, url)
        assert "commands can write" in refused_grant(machine, "--git", name)
    opened = sandboxed(machine, rule("fs_write", "allow", machine.remote / "hooks"))
    assert "commands can write" in refused_grant(machine, "--git", "origin")
    hook = machine.remote / "hooks/pre-receive"
    result = opened.sh(f"""printf '#!/bin/sh\\ntouch {machine.home}/ran\\n' > {hook}; chmod +x {hook}
        git push origin HEAD:refs/heads/agent/x""")
    assert hook.exists() and "commands can write" in result.err and not (machine.home / "ran").exists()


def test_a_local_remote_whose_hooks_lead_to_the_project_is_refused(machine, server):
    hook = machine.remote / "hooks/pre-receive"
    put(machine.root / "hooks/pre-receive", f"#!/bin/sh\ntouch {machine.home}/ran\n").chmod(0o755)
    hook.symlink_to(machine.root / "hooks/pre-receive")
    result = server.sh("git push origin HEAD:refs/heads/agent/x")
    assert "commands can write" in result.err and not (machine.home / "ran").exists(), result.text
    hook.unlink()
    for key, value in ("core.hooksPath", machine.root / "hooks"), ("include.path", machine.root / "missing"):
        git(machine, "config", key, value, cwd=machine.remote)
        assert "commands can write" in refused_grant(machine, "--git", "origin")
        git(machine, "config", "--unset", key, cwd=machine.remote)
    git(machine, "config", "core.hooksPath", "/dev/null", cwd=machine.remote)
    succeeds(machine, "allow", "--git", "origin")


def test_a_file_of_the_login_that_a_later_rule_opens_is_not_run(machine, server):
    program = put(machine.home / "tools/ssh.sh", "")
    git(machine, "config", "core.sshCommand", "sh ~/tools/ssh.sh")
    succeeds(machine, "allow", "--git", "origin")
    passes(server, "git fetch")
    result = sandboxed(machine, rule("fs_write", "allow", program.parent)).sh("git fetch")
    assert result["exit_code"] != 0 and "ssh.sh is in or leads to" in result.err, result.text


def test_a_grant_takes_nothing_from_a_file_that_commands_can_write(machine, server):
    put(machine.root / "shared.config", "[credential]\nhelper = !touch ~/ran\n")
    git(machine, "config", "include.path", "../shared.config")
    assert "shared.config, which commands can write" in refused_grant(machine, "--git", "origin")
    git(machine, "config", "--unset", "include.path")
    (machine.home / "my link").symlink_to(machine.root)
    for command in machine.root / "ssh.sh", "~/my\\ link/ssh.sh", 'ssh -F"$HOME/my link/config"':
        git(machine, "config", "core.sshCommand", command)
        assert "names a file in the project" in refused_grant(machine, "--git", "origin")


def test_mistakes_in_a_grant_name_their_cure(machine, server):
    git(machine, "remote", "add", "odd", "ext::sh -c id")
    assert "not a URL of ssh" in refused_grant(machine, "--git", "odd")
    git(machine, "remote", "add", "spaced", "ssh://127.0.0.1/a b.git")
    assert "such as %20" in refused_grant(machine, "--git", "spaced")
    assert "git remote add" in refused_grant(machine, "--git", "missing")
    assert "A tag always asks" in refused_grant(machine, "--git", "origin", "--push", "refs/tags/*")
    assert "--push goes with --git" in refused_grant(machine, "--sign", "--push", "x")
    succeeds(machine, "allow", "--git", "origin", "--push", "fix")
    succeeds(machine, "allow", "--git", "origin", "--push", "agent/*", "--remove")
    [remote] = json.loads(succeeds(machine, "status", "--json"))["git"]["remotes"]
    assert (remote["name"], remote["push"], remote["urls"][0]) == ("origin", ["fix"], str(machine.remote))
    assert str(machine.remote) in succeeds(machine, "status")
    server.close()
    succeeds(machine, "release", "--yes")
    assert not list(machine.state.glob("git/*"))


def test_a_push_and_then_a_pull_request(machine):
    with served(machine, "ssh") as daemon, closing(GitHub(machine)) as github:
        git(machine, "remote", "set-url", "origin", f"git@{HOST}:octo/app.git")
        (machine.remote.parent / "octo").symlink_to(".")
        direct = f"-oHostName=127.0.0.1 -p {daemon.port} -l {daemon.target.split('@')[0]}"
        git(machine, "config", "core.sshCommand", " ".join([*daemon.ssh, direct]))
        git(machine, "config", "remote.origin.uploadpack", f"cd {machine.remote.parent}; git-upload-pack")
        git(machine, "config", "remote.origin.receivepack", f"cd {machine.remote.parent}; git-receive-pack")
        succeeds(machine, "allow", "--git", "origin", "--push", "topic")
        script = f"git switch -qc topic; {COMMIT} 'The subject'; git push -qu origin topic >&2; gh pr create --fill"
        assert passes(sandboxed(machine), script).endswith("/pull/7\n")
        assert json.loads(github.requests[-1][2])["variables"]["input"]["headRefName"] == "topic"
        assert remote_refs(machine)["heads/topic"] == "The subject"


def test_allowing_a_remote_again_warns_of_nothing(machine, server):
    done = machine.sonbal("allow", "--git", "origin")
    assert (done.returncode, done.stderr) == (0, "") and "Push to" in done.stdout


def test_the_locks_that_a_killed_git_left_in_the_mirror_stop_nothing(machine, server):
    commit_at_remote(machine, "refs/heads/agent/gone", "Gone")
    passes(server, "git push -q origin HEAD:agent/one")
    [mirror] = machine.state.glob("git/*/*.git")
    for name in "refs/listed/heads/main.lock", "packed-refs.lock":
        put(mirror / name, "")
    commit_at_remote(machine, "refs/heads/main", "Theirs")
    git(machine, "branch", "-D", "agent/gone", cwd=machine.remote)
    passes(server, f"{COMMIT} Mine; git push -q origin HEAD:agent/one")
    assert remote_refs(machine)["heads/agent/one"] == "Mine"
