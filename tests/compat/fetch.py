"""Gets a project's source with the registry's ordinary client. Each function fills an empty folder."""

import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / "build/compat"


def run(folder: Path, *command: object) -> str:
    done = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"compat: {command[0]} failed in {folder}:\n{done.stdout}{done.stderr}")
    return done.stdout


def source_options() -> list[str]:
    """Has apt keep an index of sources in the cache, so that the system's settings stay as they are."""
    folder = CACHE / "apt"
    places = [f"Etc::SourceList={folder}/sources.list", "Etc::SourceParts=-", f"State::Lists={folder}/lists"]
    options = [f"-oDir::{place}" for place in [*places, f"Cache={folder}"]]
    if not list(folder.glob("lists/*Sources*")):
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        form = "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(REPO_URI) bookworm main"
        known = run(folder, "apt-get", "indextargets", "--format", form, "Label: Debian", "Created-By: Packages")
        if not known:
            raise SystemExit("compat: apt knows no Debian mirror; run this on Debian, after apt-get update")
        (folder / "sources.list").write_text(known.splitlines()[0] + "\n")
        run(folder, "apt-get", *options, "update")
    return options


def debian_source(package: str, target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), "apt-get", *source_options(), "source", package)
        (source,) = (each for each in Path(scratch).iterdir() if each.is_dir())
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


def debian_crate(package: str, target: Path) -> None:
    """Debian's package of a Rust library is its source, with the tests."""
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), "apt-get", "download", package)
        run(Path(scratch), "dpkg-deb", "-x", *Path(scratch).glob("*.deb"), ".")
        (source,) = Path(scratch).glob("usr/share/cargo/registry/*")
        shutil.copytree(source, target, dirs_exist_ok=True)


def npm_package(package: str, target: Path) -> None:
    """These packages are published with their tests, of whose tools only tape is needed."""
    archive = run(target, "npm", "pack", "--silent", package).strip()
    run(target, "tar", "xf", archive, "--strip-components=1")
    (target / archive).unlink()
    run(target, "npm", "pkg", "delete", "devDependencies")
    run(target, "npm", "install", "--ignore-scripts", "--save-dev", "tape@5.9.0")


def conda_package(package: str, target: Path) -> None:
    """A package of pure Python that has its tests."""
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), "micromamba", "create", "-qy", "-p", "./env", "-c", "conda-forge", package)
        name = package.partition("=")[0]
        source = next(Path(scratch).glob(f"env/lib/python3*/site-packages/{name}"))
        for folder in source, source.with_name("tlz"):
            shutil.copytree(folder, target / folder.name, ignore=shutil.ignore_patterns("__pycache__"))
        (target / "setup.cfg").touch()
