// Attaches a reporter if this Node process is a test runner.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { PRELOAD, Report, describe, enterRunner, freshPath, takePart, wantedPattern } = require("./report.cjs");

/** @param {string[]} args @param {string} option */
const uses = (args, option) => args.filter((arg) => arg === option || arg.startsWith(`${option}=`)).length;

/** A pattern for the titles of the tests to run, unless all are to run or the command chooses its own. */
function wanted() {
  const args = [...process.execArgv, ...process.argv];
  return ["-t", "--testNamePattern", "--test-name-pattern"].some((option) => uses(args, option)) ? undefined : wantedPattern();
}

/** Every way of starting Jest ends in `runCLI`, which returns the results. */
function watchForJest() {
  /** @type {any} */
  const Module = require("node:module");
  const load = Module._load;
  /** @this {unknown} @param {string} request */
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (request !== "@jest/core" || typeof loaded.runCLI !== "function") return loaded;
    /** @param {any} argv @param {unknown[]} rest */
    const runCLI = async (argv, ...rest) => {
      if (process.env.VOUCHSAFE_IN_RUNNER || argv.listTests || argv.showConfig || argv.clearCache) {
        return loaded.runCLI(argv, ...rest);
      }
      const report = new Report("jest");
      const leaveRunner = enterRunner();
      const outcome = await loaded.runCLI(wanted() ? { ...argv, testNamePattern: wanted() } : argv, ...rest);
      recordJest(report, outcome.results);
      leaveRunner();
      return outcome;
    };
    return { ...loaded, __esModule: true, runCLI };
  };
}

/** @param {InstanceType<typeof Report>} report @param {any} results */
function recordJest(report, results) {
  for (const suite of results.testResults) {
    const file = suite.testFilePath;
    if (suite.testExecError) {
      report.test({ file, names: [], outcome: "setup_error", message: suite.failureMessage ?? describe(suite.testExecError) });
    }
    for (const test of suite.testResults) {
      const passed = test.status === "passed" && !test.failing;
      const message = test.failureMessages.join("\n") || (test.retryReasons ?? []).join("\n");
      report.test({
        file,
        names: [...test.ancestorTitles, test.title],
        outcome: passed ? "passed" : test.status === "failed" ? "failed" : "skipped",
        message: message || (test.failing ? "marked as expected to fail" : ""),
        retries: Math.max((test.invocations ?? 1) - 1, 0),
      });
    }
  }
  if (results.wasInterrupted) report.write("gap", "was interrupted before the end of its run");
  report.close();
}

function attachToVitest() {
  const args = process.argv.slice(2);
  const runsNoTests = ["list", "bench", "init"].includes(args[0]) || ["-v", "--version", "-h", "--help"].some((flag) => uses(args, flag));
  if (runsNoTests) return;
  const reporters = [...(uses(args, "--reporter") ? [] : ["default"]), path.join(__dirname, "vitest.mjs")];
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  if (wanted()) process.argv.splice(2 + end, 0, `--testNamePattern=${wanted()}`);
  process.argv.splice(2 + end, 0, ...reporters.map((reporter) => `--reporter=${reporter}`));
  Object.defineProperty(globalThis, Symbol.for("vouchsafe.report"), { value: new Report("vitest") });
  enterRunner();
}

function attachToPlaywright() {
  if (process.argv[2] !== "test" || ["--list", "-h", "--help"].some((flag) => uses(process.argv, flag))) return;
  // A scenario is judged by its trace, and `.only` would leave others out unseen.
  if (process.env.VOUCHSAFE_SCENARIOS) process.argv.splice(3, 0, "--trace=on", "--forbid-only");
  const ours = freshPath("playwright");
  const theirs = process.env.PLAYWRIGHT_JSON_OUTPUT_FILE;
  fs.writeFileSync(ours, "");
  process.env.PW_TEST_REPORTER ??= "json";
  process.env.PLAYWRIGHT_JSON_OUTPUT_FILE ??= ours;
  if (theirs) process.on("exit", () => fs.existsSync(theirs) && fs.copyFileSync(theirs, ours));
  enterRunner();
}

/** Node has read its options by now, so it starts again with one more reporter. */
function restartNodeTest() {
  const options = [...process.execArgv, ...(process.env.NODE_OPTIONS ?? "").split(" ")];
  const [reporters, destinations] = [uses(options, "--test-reporter"), uses(options, "--test-reporter-destination")];
  const usual = Number.parseInt(process.versions.node, 10) >= 23 ? "spec" : "tap";
  const added = [
    ...(reporters === 0 ? [`--test-reporter=${usual}`] : []),
    ...(destinations === 0 ? ["--test-reporter-destination=stdout"] : []),
    `--test-reporter=${path.join(__dirname, "node-test.cjs")}`,
    `--test-reporter-destination=${freshPath("unused")}`,
    ...(wanted() ? [`--test-name-pattern=${wanted()}`] : []),
  ];
  const { NODE_OPTIONS } = process.env;
  enterRunner();
  const end = process.execArgv.at(-1) === "--" ? -1 : process.execArgv.length;
  const args = [...process.execArgv.slice(0, end), ...added, "--", ...process.argv.slice(1)];
  const env = { ...process.env, NODE_OPTIONS, VOUCHSAFE_IN_RUNNER: "node" };
  const child = require("node:child_process").spawnSync(process.execPath, args, { stdio: "inherit", env });
  process.exit(child.status ?? 1);
}

/** `node --test` takes a file that exits with 0 half-way for one that passed. */
function watchForEarlyExit() {
  enterRunner();
  let drained = uses(process.execArgv, "--test-force-exit") > 0;
  process.on("beforeExit", () => (drained = true));
  process.on("exit", (code) => {
    /** @type {string[]} */
    const loaded = /** @type {any} */ (process).moduleLoadList;
    if (drained || code !== 0 || !loaded.includes("NativeModule internal/test_runner/harness")) return;
    const report = new Report("node");
    report.write("gap", `lost the results of ${process.argv[1]}, which ended its own process`);
    report.close();
  });
}

/** Yarn 1 puts a `node` that leads to `execPath` before our shim, so that has to bring the probe back instead. */
function keepProbeUnderYarn() {
  /** @param {string} text */
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const node = freshPath("node");
  const options = `${quoted(PRELOAD)}" \${NODE_OPTIONS-}"`;
  fs.writeFileSync(node, `#!/bin/sh\nNODE_OPTIONS=${options} exec ${quoted(process.execPath)} "$@"\n`, { mode: 0o755 });
  process.execPath = node;
}

function start() {
  delete process.env.VOUCHSAFE_SHIM;
  if (process.env.VOUCHSAFE_IN_RUNNER) {
    if (process.env.VOUCHSAFE_IN_RUNNER === "node" && process.env.NODE_TEST_CONTEXT) watchForEarlyExit();
    return;
  }
  if (!takePart()) return;
  if (process.execArgv.includes("--test")) {
    if (process.allowedNodeEnvironmentFlags.has("--test-reporter")) restartNodeTest();
    return;
  }
  const script = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
  // A runner may bring a script of its own, which is given the path of the script that Node is about to run.
  for (const name of fs.readdirSync(__dirname).filter((name) => name.endsWith(".hook.cjs"))) require(`./${name}`)(script);
  if (script.endsWith("/vitest/vitest.mjs")) attachToVitest();
  else if (/\/(playwright|@playwright\/test)\/cli\.js$/.test(script)) attachToPlaywright();
  else if (script.endsWith("/yarn/bin/yarn.js")) keepProbeUnderYarn();
  else watchForJest();
}

if (require("node:worker_threads").isMainThread) start();
