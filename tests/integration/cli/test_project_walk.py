"""A whole task on Express's real source, by a TypeScript client that has only the tools of `sonbal run`."""

import base64
import json
import shutil
from pathlib import Path

import pytest

from support.clients import CLIENTS, NODE, script
from support.machine import SONBAL
from support.project import init, populate
from support.sandbox import rule

FILES = {
    ".gitignore": "node_modules\n",
    "test/types.js": """const {types} = require('mime-types');
const utils = require('../lib/utils');
const all = Object.keys(types).filter((name) => /^\\w+$/.test(name));
all.splice(all.length / 2, 0, 'n-gage');
const names = process.argv[2] ? [process.argv[2]] : all;
const failed = names.filter((name, index) => {
  const passed = utils.normalizeType(name).value === types[name];
  console.log(`${passed ? 'ok' : 'not ok'} ${index + 1} - the media type of a file that ends in .${name} is ${types[name]}`);
  return !passed;
});
console.log(`# fail ${failed.length}`);
""",
    "example.js": """require('./index')()
  .get('/', (request, response) => response.format({html: () => response.send('<h1>It works</h1>')}))
  .listen(process.env.PORT);
""",
    "screenshot.js": """(async () => {
  const executablePath = require('child_process').execSync('command -v chromium').toString().trim();
  const browser = await require('playwright-core').chromium.launch({executablePath, args: ['--disable-gpu']});
  const page = await browser.newPage({viewport: {width: 320, height: 200}});
  await page.goto(`http://localhost:${process.argv[2]}/`);
  await page.screenshot({path: 'page.png'});
  console.log(await page.textContent('h1'));
  await browser.close();
})();
""",
}


def copy_packages(names, folder):
    """Copies installed packages, with all that they depend on."""
    for name in names:
        source = CLIENTS / "node_modules" / name
        if source.exists() and not (folder / name).exists():
            shutil.copytree(source, folder / name)
            for manifest in [source / "package.json", *source.glob("node_modules/*/package.json")]:
                copy_packages(json.loads(manifest.read_text()).get("dependencies", {}), folder)


@pytest.mark.skipif(not NODE, reason="needs Node.js")
def test_a_model_can_find_rename_test_debug_and_see(machine):
    root = machine.root
    shutil.copytree(CLIENTS / "node_modules/express", root, dirs_exist_ok=True)
    copy_packages(["express", "playwright-core"], root / "node_modules")
    utils = (root / "lib/utils.js").read_text()
    populate(root, {**FILES, "lib/utils.js": utils.replace("~type.indexOf('/')", r"/\W/.test(type)")})
    programs = Path(NODE).resolve().parent
    machine.configure("sonbal", path=[str(programs), "/usr/bin", "/bin"])
    machine.configure("sandbox", enabled=False, rules=[rule("fs_read", "allow", programs.parent)])
    init(machine, "--shell", "--no-install")

    seen = script(machine, "project-walk.mjs", "sdk", command=[SONBAL, "run"])
    assert seen["definitions"] == 1 and seen["source"].startswith("exports.normalizeType = function")
    assert (seen["renamed"], seen["left"]) == (["lib/response.js", "lib/utils.js", "test/types.js"], [])
    assert seen["tests"]["bytes"] > 80_000 and "not ok" not in seen["tests"]["shown"]
    assert len(seen["failures"]) == 1 and ".n-gage" in seen["failures"][0]["text"]
    assert "'n-gage'" in seen["argument"] and "step in lib/utils.js" in seen["step"]
    assert "+  return type.includes('/')\n" in seen["diff"] and seen["summary"] == "# fail 0\n"
    assert seen["listening"] and seen["heading"] == "It works\n"
    assert base64.b64decode(seen["image"]["data"]) == (root / "page.png").read_bytes()
    assert max(seen["sizes"].values()) <= 16_000, seen["sizes"]
