"""A whole task on the real source of Express and of jsonschema, by a TypeScript client with only Sonbal's tools."""

import base64
import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from support.clients import CLIENTS, NODE, script
from support.machine import FULL, SONBAL
from support.project import init, populate
from support.sandbox import rule

EXPRESS_FILES = {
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
}
JSONSCHEMA_FILES = {
    "check.py": r"""import sys
from jsonschema import Draft7Validator
samples = {"string": "", "number": 1, "object": {}, "array": [], "boolean": True, "null": None}
names = sys.argv[1:] or [*list(samples)[:-1] * 130, "null", *list(samples)[:-1] * 130]
failed = 0
for index, name in enumerate(names, 1):
    try:
        passed = Draft7Validator({"type": name}).is_valid(samples[name])
    except Exception:
        passed = False
    failed += not passed
    print("\x1b[32mok" if passed else "\x1b[31mnot ok", f"{index}\x1b[0m - a sample of the type that is named .{name} is valid")
print("# fail", failed)
""",
    "example.py": """from wsgiref.simple_server import make_server
import jsonschema
def page(request, respond):
    respond("200 OK", [("Content-Type", "text/html")])
    return [b"<h1>It works</h1>" * jsonschema.Draft7Validator({"type": "null"}).is_valid(None)]
make_server("127.0.0.1", 3000, page).serve_forever()
""",
}
FILES = {
    ".gitignore": "node_modules\n__pycache__\n",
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


def walk(machine, files, **task):
    """Checks what is the same for every project, and returns all that the client saw."""
    root = machine.root
    copy_packages(["playwright-core"], root / "node_modules")
    populate(root, {**FILES, **files})
    programs = Path(NODE).resolve().parent
    machine.configure("sonbal", path=[str(programs), "/usr/bin", "/bin"])
    machine.configure("sandbox", enabled=False, rules=[rule("fs_read", "allow", programs.parent)])
    init(machine, "--shell", "--no-install")

    seen = script(machine, "project-walk.mjs", "sdk", command=[SONBAL, "run"], task=task)
    assert seen["definitions"] == 1 and task["name"] in seen["source"].splitlines()[0] and seen["left"] == []
    assert seen["tests"]["bytes"] > 80_000 and "not ok" not in seen["tests"]["shown"]
    assert len(seen["failures"]) == 1 and task["cure"] in seen["diff"] and seen["summary"] == "# fail 0\n"
    assert seen["listening"] and seen["heading"] == "It works\n"
    assert base64.b64decode(seen["image"]["data"]) == (root / "page.png").read_bytes()
    assert max(seen["sizes"].values()) <= 16_000, seen["sizes"]
    return seen


@pytest.mark.skipif(not NODE, reason="needs Node.js")
def test_a_model_can_find_rename_test_debug_and_see(machine):
    root = machine.root
    shutil.copytree(CLIENTS / "node_modules/express", root, dirs_exist_ok=True)
    copy_packages(["express"], root / "node_modules")
    fault = r"/\W/.test(type)"
    utils = (root / "lib/utils.js").read_text().replace("~type.indexOf('/')", fault)
    seen = walk(
        machine, {**EXPRESS_FILES, "lib/utils.js": utils},
        definition=r"exports\.normalizeType = ", glob="*.js", name="normalizeType", newName="toMediaType",
        tests="node test/types.js", debugger="node inspect test/types.js", prompt="Break on start",
        session=[(f"sb('{root.name}/lib/utils.js', LINE)", "not loaded yet"), ("cont", "break in lib/utils.js"),
                 ("exec type", "n-gage"), ("step", "function acceptParams")],
        fault=fault, cure="type.includes('/')", server="PORT=3000 node example.js",
    )
    assert seen["renamed"] == ["lib/response.js", "lib/utils.js", "test/types.js"]
    assert ".n-gage" in seen["failures"][0]["text"]
    assert "'n-gage'" in seen["debugged"][2] and "step in lib/utils.js" in seen["debugged"][3]


@pytest.mark.soak
@pytest.mark.skipif(not FULL or not NODE, reason="only ./dev soak has the time")
def test_a_model_can_do_the_same_in_python_with_coloured_output(machine):
    package = machine.root / "jsonschema"
    shutil.copytree(Path(jsonschema.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    fault = "isinstance(thing, str) and len(thing) > 4:"
    utils = (package / "_utils.py").read_text().replace("isinstance(thing, str):", fault)
    seen = walk(
        machine, {**JSONSCHEMA_FILES, "jsonschema/_utils.py": utils},
        definition=r"def ensure_list\(", glob="*.py", name="ensure_list", newName="as_list",
        tests="/usr/bin/python3 check.py", debugger="/usr/bin/python3 -m pdb check.py", prompt="(Pdb)",
        session=[("!import jsonschema", "(Pdb)"), ("break jsonschema._utils.as_list", "Breakpoint 1"),
                 ("continue", "as_list()"), ("p thing", "null"), ("step", "(Pdb)")],
        fault=fault, cure="isinstance(thing, str):", server="/usr/bin/python3 example.py",
    )
    assert len(seen["renamed"]) >= 3 and ".null" in seen["failures"][0]["text"]
    assert "'null'" in seen["debugged"][3] and "-> return thing" in seen["debugged"][4]
