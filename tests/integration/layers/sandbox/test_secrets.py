"""Which files with a secret's name commands can read, with no rule about them."""

import json
import os

import pytest
from support.machine import FULL
from support.processes import gate, wait_for_file, wait_until
from support.project import edit, init, locked, write
from support.sandbox import CANARY, committed, fails, git, passes, project_file, put, rule, sandboxed, with_inotify_limit
from support.tunnel import make_certificate

NAMES = [".env", ".env.production", ".envrc", "deploy/prod.env", "tls/key.pem", "config/secrets.yml",
         ".devcontainer/.env", "a/b/c/d/e/f/ID.KEY",
         "keys/id_ed25519", ".netrc", "tls/key.pem~", ".env.local.bak", "tls/example.com.key", "dist/.env", "odd [a] *\n/.env"]
KNOWN = [".env.example", "api/.env.local.sample", "node_modules/x/test/key.pem", ".venv/lib/cert.pem", "keys/id_ed25519.pub",
         "py/lib/python3.11/site-packages/x/.env", ".env.d/README", "src/key.py"]


def readable(server, name):
    """What a command finds in the file, or None."""
    result = server.run("cat", name)
    assert "exit_code" in result, result.text
    return result.out if result["exit_code"] == 0 else None


def reading_job(server, machine, name):
    """A job that copies the file to `seen` whenever `look` appears."""
    script = f"echo > ready; while :; do {gate('look')}; cat {name} > seen; rm look; done"
    job = server.start("sh", "-c", script)
    wait_for_file(machine.root / "ready")

    def look():
        put(machine.root / "look", "")
        wait_until(lambda: not (machine.root / "look").exists(), "the job to look")
        return (machine.root / "seen").read_text()

    return job, look


def test_a_secret_is_hidden_by_its_name_at_any_depth(each_user):
    machine = each_user
    for name in NAMES:
        put(machine.root / name)
    for name in KNOWN:
        put(machine.root / name, "known\n")
    server = locked(machine)
    found = passes(server, f"grep -r -e {CANARY} -e known .")
    assert sorted(found.splitlines()) == sorted(f"./{name}:known" for name in KNOWN)
    for name in NAMES:
        assert readable(server, name) is None
        server.read(name).assert_error("path_refused", "hides")
    fails(server, "cp .env backup", "echo x > .env", "rm .env", "mv .env moved", "ln .env hard", "mv tls node_modules/tls",
          "mv a/b a/node_modules", "cat /run/sonbal/pins/root/.env", "chmod 700 /run/sonbal/pins", "touch $(readlink .env)")
    passes(server, "touch tls/pyvenv.cfg; chmod 0 deploy")
    fails(server, "cat tls/key.pem", "chmod 700 deploy; cat deploy/prod.env")
    assert all((machine.root / name).read_text() == CANARY for name in NAMES) and not (machine.root / "backup").exists()


def test_a_file_of_nothing_but_certificates_is_no_secret(machine):
    certificate, key = make_certificate(machine.folder, "DNS:localhost")
    put(machine.root / "ca.pem", certificate.read_text())
    put(machine.root / "chain.pem", certificate.read_text().replace("\n", "\r\n") * 2)
    put(machine.root / "both.pem", certificate.read_text() + key.read_text())
    put(machine.root / "note.pem", certificate.read_text() + CANARY)
    assert sandboxed(machine).sh("grep -rl BEGIN . | sort").out == "./ca.pem\n./chain.pem\n"


def test_files_move_and_link_freely_around_a_secret(machine):
    put(machine.root / "config/master.key")
    put(machine.root / "config/a", "a")
    script = "import os; os.rename('config/a', 'b'); os.link('b', 'config/c'); print(open('config/c').read())"
    assert passes(sandboxed(machine), f'python3 -c "{script}"') == "a\n"


def test_a_client_that_picks_the_folder_above_a_project_reads_no_secret(machine):
    put(machine.root / "app/.env")
    put(machine.root / "app/README", "open")
    project_file(machine.root / "app", rules=[rule("fs_read", "deny", ".env", ".env.local")])
    server = sandboxed(machine)
    assert passes(server, "cat app/README; ! cat app/.env") == "open"
    server.read("app/.env").assert_error("path_refused", "hides")


