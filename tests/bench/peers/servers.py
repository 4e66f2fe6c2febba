"""Each server, behind the same few calls. All get one client, which checks no schema."""

import abc
import itertools
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

from support.machine import SONBAL, Machine
from support.mcp import LEGACY
from support.project import init

HERE = Path(__file__).resolve().parent
NODE = os.environ["SONBAL_NODE"]
# npm's `codex` is a Node.js script that starts this program.
(CODEX,) = HERE.glob("node_modules/@openai/codex-*/vendor/*/bin/codex")
# Without this profile the workspace would be read-only.
CODEX_SANDBOX = ["sandbox", "--permission-profile", ":workspace"]

Message = dict[str, Any]


class Contender:
    """A server on stdio, with the machine's scratch HOME and its default settings."""

    name: str
    command: list[str]
    variables: dict[str, str] = {}
    is_server = True

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.numbers = itertools.count(1)
        if self.is_server:
            self.launch(self.command)
            self.greet()

    def launch(self, command: list[str]) -> None:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with open(self.machine.folder / "log", "ab") as log:
            options = self.machine.options(env=self.variables, stderr=log, **streams)
            self.process: subprocess.Popen[bytes] = subprocess.Popen(command, **options)
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout

    def greet(self) -> None:
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion=LEGACY[-1], capabilities={}, clientInfo=client)
        self.send({"method": "notifications/initialized"})
        self.ask("tools/list")

    def send(self, message: Message) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.input.flush()

    def begin(self, method: str, **params: object) -> int:
        number = next(self.numbers)
        self.send({"id": number, "method": method, "params": params})
        return number

    def result(self, number: int) -> Message:
        for line in self.output:
            if (message := json.loads(line)).get("id") == number:
                return dict(message["result"])
        raise EOFError(f"{self.name} has gone: {(self.machine.folder / 'log').read_text()[-2000:]}")

    def ask(self, method: str, **params: object) -> Message:
        return self.result(self.begin(method, **params))

    def call(self, tool: str, **arguments: object) -> Message:
        return self.ask("tools/call", name=tool, arguments=arguments)

    def succeeded(self, result: Message) -> bool:
        """Whether the command that gave this result has exited with 0. It may ask the server."""
        return not result.get("isError")

    def begin_command(self, line: str) -> int:
        """Asks for a line to be run by /bin/sh, and answered when it has ended."""
        return self.begin("tools/call", name="run_command", arguments={"command": line})

    def begin_program(self, path: str) -> int:
        """Asks for a program in the quickest way that the server has."""
        return self.begin_command(path)

    def begin_lasting(self, line: str) -> int:
        """Starts a line that does not end, and returns what stop() takes."""
        return self.begin_command(line)

    def stop(self, handle: int) -> None:
        """The server's own way to end a command."""
        self.send({"method": "notifications/cancelled", "params": {"requestId": handle}})


class FileTools(Contender, abc.ABC):
    """A server with tools for files. Each method returns the result that completes the task."""

    @classmethod
    def prepare(cls, machine: Machine) -> None:
        """Sets the project up, once its files exist and before the server starts."""

    @abc.abstractmethod
    def read(self, path: Path) -> Message: ...

    @abc.abstractmethod
    def edit(self, path: Path, old: str, new: str) -> Message: ...

    @abc.abstractmethod
    def search(self, pattern: str) -> Message: ...


class Sonbal(Contender):
    """Its start includes the two calls that take a token."""

    name = "Sonbal"
    command = [str(SONBAL)]

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        prepared = self.rotate()
        self.token = self.rotate(operation_id=prepared["operation_id"])["workspace_token"]

    def rotate(self, **arguments: object) -> Message:
        arguments["root"] = str(self.machine.root)
        result = self.ask("tools/call", name="rotate_workspace_token", arguments=arguments)
        return dict(result["structuredContent"])

    def succeeded(self, result: Message) -> bool:
        return bool(result["structuredContent"].get("exit_code") == 0)

    def begin_run(self, *argv: str) -> int:
        arguments = {"workspace_token": self.token, "argv": argv}
        return self.begin("tools/call", name="run_process", arguments=arguments)

    def begin_command(self, line: str) -> int:
        return self.begin_run("/bin/sh", "-c", line)

    def begin_program(self, path: str) -> int:
        return self.begin_run(path)


