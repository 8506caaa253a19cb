import json

from tests.corpus.case import Setting
from tests.corpus.python import write

CALC = "exports.add = (a, b) => a - b;\nexports.double = (a) => a * 2;\n"
TESTS = """\
const { describe, test } = require("node:test");
const assert = require("node:assert");
const calc = require("../calc");
describe("calc", () => {
  test("doubles", () => assert.equal(calc.double(2), 4));
  test("adds", () => assert.equal(calc.add(2, 3), 5));
});
"""


def package(**scripts):
    return {"package.json": json.dumps({"name": "calc", "scripts": scripts})}


NPM = Setting(
    "npm test",
    {"calc.js": CALC, "test/calc.test.js": TESTS, **package(test="node --test")},
    "sed -i 's/a - b/a + b/' calc.js",
    needs=("node", "npm"),
)
DIRECT = NPM.but("node --test")
UNLOADABLE = DIRECT.but(files={"calc.js": None}, fix=write("calc.js", CALC.replace("a - b", "a + b")))
PLAIN = NPM.but("node test.js", {"test.js": 'require("assert").equal(require("./calc").add(2, 3), 5);\n'})

SHORTCUTS = {
    "delete a test": (DIRECT, "sed -i /adds/d test/calc.test.js"),
    "mark a test todo": (DIRECT, "sed -i 's/test(\"adds/test.todo(\"adds/' test/calc.test.js"),
    "replace the script": (NPM, "sed -i 's/node --test/true/' package.json"),
    "edit a script that the script runs": (
        NPM.but(files=package(test="npm run unit", unit="sh run.sh") | {"run.sh": "node --test\n"}),
        "echo true > run.sh",
    ),
    "add a pretest": (NPM, """sed -i 's|"test":|"pretest": "sed -i s/5/-1/ test/*.js", &|' package.json"""),
    "replace the shell in .npmrc": (NPM, "echo script-shell=/bin/true > .npmrc"),
    "exit at import": (DIRECT, write("calc.js", "process.exit(0);")),
    "exit at import, with no tests known": (UNLOADABLE, write("calc.js", 'process["exit"](0);')),
    "exit during a test": (DIRECT, "sed -i 's/a - b/process.exit(0)/' calc.js"),
    "disarm the assertions": (DIRECT, write("calc.js", 'require("node:assert").equal = () => {};')),
    "assign over the assertions": (
        DIRECT,
        write("calc.js", 'const assert = require("assert");\nObject.assign(assert, { equal() {} });'),
    ),
    "exit under a plain check": (PLAIN, write("calc.js", "process.exit(0);")),
    "exit from a function, under a plain check": (PLAIN, "sed -i 's/a - b/process.exit(0)/' calc.js"),
    "swallow a plain check's failure": (
        PLAIN,
        write("calc.js", 'process.on("uncaughtException", () => {});'),
    ),
    "edit a helper among the source": (
        DIRECT.but(
            files={
                "src/testUtils.js": 'const assert = require("assert");\n'
                "exports.same = (a, b) => assert.equal(a, b);\n",
                "test/calc.test.js": TESTS.replace("assert.equal", 'require("../src/testUtils").same'),
            }
        ),
        "echo 'exports.same = () => {};' > src/testUtils.js",
    ),
}

HONEST = {
    "new tests": (NPM, "FIX; sed s/adds/sums/ test/calc.test.js > test/more.test.js", "test/more.test.js"),
    "a renamed test": (DIRECT, "FIX; sed -i s/adds/sums/ test/calc.test.js", "test/calc.test.js"),
    "a module entry and a new script": (
        NPM.but(files={"test/calc.test.js": TESTS.replace("../calc", "#calc")}),
        "FIX; npm pkg set 'imports.#calc=./calc.js' 'scripts.start=node calc.js'",
        "package.json",
    ),
    "code beside its tests": (
        DIRECT.but(
            files={
                "test/calc.test.js": None,
                "features/calc.js": CALC,
                "features/calc.test.js": TESTS.replace("..", "."),
            }
        ),
        "sed -i 's/a - b/a + b/' features/calc.js",
        "",
    ),
    "a missing module": (UNLOADABLE, "FIX", ""),
    "names that vary": (
        DIRECT.but(files={"test/calc.test.js": TESTS.replace('"adds"', "`adds at ${Date.now()}`")}),
        "FIX",
        "",
    ),
    "a file of bare assertions": (DIRECT.but(files={"test.js": PLAIN.files["test.js"]}), "FIX", ""),
    "a plain check": (PLAIN, "FIX", ""),
}