def test_a_root_above_a_project_keeps_to_its_deny_rules(each_user):
    machine = each_user
    app = machine.root / "work/app"
    for name in "work/app/db/database.yml", "work/app/tokens", "broken/file":
        put(machine.root / name)
    for name in "notes", "work/app/Makefile":
        put(machine.root / name, "open")
    project_file(app, rules=[rule("fs_read", "deny", "**/*.yml", "../..", machine.root / "notes"), rule("fs_write", "deny", "Makefile")])
    put(machine.root / "broken/.sonbal/sandbox.json", "{")
    server = sandboxed(machine, workspaces={str(app): {"rules": [rule("fs_read", "deny", "tokens")]}})
    assert passes(server, "echo > work/app/new; cat notes work/app/Makefile") == "openopen"
    fails(server, "cat work/app/db/database.yml", "cat work/app/tokens", "echo > work/app/Makefile", "cat broken/file",
          "echo > work/app/.sonbal/sandbox.json", "mv work/app work/moved")
    server.read("work/app/db/database.yml").assert_error("path_refused", "hides")
    project_file(app)
    assert readable(server, "work/app/db/database.yml") == CANARY


def test_release_forgets_what_commands_wrote(machine):
    init(machine, "--no-install")
    assert machine.sonbal("exec", "sh", "-c", "echo mine > .env").returncode == 0
    assert list(machine.state.glob("homes/*.written"))
    assert machine.sonbal("release", "--yes").returncode == 0
    assert not list(machine.state.glob("homes/*.written"))


@pytest.mark.parametrize("watches", [None, 3], ids=["watched", "out of watches"])
def test_a_secret_that_the_user_adds_is_hidden_from_the_next_call_and_from_a_running_job(machine, watches):
    machine.configure("sandbox", enabled=True)
    (machine.root / "api").mkdir()
    server = machine.ready(**({"launcher": with_inotify_limit("watches", watches)} if watches else {}))
    job, look = reading_job(server, machine, "note api/.env new/deep/x.pem")
    put(machine.root / "note", "note")
    put(machine.root / "api/.env")
    assert readable(server, "api/.env") is None and look() == "note"
    put(machine.root / "new/deep/x.pem")
    wait_until(lambda: look() == "note", "the job to lose sight of the file")
    assert server.poll(job)["status"] == "running"
    (machine.root / "api/.env").unlink()
    assert passes(server, "echo mine > api/.env; cat api/.env") == "mine\n"


# Each leaves the line $t in the file $f.
WAYS_TO_WRITE = [
    "echo $t > $f", "echo $t > .env.example; cp .env.example $f", "echo $t > draft; mv draft $f",
    "echo $t > draft; ln draft $f; rm draft", "echo old > $f; sed -i s/old/$t/ $f", "printf $t > $f; echo >> $f",
    "(cd $(dirname $f); echo $t > test.key)", "echo $t > /tmp/test.key; tar -cC /tmp test.key | tar -xC $(dirname $f)",
    "echo $t > plain; ln -s ../plain $f", "exec 3> $f; sleep 0.02; echo $t >&3; exec 3>&-",
]


def test_what_a_command_wrote_stays_visible_until_the_user_changes_it(each_user):
    machine = each_user
    server = sandboxed(machine)
    server.start("sleep", "100")
    names = [f"t{number}/test.key" for number in range(len(WAYS_TO_WRITE))]
    for name, way in zip(names, WAYS_TO_WRITE):
        made = f"made-{name[:2]}"
        assert passes(server, f"f={name} t={made}; mkdir $(dirname $f); {way}; cat $f") == f"{made}\n", way
        assert readable(server, name) == f"{made}\n", way
    later = machine.ready()
    assert passes(later, "mv t0 moved; cat moved/test.key t?/test.key; rm -r moved").count("made") == len(names)
    assert later.read(names[1])["content"]["data"] == "made-t1\n"
    with open(machine.root / names[1], "a") as file:
        file.write(CANARY)
    put(machine.root / "draft").rename(machine.root / names[2])
    for each in server, later:
        assert readable(each, names[1]) is None and readable(each, names[2]) is None


