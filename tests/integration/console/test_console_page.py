"""The console's page, in Chromium. Buttons are pressed with the keyboard."""

import json
import socket

import pytest

from support.console import chromium, console
from support.host_tools import grant, succeeds
from support.processes import wait_until
from support.project import command, locked, write
from support.sandbox import put

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as each:
        yield each


def test_a_person_watches_answers_stops_and_undoes(machine, browser):
    put(machine.root / "notes.txt", "mine\n")
    with console(machine) as running:
        browser.open(running.url)
        browser.sees("#welcome", "No server is running")
        assert running.token not in browser.run("return page.url()")

        grant(machine, "deploy", "echo deployed", "--ask")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        for words in ["docs.example.net"], ["--port", str(port)]:
            succeeds(machine, "allow", *words)
        server = locked(machine, commands={"shell": True})
        for part in "stdio: ready", "docs.example.net", "On", "deploy", f"localhost:{port}":
            browser.sees("#facts", part)
        assert browser.run("return page.locator('#facts a').getAttribute('href')") == f"http://localhost:{port}/"

        line = f"printf '\\033[31m{MARKUP}\\033[0m\\n10%%\\r99%%\\n'; sleep 100"
        jobs = [server.call("start_process", command=line, label=label)["job_id"] for label in (MARKUP, "two", "three")]
        assert browser.sees("#output", "99%") == f"{MARKUP}\n99%\n"
        assert "CPU" in browser.sees("#job-list li", "iB")
        browser.press("Stop two")
        browser.sees("#job-list li:has-text('two')", "stopped")
        assert [server.call("poll_process", job_id=job)["status"] for job in jobs] == ["running", "cancelled", "running"]
        browser.press("Stop all")
        browser.press("Stop all", within="dialog")
        wait_until(lambda: {server.call("poll_process", job_id=job)["status"] for job in jobs} == {"cancelled"}, "all")

        for answer, code in ("Deny", 126), ("Allow", 0):
            call = server.begin_run("deploy", f"{answer}{MARKUP}\u202e")
            assert "\u202e" not in browser.sees("#questions", answer + MARKUP)
            assert browser.run("return page.title()").startswith("(1)")
            browser.press(answer, within="#questions")
            assert server.result(call)["exit_code"] == code
        browser.run("await page.waitForFunction(() => document.title === 'Sonbal')")

        command(server, f"echo '{MARKUP}' > notes.txt; echo new > '<b>.txt'")
        write(server, "other.md", "kept")
        step = json.loads(succeeds(machine, "history", "--json"))["steps"][-2]["step"]
        browser.press("Refusals")
        browser.sees("#entry-list", "deploy")
        assert "echo" not in browser.sees("#entry-list")
        browser.press("Steps")
        browser.press(f"Diff step {step}")
        assert "-mine" in browser.sees("dialog", f"+{MARKUP}")
        browser.press("Undo…")
        assert "<b>.txt" in browser.sees("dialog", "To restore")
        browser.press("Cancel")
        assert (machine.root / "<b>.txt").exists()
        browser.press(f"Undo step {step}")
        browser.press(f"Undo step {step}", within="dialog")
        browser.sees("#entry-list", f"Undo of step {step}")
        assert (machine.root / "notes.txt").read_text() == "mine\n" and not (machine.root / "<b>.txt").exists()
        assert (machine.root / "other.md").exists()

        assert browser.run("return page.locator('main img, main b, #questions img').count()") == 0
        widths = "page.evaluate(() => document.documentElement.scrollWidth)"
        assert browser.run(f"await page.setViewportSize({{width: 360, height: 700}}); return {widths}") == 360


def test_the_page_shows_nothing_without_its_token(machine, server, browser):
    with console(machine) as running:
        for url in running.url.partition("#")[0], running.url[:-1]:
            browser.open(url)
            assert "project" not in browser.sees("body", "This page needs its token")


def test_the_page_reconnects_and_keeps_few_rows_of_many(machine, server, browser):
    event = {"v": 1, "time": "2026-01-01T00:00:00.000Z", "event": "execution", "root": str(machine.root), "exit_code": 0}
    with (machine.state / "events.jsonl").open("a") as log:
        log.writelines(json.dumps({**event, "argv": ["make", f"goal-{n}-"]}) + "\n" for n in range(10_000))
    server.start("yes", "a line of a job that floods")
    with console(machine) as running:
        browser.run("""await page.addInitScript(() => {
            window.WebSocket = class extends WebSocket { constructor(url) { super(url); window.latest = this; } }; })""")
        browser.open(running.url)
        browser.sees("#output", "not shown")
        browser.sees("#entry-list", "goal-9999-")
        assert browser.run("return page.locator('*').count()") < 2000
        browser.run("await page.keyboard.press('/'); await page.keyboard.type('make goal-17-')")
        browser.sees("#entry-list", "goal-17-")
        assert browser.run("return page.locator('#entry-list li').count()") == 1
        browser.run("await page.locator('#filter').fill('afterwards'); await page.evaluate(() => window.latest.close())")
        server.run("echo", "afterwards")
        browser.sees("#entry-list", "echo afterwards")
        assert len(browser.sees("#output")) < 200_000
    browser.sees("#connection", "Reconnecting")


def test_a_command_shows_while_it_runs_and_can_be_stopped(machine, server, browser):
    with console(machine) as running:
        browser.open(running.url)
        call = server.begin_run("sh", "-c", "until false; do sleep 1; done")
        assert "until" in browser.sees("#entry-list li", "no ending yet")
        browser.press("Stop all")
        browser.press("Stop all", within="dialog")
        assert server.result(call)["status"] == "cancelled"
        assert browser.sees("#entry-list", "stopped").count("until") == 1
