"""Package managers' settings, as sandboxed commands get them."""

import configparser
import json
import tomllib
from xml.etree import ElementTree

import pytest

from support.sandbox import CANARY, passes, put, sandboxed

URL = "https://packages.example.net/simple/"
LOGIN = URL.replace("//", f"//me:{CANARY}@")

# Each file, as the user has it and as commands must find it.
FILES = {
    ".npmrc": (
        f"; {CANARY}\n@acme:registry={LOGIN} # {CANARY}\n  @my_token:registry = {URL}\n_auth={CANARY}\n"
        f"//npm.acme.test/:_authToken={CANARY}\nunknown={CANARY}\nproxy=http://me:{CANARY}@proxy\nsave-exact=true\n",
        f"@acme:registry={URL}\n  @my_token:registry = {URL}\nsave-exact=true\n",
    ),
    ".yarnrc": (f'"@acme:registry" "{URL}"\n"//x/:_authToken" "{CANARY}"\n', f'"@acme:registry" "{URL}"\n'),
    ".yarnrc.yml": (
        f"npmAuthToken: {CANARY}\nnpmScopes:\n  acme:\n    npmAuthToken:\n      {CANARY}\n"
        f"    npmRegistryServer: {URL}\n  bare:\n    npmAuthIdent: me:{CANARY}\n",
        f"npmScopes:\n  acme:\n    npmRegistryServer: {URL}\n  bare: {{}}\n",
    ),
    ".bunfig.toml": (
        f'[install.scopes]\na = {{ token = "{CANARY}", url = "{URL}" }}\n'
        f'b = {{ url = "{URL}", username = "me", password = "{CANARY},}}" }}\n',
        f'[install.scopes]\na = {{ url = "{URL}" }}\nb = {{ url = "{URL}"}}\n',
    ),
    ".config/pip/pip.conf": (
        f"[global]\nindex-url = {LOGIN}\nproxy = {CANARY}\nextra-index-url =\n  {URL}?token={CANARY}\n  {URL}\n",
        f"[global]\nindex-url = {URL}\nextra-index-url =\n  {URL}\n  {URL}\n",
    ),
    ".config/uv/uv.toml": (
        f'extra-index-url = [\n"{LOGIN}", # {CANARY}\n]\npublish-url = "{CANARY}"\n[[index]]\nurl = "{LOGIN}"\n',
        f'extra-index-url = [\n"{URL}",\n]\n[[index]]\nurl = "{URL}"\n',
    ),
    ".cargo/config.toml": (
        f'[registries.acme]\nindex = "sparse+{URL}"\ntoken = "{CANARY}"\n'
        f'credential-provider = "cargo:token-from-stdout echo {CANARY}"\n[env]\nKEY = "{CANARY}"\n',
        f'[registries.acme]\nindex = "sparse+{URL}"\n',
    ),
    ".config/go/env": (f"GOPROXY={LOGIN},{LOGIN}|direct\nGOAUTH={CANARY}\n", f"GOPROXY={URL},{URL}|direct\n"),
    ".condarc": (f"channels:\n- https://c.test/t/{CANARY}/acme\n", "channels:\n- https://c.test/acme\n"),
    ".gemrc": (f"---\n:sources:\n- {LOGIN}\n:verbose: true\n", f":sources:\n- {URL}\n"),
}

MAVEN = f"""<?xml version="1.0"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><!-- <id>{CANARY}</id> -->
  <servers><server><id>nexus</id><password><![CDATA[</server>{CANARY}]]></password></server></servers>
  <proxies/>
  <mirrors><mirror><id>nexus</id><mirrorOf>*</mirrorOf><url>{LOGIN}</url></mirror></mirrors>
  <profiles><profile><id>p</id><properties><name>{CANARY}</name></properties></profile></profiles>
</settings>
"""


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")[:-2]], ids=["clean", "windows"])
def test_registry_settings_come_along_without_their_secrets(machine, saved):
    for name, (text, _) in FILES.items():
        put(machine.home / name, saved(text))
    put(machine.home / ".m2/settings.xml", saved(MAVEN))
    put(machine.home / ".cargo/credentials.toml")
    server = sandboxed(machine)
    assert {name: passes(server, f"cat ~/{name}") for name in FILES} == {name: FILES[name][1] for name in FILES}
    maven = ElementTree.fromstring(passes(server, "cat ~/.m2/settings.xml"))
    assert [each.text for each in maven.find("mirrors/mirror")] == ["nexus", "*", URL]
    assert CANARY not in passes(server, "grep -rh '' ~")


def test_a_token_in_a_registrys_path_stays_outside_and_the_host_stays(machine):
    tokens = ["q7Xk2Lm9Zp4Rt8Vw", "0f3a9c1e-77b2-4d05-a6e8-5c2b91d4f7aa", "pQzXvBnRtLkWmJhGyTcD"]
    secret = [f"https://r.test/{token}/acme/" for token in tokens]
    secret += ["https://npm.fury.io/plainword/acme/", "https://r.test/priv/plainword/acme/"]
    plain = ["https://npm.fury.io/acme/", "https://r.test/api/v4/projects/12345678/MyCompanyPrivateNpmFeed/"]
    put(machine.home / ".npmrc", "".join(f"@s{n}:registry={url}\n" for n, url in enumerate(secret + plain)))
    result = sandboxed(machine).sh("cut -d= -f2 ~/.npmrc; false npm")
    for token in *tokens, "plainword":
        secret = [url.replace(token, "login-left-out") for url in secret]
    assert result.out.split() == secret + plain and "r.test in ~/.npmrc" in result.text
    assert str(machine.config / "sandbox.json") in result.text