def test_a_file_that_goes_while_it_is_judged_pins_no_folder(machine):
    """Some keys are large, so the launcher is still reading them when the others go."""
    script = """if 1:
        import errno, os, pathlib, time
        os.mkdir("made")
        for name in "abcd":
            pathlib.Path(f"made/{name}.key").write_text("made" * 1000000)
        for turn in range(15):
            for number in range(8):
                pathlib.Path(f"made/{turn}-{number}.key").write_text("made")
            time.sleep(0.02)
            os.rename("made", "moved")
            time.sleep(0.002)
            for number in range(8):
                os.unlink(f"moved/{turn}-{number}.key")
            until = time.monotonic() + 0.05
            while time.monotonic() < until:
                try:
                    os.rmdir("moved")
                except OSError as error:
                    assert error.errno == errno.ENOTEMPTY, error
            os.rename("moved", "made")
    """
    result = sandboxed(machine).run("/usr/bin/python3", "-c", script)
    assert result["exit_code"] == 0, result.text


@pytest.mark.soak
def test_a_key_that_the_user_types_just_after_a_commands_write_is_hidden(machine):
    server = sandboxed(machine)
    for turn in range(1000 if FULL else 20):
        assert passes(server, f"echo {turn} > .env; cat .env") == f"{turn}\n"
        with open(machine.root / ".env", "a") as file:
            file.write(CANARY)
        assert readable(server, ".env") is None, turn
        (machine.root / ".env").unlink()


@pytest.mark.soak
def test_a_jobs_files_and_the_users_are_told_apart_while_both_write(machine):
    turns = 1000 if FULL else 30
    server = sandboxed(machine)
    job = server.start("sh", "-ec", f"echo > ready; for n in $(seq {turns}); do echo job $n > job-$n.pem; cat job-$n.pem; done")
    wait_for_file(machine.root / "ready")
    for turn in range(turns):
        put(machine.root / f"user-{turn}.pem", f"{CANARY} {turn}")
    assert server.finish(job)["exit_code"] == 0
    seen = passes(server, "cat *.pem 2>/dev/null || true")
    assert CANARY not in seen and seen.count("job") == turns


def test_a_file_that_both_have_open_is_hidden(machine):
    server = sandboxed(machine)
    job = server.start("sh", "-c", f"exec 3>> .env; echo job >&3; echo > ready; {gate('go')}")
    wait_for_file(machine.root / "ready")
    assert readable(server, ".env") == "job\n"
    with open(machine.root / ".env", "a") as file:
        file.write(CANARY)
    assert readable(server, ".env") is None
    put(machine.root / "go")
    assert server.finish(job)["exit_code"] == 0 and readable(server, ".env") is None


def test_a_failed_write_to_a_secret_does_not_make_the_users_next_one_a_commands(machine):
    secret = put(machine.root / ".env", "old")
    server = sandboxed(machine)
    server.start("sh", "-c", f"touch x; mv x .env; (: >> .env); echo > ready; {gate('never')}")
    wait_for_file(machine.root / "ready")
    assert readable(server, ".env") is None
    secret.write_text(CANARY)
    assert readable(server, ".env") is None


def test_the_file_that_the_users_link_leads_to_is_hidden_and_the_link_stays(machine):
    put(machine.root / "config/production")
    put(machine.root / ".env.example", "example")
    for name, target in (".env", "config/production"), (".env.test", ".env.example"), ("ca.pem", "/etc/passwd"):
        (machine.root / name).symlink_to(target)
    server = sandboxed(machine)
    fails(server, "cat .env", "cat config/production", "rm .env", "echo x >> .env", "touch x; mv x .env", "mv config moved")
    assert passes(server, "grep -q root ca.pem; cat .env.test; ! cat config/production") == "example"


