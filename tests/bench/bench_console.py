"""How soon the console's page shows a job's line, and what an open page costs a server."""

import json
import statistics
from contextlib import closing
from typing import Iterator

from bench_core import round_trip
from figures import Figure
from support.console import Browser, chromium, console
from support.machine import Machine

LINES = 40
ROUNDS = 8
CALLS = 1500

STAMPS = """
import random, sys, time
for _ in range(int(sys.argv[1])):
    time.sleep(0.1 + random.random() / 10)
    print(time.time() * 1000, flush=True)
"""

# The first lines come before the page has found the job, so they do not count.
WATCH_OUTPUT = """await page.evaluate(() => {
    window.delays = [];
    const output = document.getElementById("output");
    new MutationObserver(() => output.lastChild && window.delays.push(Date.now() - parseFloat(output.lastChild.textContent)))
        .observe(output, {childList: true});
})"""

TYPE_FILTER = """return page.evaluate(() => {
    const filter = document.getElementById("filter");
    return ["g", "goal-1", "goal-17", "no such", ""].map((text) => {
        const began = performance.now();
        filter.value = text;
        filter.dispatchEvent(new Event("input"));
        return document.body.offsetHeight && performance.now() - began;
    });
})"""


def line_delay(browser: Browser) -> Iterator[Figure]:
    with closing(Machine()) as machine, closing(machine.ready()) as server, console(machine) as running:
        browser.open(running.url)
        browser.run(WATCH_OUTPUT)
        server.start("/usr/bin/python3", "-c", STAMPS, str(LINES + 5))
        browser.sees("#job-list", "succeeded")
        delays = browser.run("return page.evaluate(() => window.delays.slice(3))")
        yield Figure("A job's line reaches the page, median", statistics.median(delays), "ms", None, 100)
        yield Figure("The same, slowest", max(delays), "ms", None, 100)

        event = {"time": "2026-01-01T00:00:00.000Z", "event": "execution", "root": str(machine.root)}
        with (machine.state / "events.jsonl").open("a") as log:
            log.writelines(json.dumps({**event, "argv": ["make", f"goal-{n}"]}) + "\n" for n in range(10_000))
        server.start("yes", label="flood")
        browser.press("flood yes")
        browser.sees("#entry-list", "goal-9999")
        yield Figure("Filtering 10,000 events beside a job that floods, slowest", max(browser.run(TYPE_FILTER)), "ms")


def cost(browser: Browser) -> Figure:
    times: dict[bool, list[float]] = {True: [], False: []}
    for is_open in [True, False, False, True] * (ROUNDS // 2):
        with closing(Machine()) as machine, closing(machine.ready()) as server, console(machine) as running:
            browser.open(running.url if is_open else "about:blank")
            if is_open:
                browser.sees("#facts", "Sandbox")
            times[is_open].append(round_trip(server, "run_process", '"exit_code":0', CALLS, argv=["/bin/true"])[0])
    watched, alone = statistics.median(times[True]), statistics.median(times[False])
    return Figure("`run_process` with the page open, against closed", watched, "ms", alone, 1.05)


def measure() -> Iterator[Figure]:
    with chromium() as browser:
        yield from line_delay(browser)
        yield cost(browser)