def test_the_registries_of_a_workspace_above_the_root_apply(machine):
    put(machine.root / "package.json", '{"workspaces": ["web"]}')
    put(machine.root / ".npmrc", f"@acme:registry={LOGIN}\n")
    machine.root = put(machine.root / "web/package.json", "{}").parent
    assert passes(sandboxed(machine), "cat ~/.npmrc") == f"@acme:registry={URL}\n"


@pytest.mark.parametrize("name", ["@acme/ui", "ui"])
def test_another_member_of_a_workspace_above_the_root_is_never_fetched(machine, name):
    put(machine.home / ".npmrc", "registry=http://public.test/\nupdate-notifier=false\naudit=false\n")
    top = put(machine.root / "package.json", '{"workspaces": ["parts/*"]}')
    put(machine.root / "parts/ui/package.json", json.dumps({"name": name, "version": "1.0.0"}))
    machine.root = put(machine.root / "parts/web/package.json", json.dumps({"dependencies": {name: "*"}})).parent
    result = sandboxed(machine).sh("npm install --fetch-retries=0")
    assert result["exit_code"] == 1 and "network_denied" not in result, result.text
    assert f"the workspace of {top} is outside the project" in result.text


def test_a_failed_command_names_the_logins_that_its_program_went_without(machine):
    put(machine.home / ".npmrc", FILES[".npmrc"][0])
    put(machine.home / ".m2/settings.xml", MAVEN)
    server = sandboxed(machine)
    text = server.sh("false && npm install").text
    assert "npm.acme.test in ~/.npmrc" in text and "nexus" not in text and CANARY not in text
    assert "nexus in ~/.m2/settings.xml" in server.sh("false && ./mvnw test").text
    assert "logins" not in server.sh("false").text + server.sh("true npm").text


def test_a_commands_own_settings_stay_in_a_file_that_its_program_still_reads(machine):
    pip = put(machine.home / ".config/pip/pip.conf", "[global]\nindex-url = https://old.test/\n")
    cargo = put(machine.home / ".cargo/config.toml", "[net]\noffline = true\n")
    server = sandboxed(machine)
    passes(server, "echo 'timeout = 5' >>~/.config/pip/pip.conf; printf 'retry = 1\n[build]\njobs = 2\n' >>~/.cargo/config.toml")
    pip.write_text(f"[global]\nindex-url = {URL}\n[install]\npre = true\n")
    cargo.unlink()
    parsed = configparser.ConfigParser()
    parsed.read_string(passes(server, "cat ~/.config/pip/pip.conf"))
    assert dict(parsed["global"]) == {"index-url": URL, "timeout": "5"} and parsed["install"]["pre"] == "true"
    assert tomllib.loads(passes(server, "cat ~/.cargo/config.toml")) == {"net": {"retry": 1}, "build": {"jobs": 2}}


def test_a_file_that_cannot_be_carried_is_named_in_each_result(machine):
    (machine.home / ".npmrc").write_bytes(f"registry={URL}\n".encode("utf-16"))
    assert "/.npmrc do not apply here, because it is not UTF-8" in sandboxed(machine).run("true").text


def test_a_gradle_script_that_chooses_repositories_is_replaced_by_one_that_fails(machine):
    put(machine.home / ".gradle/init.d/mirror.gradle", f"repositories {{ maven {{ password '{CANARY}' }} }}")
    put(machine.home / ".gradle/init.gradle", "println 'hello'")
    (script,) = passes(sandboxed(machine), "grep -rh '' ~/.gradle").splitlines()
    assert script.startswith("throw new GradleException(") and "sonbal allow --read" in script


def test_a_pnpm_store_outside_the_home_has_a_private_one_in_its_place(machine):
    store = put(machine.folder / "store/v11/index").parents[1]
    put(machine.home / ".config/pnpm/config.yaml", f"storeDir: {store}\n")
    assert passes(sandboxed(machine), f"echo new >{store}/file; grep -rh '' {store}") == "new\n"
    assert not (store / "file").exists()


@pytest.mark.parametrize("script", ["echo new >> node_modules/a/index.js", "cd node_modules/a; echo new | tee -a ../a/index.js"])
def test_editing_an_installed_package_leaves_the_users_store_alone(machine, script):
    stored = put(machine.home / "store/file", "old\n")
    stored.chmod(0o755)
    installed = machine.root / "node_modules/.pnpm/a/index.js"
    installed.parent.mkdir(parents=True)
    installed.hardlink_to(stored)
    (machine.root / "node_modules/a").symlink_to(".pnpm/a")
    passes(sandboxed(machine), script)
    assert (stored.read_text(), installed.read_text()) == ("old\n", "old\nnew\n")
    assert installed.stat().st_mode == stored.stat().st_mode and len(list(installed.parent.iterdir())) == 1