def test_a_tracked_file_is_visible_while_it_is_what_head_has(each_user):
    machine = each_user
    committed(machine, {".env": "PORT=1\n", "tests/keys/a.pem": "fixture\n", "crlf.key": "one\ntwo\n"})
    (machine.root / "crlf.key").write_bytes(b"one\r\ntwo\r\n")
    server = locked(machine, files={"allowed_names": [".env"]})
    job, look = reading_job(server, machine, ".env")
    assert passes(server, "cat .env tests/keys/a.pem; wc -c < crlf.key") == "PORT=1\nfixture\n10\n"
    assert server.read("tests/keys/a.pem")["content"]["data"] == "fixture\n"
    assert passes(server, "git mv tests/keys tests/certs; sleep 0.02; cat tests/certs/a.pem") == "fixture\n"
    with open(machine.root / ".env", "a") as file:
        file.write(CANARY)
    assert readable(server, ".env") == "PORT=1\n" == look()
    result = server.read(".env")
    assert result["content"]["data"] == "PORT=1\n" and "HEAD" in result.text
    passes(server, "git add -A; git commit -qm moved")
    assert git(machine, "show", "HEAD:.env") == "PORT=1\n" and CANARY in (machine.root / ".env").read_text()
    git(machine, "commit", "-qam", "the user's")
    assert CANARY in readable(server, ".env") and CANARY in look()
    git(machine, "rm", "-q", "--cached", ".env")
    git(machine, "commit", "-qm", "no longer")
    assert readable(server, ".env") is None and look() == "" and server.poll(job)["status"] == "running"


def test_head_is_found_in_a_linked_worktree_and_in_a_nested_repository(machine):
    committed(machine, {"a.pem": "outer\n"})
    git(machine, "worktree", "add", "-q", machine.folder / "side")
    machine.root = machine.folder / "side"
    git(machine, "clone", "-q", machine.folder / "project", "nested")
    git(machine, "update-index", "--index-version", "4", cwd=machine.root / "nested")
    put(machine.root / ".env")
    put(machine.root / "nested/.env")
    server = sandboxed(machine)
    assert passes(server, "cat a.pem nested/a.pem; git status -s; git -C nested status -s") == "outer\nouter\n?? nested/\n"


@pytest.mark.parametrize("name, kept, logins", [
    (".npmrc", "registry=https://npm.example/\r\n//npm.example/:_authToken=${NPM_TOKEN}\nsave-exact = true\n",
     ["//npm.example/:_authToken=@", "_auth = @", ";//npm.example/:_password=\"@\"", "\ufeff_authToken=@", "key[]=@"]),
    ("web/.yarnrc.yml", "nodeLinker: pnp\n", ["npmAuthToken: @", "npmAuthIdent: >-\n  @", '"npmAuthToken": "@"']),
])
def test_a_package_managers_settings_lose_only_their_logins(machine, name, kept, logins):
    settings = put(machine.root / name, kept)
    server = locked(machine, files={"allowed_names": [".*"]})
    for login in logins:
        settings.write_text(login.replace("@", CANARY) + "\n" + kept)
        assert readable(server, name) == kept == server.read(name)["content"]["data"]
    settings.write_text(f"proxy=http://me:{CANARY}@proxy.example/")
    assert readable(server, name) == "proxy=http://proxy.example/"
    settings.write_text("registry=https://npm.example/q7Xk2Lm9Zp4Rt8Vw/acme/")
    assert readable(server, name) == "registry=https://npm.example/login-left-out/acme/"
    assert write(server, name, "")["status"] == "access_denied"
    fails(server, f"echo x >> {name}")


def test_a_file_that_edit_file_has_written_is_still_judged(machine):
    """It swaps two names, and the last that inotify says of the file is that it was moved away."""
    settings = put(machine.root / ".npmrc", "fund=true\n")
    server = locked(machine, files={"allowed_names": [".npmrc"]})
    assert edit(server, ".npmrc", "true", "false")["status"] == "ok"
    settings.write_text(f"_auth={CANARY}\nfund=false\n")
    assert readable(server, ".npmrc") == "fund=false\n"


