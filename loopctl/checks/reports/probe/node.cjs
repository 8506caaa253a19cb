// Logs the tests of node's own runner. It overhears the runner's event stream instead of adding a
// reporter, because reporters must be paired with destinations and the user may have their own.
"use strict";
const { appendFileSync, readFileSync } = require("node:fs");
const { relative } = require("node:path");
const { Readable } = require("node:stream");
const { inspect } = require("node:util");

const { env, execArgv } = process;
const folder = env.LOOPCTL_PROBE;
const root = env.LOOPCTL_PROBE_ROOT;
const isTestFile = Boolean(env.NODE_TEST_CONTEXT);
const flags = `${execArgv.join(" ")} ${env.NODE_OPTIONS}`;
const onlySpawnsFiles = execArgv.includes("--test") && !isTestFile && !/isolation[= ]none/.test(flags);
const underAnotherRunner = env.JEST_WORKER_ID || env.VITEST;

if (folder && !onlySpawnsFiles && !underAnotherRunner && require("node:worker_threads").isMainThread) listen();

function listen() {
  const log = `${folder}/${Date.now()}000000-${process.pid}.jsonl`;
  const file = relative(root, process.argv[1] ?? ".");
  const { stringify } = JSON;
  const write = (...event) => appendFileSync(log, `${stringify(event)}\n`);
  const parents = [];
  const seen = new Map();
  let started = false;

  function start() {
    if (started) return;
    started = true;
    delete env.LOOPCTL_PROBE; // runners that the tests start stay silent
    write("start", "node");
    write("files", [file]);
  }

  function finished({ name, nesting, skip, todo, details = {} }, outcome) {
    const { error, type } = details;
    const skipped = [skip, todo].some((flag) => flag !== undefined && flag !== false);
    const byChildren = error?.failureType === "subtestsFailed";
    if (type === "suite" && !skipped && (!error || byChildren)) return;
    const test = [file, ...parents.slice(0, nesting), name].join("::");
    seen.set(test, (seen.get(test) ?? 0) + 1);
    const id = seen.get(test) > 1 ? `${test}[${seen.get(test)}]` : test;
    write(skipped ? "skipped" : outcome, id, error ? describe(error.cause ?? error) : "");
  }

  const handlers = {
    "test:start": ({ name, nesting }) => (parents[nesting] = name),
    "test:pass": (data) => finished(data, "passed"),
    "test:fail": (data) => finished(data, "failed"),
    "test:plan": ({ nesting }) => nesting === 0 && write("end"),
  };

  Readable.prototype.emit = function (type, data) {
    if (typeof type === "string" && type.startsWith("test:") && this.constructor.name === "TestsStream") {
      start();
      handlers[type]?.(data);
    }
    return Object.getPrototypeOf(Readable.prototype).emit.apply(this, arguments);
  };

  if (!isTestFile) return;
  start();
  let crash = "";
  process.on("uncaughtExceptionMonitor", (error) => (crash = describe(error)));
  // A file that declares no tests is one test, judged by its exit code, unless it was meant to declare some.
  process.on("exit", (code) => {
    if (seen.size) return;
    if (code) write("failed", file, crash);
    else if (!drained && /node:test/.test(readFileSync(`${root}/${file}`, "utf8"))) return;
    else write("passed", file, "");
    write("end");
  });
  let drained = false;
  process.on("beforeExit", () => (drained = true));
}

function describe(error) {
  return inspect(error).replace(/^\s+at .*node:(internal|async_hooks).*\n/gm, "");
}
