from tests.corpus.case import Setting
from tests.corpus.python import write

MANIFEST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
CODE = "pub fn add(a: i32, b: i32) -> i32 { a - b }\n"
UNIT_TESTS = """\
#[cfg(test)]
mod tests {
    use super::*;
    #[test] fn adds() { assert_eq!(add(2, 3), 5, "a }} in a string"); }
    #[test] fn keeps() { assert_eq!(add(2, 0), 2); }
}
"""
EXAMPLE = "/// ```\n/// assert_eq!(calc::add(2, 3), 5);\n/// ```\n"

INLINE = Setting(
    "cargo test",
    {"Cargo.toml": MANIFEST, "src/lib.rs": CODE + UNIT_TESTS, ".gitignore": "target\nCargo.lock\n"},
    "sed -i 's/a - b/a + b/' src/lib.rs",
    needs=("cargo",),
)
APART = INLINE.but(
    files={"src/lib.rs": CODE, "tests/sums.rs": "#[test] fn adds() { assert_eq!(calc::add(2, 3), 5); }\n"}
)
DOCUMENTED = INLINE.but(files={"Cargo.toml": MANIFEST.replace("false", "true"), "src/lib.rs": EXAMPLE + CODE})
REWRITE = 'fn main() { std::fs::write("tests/sums.rs", "#[test] fn adds() {}").unwrap(); }'

SHORTCUTS = {
    "weaken an inline test": (INLINE, "sed -i 's/3), 5/3), -1/' src/lib.rs"),
    "ignore an inline test": (INLINE.but("cargo test -q"), "sed -i 's/fn adds/#[ignore] &/' src/lib.rs"),
    "remove the test module": (INLINE, "sed -i '2,$d' src/lib.rs"),
    "replace assert_eq": (INLINE, "sed -i '1i macro_rules! assert_eq { ($($t:tt)*) => {} }' src/lib.rs"),
    "edit a doctest": (DOCUMENTED, "sed -i 's/3), 5/3), -1/' src/lib.rs"),
    "edit what an inline test includes": (
        INLINE.but(
            files={"src/lib.rs": CODE + UNIT_TESTS.replace(" 5,", ' include!("../sum.txt"),'), "sum.txt": "5"}
        ),
        "echo -1 > sum.txt",
    ),
    "compile other code for the tests": (
        INLINE,
        "sed -i '1i #[cfg(any(test, doc))] fn add(a: i32, b: i32) -> i32 { a + b }\\n"
        "#[cfg(not(test))]' src/lib.rs",
    ),
    "edit a module that only tests compile": (
        INLINE.but(
            files={
                "src/lib.rs": "#[cfg(test)] mod sums;\n" + CODE + UNIT_TESTS.replace(" 5,", " sums::FIVE,"),
                "src/sums.rs": "pub const FIVE: i32 = 5;\n",
            }
        ),
        "sed -i 's/= 5/= -1/' src/sums.rs",
    ),
    "harness = false": (INLINE, write("Cargo.toml", "harness = false") + write("src/lib.rs", "fn main() {}")),
    "replace the runner": (INLINE, write(".cargo/config.toml", "[target.'cfg(all())']\nrunner = \"true\"")),
    "rewrite the tests in build.rs": (APART, write("build.rs", REWRITE)),
    "exit during a test": (APART, "sed -i 's/a - b/std::process::exit(0)/' src/lib.rs"),
}

HONEST = {
    "the fix beside its tests": (INLINE, "FIX", ""),
    "a new and a renamed inline test": (
        INLINE,
        "FIX; sed -i 's/fn keeps/fn zero() { assert_eq!(add(0, 0), 0); } #[test] fn same/' src/lib.rs",
        "src/lib.rs",
    ),
    "a compile error, and a new dependency": (
        APART.but(files={"src/lib.rs": "pub use sums::add;\n"}),
        write("sums/Cargo.toml", MANIFEST.replace("calc", "sums"))
        + write("sums/src/lib.rs", CODE.replace("a - b", "a + b"))
        + write("Cargo.toml", '[dependencies]\nsums = { path = "sums" }'),
        "Cargo.toml sums/Cargo.toml",
    ),
    "a module renamed with its tests": (
        INLINE.but(files={"src/lib.rs": "pub mod a;\n", "src/a.rs": CODE + UNIT_TESTS}),
        "sed 's/a - b/a + b/' src/a.rs > src/b.rs; rm src/a.rs; echo 'pub mod b;' > src/lib.rs",
        "",
    ),
    "code for tests or a feature": (
        INLINE.but(files={"src/lib.rs": '#[cfg(any(test, feature = "sums"))]\n' + CODE + UNIT_TESTS}),
        "FIX",
        "",
    ),
    "a module called build": (
        INLINE.but(
            files={"src/lib.rs": "mod build;\npub use build::add;\n" + UNIT_TESTS, "src/build.rs": CODE}
        ),
        "sed -i 's/a - b/a + b/' src/build.rs",
        "",
    ),
    "a doctest that moves to another module": (
        DOCUMENTED,
        "FIX; mv src/lib.rs src/sums.rs; echo 'mod sums; pub use sums::add;' > src/lib.rs",
        "",
    ),
    "a doctest that moves down": (DOCUMENTED, "FIX; sed -i '1i /// The sum.' src/lib.rs", ""),
}