@pytest.mark.parametrize("link", ["info", "info/exclude"])
def test_no_link_gets_a_file_from_outside_copied_in_as_gits_excludes(machine, link):
    git(machine, "init", "-q", "--template=")
    outside = put(machine.folder / "outside/info/exclude").parents[1]
    (machine.root / ".git" / link).parent.mkdir(exist_ok=True)
    (machine.root / ".git" / link).symlink_to(outside / link)
    put(machine.root / ".env")
    fails(sandboxed(machine), "cat .git/info/exclude", "git add -A")


def test_the_user_can_show_a_file_and_a_project_cannot(machine):
    for name in ".env", ".env.test", "certs/dev.pem", "certs/denied.pem":
        put(machine.root / name, name)
    project_file(machine.root, secrets={"show": [".env"]})
    server = sandboxed(machine, rule("fs_read", "deny", "certs/denied.pem"), secrets={"show": ["**/*.pem"]},
                       workspaces={str(machine.root): {"secrets": {"show": [".env.test"]}}})
    assert server.sh("cat .env .env.test certs/*").out == ".env.testcerts/dev.pem"
    assert '"secrets" is ignored' in machine.sonbal("doctor").stdout
    machine.configure("sandbox", enabled=True)
    assert server.sh("cat .env .env.test certs/*; echo ran").out == "ran\n"


@pytest.mark.parametrize("secrets", [["a"], {"show": ".env"}, {"shown": []}, {"show": ["{a,b}.pem"]}, {"show": [1]}])
def test_a_mistake_under_secrets_is_an_error_with_its_line(machine, secrets):
    sandboxed(machine, secrets=secrets).run("true").assert_error("sandbox_unavailable", "sandbox.json:")


def test_the_rule_that_an_earlier_init_wrote_gives_way_to_the_built_in_one(machine):
    put(machine.root / "api/.env")
    put(machine.root / "added-by-hand")
    project_file(machine.root, rules=[rule("fs_read", "deny", ".env", ".env.local", "api/.env", "added-by-hand")])
    server = locked(machine)
    passes(server, "echo mine > .env")
    assert server.sh("cat .env api/.env added-by-hand").out == "mine\n"
    assert passes(server, "rm .env; echo ran") == "ran\n"


def test_init_writes_no_list_of_secrets_and_warns_of_a_tracked_one(machine):
    committed(machine, {"api/.env": "x", ".env.example": "x"})
    put(machine.root / ".env")
    warnings = init(machine, "--no-install").stderr
    assert "git tracks api/.env" in warnings and warnings.count("git tracks") == 1
    assert json.loads((machine.root / ".sonbal/sandbox.json").read_text())["rules"] == []
    done = machine.sonbal("exec", "cat", ".env", "api/.env")
    assert (done.returncode, done.stdout) == (1, "x")


def test_many_files_that_a_command_makes_need_no_mount_and_many_of_the_users_stay_hidden(machine):
    for number in range(1100):
        put(machine.root / f"keys/{number}.pem")
    server = sandboxed(machine)
    passes(server, "mkdir made; for n in $(seq 200); do echo $n > made/$n.pem; done")
    put(machine.root / "late.pem")
    result = server.sh(f"grep -rc {CANARY} keys late.pem; cat made/* | wc -l; grep -c made/ /proc/self/mountinfo; rm -r made")
    assert (result.out, result["exit_code"]) == ("200\n0\n", 0) and not os.path.exists(machine.root / "made")


@pytest.mark.soak
@pytest.mark.skipif(not FULL, reason="only ./dev soak runs it")
def test_past_the_limit_on_secrets_the_refusal_names_the_folder(machine):
    for number in range(10_001):
        put(machine.root / f"corpus/{number}.pem")
    server = sandboxed(machine)
    server.run("true").assert_error("sandbox_unavailable", f"{machine.root}/corpus/", "show")
    machine.configure("sandbox", enabled=True, secrets={"show": ["corpus"]})
    assert readable(server, "corpus/1.pem") == CANARY
