// Drives Debian's Chromium for a test. Each line of input is the body of an async function, as a JSON
// string, which sees `browser`, `page` and `problems`. Each line of output is its value or its error.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const AsyncFunction = (async () => {}).constructor;
const browser = await chromium.launch({
  executablePath: "/usr/bin/chromium",
  // It reaches nothing but loopback.
  args: ["--no-proxy-server", "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const page = await browser.newPage({ viewport: { width: 1200, height: 860 }, locale: "en-GB" });
const problems = [];
page.setDefaultTimeout(30_000);
page.on("pageerror", (error) => problems.push(error.message));
page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && problems.push(message.text()));

for await (const line of createInterface({ input: process.stdin })) {
  const run = new AsyncFunction("browser", "page", "problems", JSON.parse(line));
  const outcome = await run(browser, page, problems).then(
    (value) => ({ value: value ?? null }),
    async (error) => ({ error: `${error.message}\n${(await page.locator("body").innerText()).replace(/\s+/g, " ").slice(0, 2000)}` }),
  );
  console.log(JSON.stringify(outcome));
}
await browser.close();
