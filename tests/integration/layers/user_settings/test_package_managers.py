"""Real npm and pnpm, inside the sandbox and outside, against registries on loopback."""

import io
import json
import os
import platform
import shutil
import subprocess
import tarfile

import pytest

from support.clients import NODE
from support.machine import SOURCE
from support.origins import REMOTE, Origin, allow
from support.project import init, output_of, serving
from support.sandbox import CANARY, listing, put


def publish(registry, name, text):
    manifest = {"name": name, "version": "1.0.0"}
    archive_name = name.replace("/", "-") + ".tgz"
    with tarfile.open(registry.folder / archive_name, "w:gz") as archive:
        for file, content in ("package.json", json.dumps(manifest)), ("origin", text):
            member = tarfile.TarInfo(f"package/{file}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content.encode()))
    version = {**manifest, "dist": {"tarball": f"{registry.url}/{archive_name}"}}
    times = {"1.0.0": "2020-01-01T00:00:00.000Z"}
    document = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}, "time": times}
    put(registry.folder / name, json.dumps(document))


@pytest.mark.skipif(not NODE, reason="needs Node.js")
def test_a_scope_is_installed_from_the_users_registry_and_not_the_public_one(machine):
    with Origin(machine.folder / "public", REMOTE) as public, Origin(machine.folder / "private", REMOTE) as private:
        publish(public, "@acme/ui", "an impostor")
        publish(private, "@acme/ui", "ours")
        settings = f"registry={public.url}\n@acme:registry={private.url}\n//{private.target}/:_authToken={CANARY}\n"
        put(machine.home / ".npmrc", settings)
        put(machine.root / "package.json", '{"dependencies": {"@acme/ui": "1"}}')
        machine.configure("sandbox", enabled=False, rules=[allow(public.target, private.target)])
        printed = init(machine, "--yes", env={"PATH": f"{os.path.dirname(NODE)}:/usr/bin:/bin"}).stdout
    assert (machine.root / "node_modules/@acme/ui/origin").read_text() == "ours" and public.requests == []
    assert f"left out: {private.target} in ~/.npmrc" in printed and CANARY not in printed


@pytest.mark.parametrize("first, store", [("outside", None), ("inside", None), ("outside", "elsewhere")])
def test_pnpm_takes_turns_inside_and_outside_and_the_users_store_is_not_written(machine, first, store):
    folder = SOURCE / "tests/clients/pnpm"
    if not subprocess.check_output([SOURCE / "scripts/node-clients", folder]):
        pytest.skip("needs Node.js")
    processor = "arm64" if platform.machine() == "aarch64" else "x64"
    programs = machine.home / ".local/share/pnpm"
    programs.mkdir(parents=True)
    shutil.copy(folder / f"node_modules/@pnpm/exe.linux-{processor}/pnpm", programs)
    shell = {"PATH": f"{programs}:/usr/bin:/bin"}
    users_store = machine.folder / store if store else programs / "store"
    if store:
        put(machine.home / ".config/pnpm/config.yaml", f"storeDir: {users_store}\n")
    put(machine.root / "package.json", "{}")
    with Origin(machine.folder / "registry", REMOTE) as registry:
        put(machine.home / ".npmrc", f"registry={registry.url}\n")
        machine.configure("sandbox", enabled=False, rules=[allow(registry.target)])
        init(machine, "--yes", "--no-install", env=shell)
        server = serving(machine)
        for number, name in enumerate(["one", "two", "three"]):
            publish(registry, name, name)
            if (number % 2 == 0) == (first == "outside"):
                subprocess.run(["pnpm", "add", name], check=True, **machine.options(env=shell))
            else:
                before = listing(users_store)
                output_of(server, f"pnpm add {name}")
                assert listing(users_store) == before
    assert output_of(server, "cat node_modules/one/origin node_modules/three/origin") == "onethree"
    assert not list(machine.root.rglob(".pnpm-store"))
