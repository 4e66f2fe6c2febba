"""Other people's programs against the HTTP connector, directly and through nginx."""

import contextlib
import json
import re
import subprocess

import pytest
from support import clients
from support.machine import SOURCE
from support.mcp import LEGACY, MODERN
from support.processes import wait_until
from support.project import write_rules
from support.web import PING_BODY, PING_HEADERS, Endpoint, endpoint_of, listen, nginx

# These checks need prompts, resources or the suite's own fixture tools.
NOT_APPLICABLE = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
}
IN_BOTH_ERAS = ["tools-list", "dns-rebinding-protection", "server-sse-multiple-streams"]
SCENARIOS = {
    LEGACY[-1]: [*IN_BOTH_ERAS, "server-initialize", "server-session-lifecycle", "ping"],
    MODERN: [
        *IN_BOTH_ERAS,
        "http-header-validation",
        "input-required-result-unsupported-methods",
        "server-stateless",
        "caching",
    ],
}
PROXY_SETTINGS = {
    "defaults": "",
    "streaming": 'proxy_http_version 1.1; proxy_set_header Connection ""; '
    "proxy_request_buffering off;",
}


@contextlib.contextmanager
def behind_nginx(machine, web, settings):
    upstream = f"upstream localhost {{ server {web.authority}; keepalive 8; }}"
    location = f"location / {{ proxy_pass http://localhost; client_max_body_size 16m; {settings} }}"
    with nginx(machine, location, upstream) as port:
        yield Endpoint("127.0.0.1", port, web.token)


@pytest.mark.parametrize("library", clients.LIBRARIES)
def test_a_typescript_client_does_the_main_job(machine, library):
    web = listen(machine)
    clients.do_main_job(machine, library, url=web.url, token=web.token)


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_the_inspector_runs_a_command(machine, era):
    web = listen(machine)
    arguments = {"workspace_token": web.client(root=machine.root).token, "argv": ["echo", era]}
    result = clients.inspector_call(
        machine, era, "run_process", arguments, url=web.url, token=web.token
    )
    assert result["stdout"]["data"] == era + "\n"


@pytest.mark.parametrize(
    "options, sent",
    [
        ([], "Content-Length"),
        (["--http2"], "Upgrade: h2c"),
        (["--http1.0"], "HTTP/1.0"),
        (["-H", "Transfer-Encoding: chunked"], "chunked"),
        (["-H", "Expect: 100-continue", "--expect100-timeout", "200"], "100 Continue"),
    ],
)
def test_curl(machine, options, sent):
    web = listen(machine)
    headers = machine.folder / "headers"
    lines = {**PING_HEADERS, "Authorization": f"Bearer {web.token}"}.items()
    headers.write_text("".join(f"{name}: {value}\n" for name, value in lines))
    command = ["curl", "-sv", "-H", f"@{headers}", "--data-binary", "@-", *options, web.url]
    done = subprocess.run(command, input=PING_BODY, capture_output=True, **machine.options())
    assert sent in done.stderr.decode()
    assert json.loads(done.stdout)["result"]["structuredContent"]["status"] == "ok"


def test_the_guides_curl_command(machine):
    web = listen(machine)
    (script,) = re.findall(r"```sh\n(sed .*?)```", (SOURCE / "docs/http.md").read_text(), re.S)
    script = script.replace("~/.local/state/sonbal", str(machine.state))
    script = script.replace("127.0.0.1:7333", web.authority)
    assert web.url in script
    done = subprocess.run(["sh", "-c", script], capture_output=True, **machine.options())
    assert json.loads(done.stdout) == {"jsonrpc": "2.0", "id": 1, "result": {}}


def test_the_guides_nginx_block_before_a_locked_project(machine):
    write_rules(machine)
    web = endpoint_of(machine, machine.serve("run", "--http", "--port", "0"))
    (block,) = re.findall(r"```nginx\n(.*?)```", (SOURCE / "docs/http.md").read_text(), re.S)
    block = block.replace("127.0.0.1:7333", web.authority)
    assert web.authority in block
    with nginx(machine, block) as port:
        client = Endpoint("127.0.0.1", port, web.token).client(root=machine.root)
        result = client.run("wc", "-c", stdin="x" * 2000000)
        assert result.out.split() == ["2000000"] and result["sandboxed"]


@pytest.mark.parametrize("settings", PROXY_SETTINGS)
def test_nginx_carries_sessions_uploads_progress_and_disconnects(machine, settings):
    with behind_nginx(machine, listen(machine), PROXY_SETTINGS[settings]) as proxy:
        assert proxy.ask({"Authorization": None}).status == 401
        older = proxy.client(LEGACY[-1], machine.root)
        assert older.run("wc", "-c", stdin="x" * 2000000).out.split() == ["2000000"]
        modern = proxy.client()
        arguments = {"workspace_token": older.token, "argv": ["sleep", "100"], "timeout_ms": 100000}
        modern.begin_call("run_process", meta={"progressToken": 1}, **arguments)
        wire = modern.wires[0]
        modern.pump()
        assert modern.notifications and older.call("ping")["slots"]["used"] == 1
        wire.hang_up()
        wait_until(lambda: older.call("ping")["slots"]["used"] == 0, "the run to be cancelled")


@pytest.mark.parametrize("revision", SCENARIOS)
def test_the_conformance_suite(machine, revision):
    web = listen(machine)
    # The suite cannot send a token, so nginx adds it.
    settings = PROXY_SETTINGS["streaming"] + "proxy_set_header Host $http_host; "
    settings += f'proxy_set_header Authorization "Bearer {web.token}";'
    results = machine.folder / "results"
    # Running all of it once is quicker than starting it for each scenario that applies.
    options = ["--spec-version", revision, "--suite", "all", "--output-dir", results]
    with behind_nginx(machine, web, settings) as proxy:
        done = clients.program(machine, "conformance", "server", "--url", proxy.url, *options)
    assert results.exists(), done.stdout + done.stderr
    for scenario in SCENARIOS[revision]:
        (report,) = results.glob(f"server-{scenario}-[0-9]*/checks.json")
        checks = [
            each for each in json.loads(report.read_text()) if each["id"] not in NOT_APPLICABLE
        ]
        assert any(each["status"] == "SUCCESS" for each in checks), scenario
        assert [each for each in checks if each["status"] in ("FAILURE", "WARNING")] == []
