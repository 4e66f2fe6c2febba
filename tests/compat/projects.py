"""The real projects that `./dev compat` builds and tests, and where each comes from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from fetch import conda_package, debian_crate, debian_source, npm_package


@dataclass
class Project:
    """`script` is a bash line that builds it and runs its own tests. `outcomes` is a regular
    expression for what the output says of those tests, without any times."""

    name: str
    kind: str
    fetch: Callable[[str, Path], None]
    package: str
    script: str
    outcomes: str


# Debian's Python is the one that has pytest. Caches go in the project, so that each run is cold.
PYTEST = "/usr/bin/python3 -m pytest -v"
PYTEST_OUTCOMES = r"^\S+::\S+ [A-Z]+"
WHEEL = "/usr/bin/python3 setup.py -q bdist_wheel"
GO = "export GOCACHE=$PWD/cache GOPATH=$PWD/path GOFLAGS=-mod=mod; go build && go test -vet=off -v"
GO_OUTCOMES = r"--- [A-Z]+: \S+"
CARGO_OUTCOMES = r"^test .* \.\.\. \w+"
TAPE = "npx tape 'test/**/*.js'"
TAP_OUTCOMES = r"^(?:not )?ok \d+|^# (?:tests|pass|fail) +\d+"
JUNIT_SUITES = " ".join(
    f"org.junit.{name}"
    for name in ["tests.running.classes.AllClassesTests", "rules.TempFolderRuleTest"]
)
JUNIT = (
    "export CLASSPATH=out:/usr/share/java/hamcrest.jar:src/test/resources; mkdir out && "
    "javac -nowarn -encoding ISO-8859-1 -d out -sourcepath src/main/java:src/test/java "
    f"$(for name in {JUNIT_SUITES}; do echo src/test/java/${{name//.//}}.java; done) && "
    f"java org.junit.runner.JUnitCore {JUNIT_SUITES}"
)

PROJECTS = [
    Project("libyaml", "C, autotools", debian_source, "libyaml",
            "./bootstrap && ./configure -q --disable-static CFLAGS=-O0 && make -s check",
            r"^(?:PASS|FAIL|SKIP|ERROR): \S+"),
    Project("cJSON", "C, CMake", debian_source, "cjson",
            "cmake -B build -DENABLE_CUSTOM_COMPILER_FLAGS=OFF && cmake --build build && ctest --test-dir build",
            r"Test +#\d+: \S+ \.+\W*[A-Za-z]+"),
    Project("tllist", "C, meson", debian_source, "tllist",
            "meson setup build && meson test -C build", r"^(?:Ok|Fail|Skipped|Timeout): +\d+"),
    Project("minimist", "Node", npm_package, "minimist@1.2.8", TAPE, TAP_OUTCOMES),
    Project("shell-quote", "Node", npm_package, "shell-quote@1.8.1", TAPE, TAP_OUTCOMES),
    Project("toml", "Python", debian_source, "python-toml",
            f"{WHEEL} && {PYTEST} tests -k 'not numpy and not valid_tests'", PYTEST_OUTCOMES),
    Project("iniconfig", "Python", debian_source, "python-iniconfig", f"PYTHONPATH=src {PYTEST}", PYTEST_OUTCOMES),
    Project("toolz", "Python", conda_package, "toolz=1.0.0", f"{PYTEST} toolz", PYTEST_OUTCOMES),
    Project("uuid", "Go", debian_source, "golang-github-google-uuid", GO, GO_OUTCOMES),
    Project("pflag", "Go", debian_source, "golang-github-spf13-pflag", GO, GO_OUTCOMES),
    Project("fnv", "Rust", debian_source, "rust-fnv", "cargo test --offline", CARGO_OUTCOMES),
    Project("itoa", "Rust", debian_crate, "librust-itoa-dev", "cargo test --offline", CARGO_OUTCOMES),
    Project("JUnit", "Java", debian_source, "junit4", JUNIT, r"^OK \(\d+ tests\)|^Tests run: .*|^\d+\) \S+"),
]