class SandboxedSonbal(Sonbal):
    name = "Sonbal, sandboxed"

    def __init__(self, machine: Machine) -> None:
        machine.configure("sandbox", enabled=True)
        super().__init__(machine)


class SonbalRun(FileTools):
    """The recommended mode: the sandbox, undo, limits, the event log and kept output are all on."""

    name = "`sonbal run`"
    command = [str(SONBAL), "run"]

    @classmethod
    def prepare(cls, machine: Machine) -> None:
        init(machine, "--shell", "--yes")

    def read(self, path: Path) -> Message:
        return self.call("read_file", path=str(path))

    def edit(self, path: Path, old: str, new: str) -> Message:
        return self.call("edit_file", path=str(path), old_string=old, new_string=new)

    def search(self, pattern: str) -> Message:
        return self.call("search_files", pattern=pattern)


class Commands(Contender):
    name = "mcp-server-commands"
    command = [NODE, str(HERE / "node_modules/.bin/mcp-server-commands")]


class DesktopCommander(FileTools):
    """Telemetry and onboarding are off, and the shell is /bin/sh, so that none costs it time."""

    name = "desktop-commander"
    command = [NODE, str(HERE / "node_modules/.bin/desktop-commander"), "--no-onboarding"]
    variables = {"DESKTOP_COMMANDER_DISABLE_TELEMETRY": "1"}

    def begin_command(self, line: str, wait_ms: int = 50_000) -> int:
        arguments = {"command": line, "timeout_ms": wait_ms, "shell": "/bin/sh"}
        return self.begin("tools/call", name="start_process", arguments=arguments)

    def succeeded(self, result: Message) -> bool:
        """Its result has no exit code, and is the same for a command that failed."""
        if result.get("isError") or "has finished" not in result["content"][0]["text"]:
            return False
        arguments = {"pid": self.pid_of(result)}
        later = self.ask("tools/call", name="read_process_output", arguments=arguments)
        return "Process completed with exit code 0" in later["content"][0]["text"]

    def begin_lasting(self, line: str) -> int:
        return self.pid_of(self.result(self.begin_command(line, wait_ms=1)))

    @staticmethod
    def pid_of(result: Message) -> int:
        text = result["content"][0]["text"]
        return int(text.removeprefix("Process started with PID ").split()[0])

    def stop(self, handle: int) -> None:
        self.ask("tools/call", name="force_terminate", arguments={"pid": handle})

    def read(self, path: Path) -> Message:
        return self.call("read_file", path=str(path))

    def edit(self, path: Path, old: str, new: str) -> Message:
        return self.call("edit_block", file_path=str(path), old_string=old, new_string=new)

    def search(self, pattern: str) -> Message:
        """Its search answers before it has ended, so this asks again each millisecond until it has."""
        options = {"searchType": "content", "ignoreCase": False, "contextLines": 0}
        result = self.call("start_search", path=str(self.machine.root), pattern=pattern, **options)
        session = result["content"][0]["text"].splitlines()[0].split()[-1]
        while not result.get("isError") and "Status: COMPLETED" not in result["content"][0]["text"]:
            time.sleep(0.001)
            result = self.call("get_more_search_results", sessionId=session)
        return result


class SandboxRuntime(Contender):
    """As a library in a lasting process, which is its quickest form. See sandbox-runtime.mjs."""

    name = "sandbox-runtime"
    command = [NODE, str(HERE / "sandbox-runtime.mjs")]


class CodexSandbox(Contender):
    """It is no server: each command starts the native `codex sandbox`, which `process` then is."""

    name = "`codex sandbox`"
    command = [str(CODEX), *CODEX_SANDBOX, "--"]
    is_server = False

    def begin_run(self, *argv: str) -> int:
        self.launch([*self.command, *argv])
        return self.process.pid

    def begin_command(self, line: str) -> int:
        return self.begin_run("/bin/sh", "-c", line)

    def begin_program(self, path: str) -> int:
        return self.begin_run(path)

    def result(self, number: int) -> Message:
        with self.process:
            while os.read(self.output.fileno(), 1 << 16):
                pass
        return {"isError": self.process.returncode != 0}

    def stop(self, handle: int) -> None:
        self.process.terminate()


CONTENDERS = [Sonbal, Commands, DesktopCommander, SandboxedSonbal, SandboxRuntime, CodexSandbox]
WITH_FILE_TOOLS: list[type[FileTools]] = [SonbalRun, DesktopCommander]
