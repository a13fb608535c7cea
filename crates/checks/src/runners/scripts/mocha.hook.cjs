// Counts Mocha's tests. Every way of starting it ends in `Mocha.prototype.run`, which returns the runner.
"use strict";
const { Report, describe, enterRunner, wantedPattern } = require("./report.cjs");

/** Each suite has its own copy of `--bail`. @param {any} suite */
function keepGoing(suite) {
  suite.bail(false);
  suite.suites.forEach(keepGoing);
}

/** @param {any} mocha @param {() => any} run */
function count(mocha, run) {
  const report = new Report("mocha");
  const leaveRunner = enterRunner();
  /** The run drops the tests that `.only` leaves out, so they are listed first. @type {Map<unknown, any>} */
  const results = new Map();
  /** @param {any} test @param {string} outcome @param {string} message */
  const note = (test, outcome, message) => {
    const entry = { file: test.file, names: test.titlePath(), outcome, message, retries: test.currentRetry?.() ?? 0 };
    const key = test.retriedTest?.() ?? test;
    if (results.get(key)?.outcome !== "failed") results.set(key, entry);
  };
  mocha.suite.eachTest((/** @type {any} */ test) => note(test, "skipped", "did not run"));
  const wanted = wantedPattern();
  if (wanted && !mocha.options.grep) mocha.grep(new RegExp(wanted));
  if (process.env.VOUCHSAFE_KEEP_GOING) keepGoing(mocha.suite);
  const runner = run();
  runner.on("test", (/** @type {any} */ test) => report.write("running", Buffer.from(test.title).toString()));
  runner.on("pass", (/** @type {any} */ test) => note(test, mocha.options.dryRun ? "skipped" : "passed", ""));
  runner.on("pending", (/** @type {any} */ test) => note(test, "skipped", ""));
  runner.on("fail", (/** @type {any} */ test, /** @type {any} */ error) => {
    note(test, test.type === "test" ? "failed" : "setup_error", describe(error));
  });
  runner.prependOnceListener("end", () => {
    for (const result of results.values()) report.test(result);
    report.close();
    leaveRunner();
  });
  return runner;
}

module.exports = function watchForMocha() {
  /** @type {any} */
  const Module = require("node:module");
  const load = Module._load;
  const watched = new WeakSet();
  /** @this {unknown} @param {string} request */
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    const run = /(^|\/)mocha(\.c?js)?$/.test(request) && typeof loaded === "function" && loaded.prototype?.run;
    if (!run || watched.has(loaded)) return loaded;
    watched.add(loaded);
    /** @this {any} @param {unknown[]} args */
    loaded.prototype.run = function (...args) {
      if (process.env.VOUCHSAFE_IN_RUNNER) return run.apply(this, args);
      return count(this, () => run.apply(this, args));
    };
    return loaded;
  };
};
