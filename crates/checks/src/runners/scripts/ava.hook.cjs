// Counts AVA's tests. All that its workers say goes through `RunStatus.prototype.emitStateChange`.
"use strict";
const { pathToFileURL } = require("node:url");
const { stripVTControlCharacters } = require("node:util");
const { Report, describe, enterRunner, wantedTitles } = require("./report.cjs");

const FILE_FAULTS = ["hook-failed", "uncaught-exception", "unhandled-rejection", "internal-error", "missing-ava-import"];

/** @param {any} error */
function explain(error) {
  /** @type {{ label: string, formatted: string }[]} */
  const details = error?.formattedDetails ?? error?.values ?? [];
  const lines = [error?.formattedError ?? "", ...details.flatMap(({ label, formatted }) => [label, formatted])];
  return stripVTControlCharacters([...lines, error?.stack || error?.message ? describe(error) : ""].join("\n"));
}

/** Returns the listener for the events of a run, which ends with the process. */
function follow() {
  const report = new Report("ava");
  /** @type {Map<string, any>} */
  const results = new Map();
  const unfinished = new Set();
  process.on("exit", () => {
    for (const result of results.values()) report.test(result);
    for (const test of unfinished) report.write("gap", `did not finish ${test}`);
    report.close();
  });
  return (/** @type {any} */ { type, testFile: file, title, err, skip, todo, knownFailing }) => {
    const key = `${file}::${title}`;
    /** @param {string} outcome @param {string} message */
    const note = (outcome, message) => results.set(key, { file, names: title ? [title] : [], outcome, message });
    if (type === "declared-test") {
      note("skipped", "did not run");
    } else if (type === "selected-test" && !skip && !todo) {
      unfinished.add(key);
    } else if (type === "test-passed") {
      note(knownFailing ? "skipped" : "passed", knownFailing ? "marked as expected to fail" : "");
      unfinished.delete(key);
    } else if (type === "test-failed") {
      note("failed", explain(err));
      unfinished.delete(key);
    } else if (FILE_FAULTS.includes(type) && file) {
      note("setup_error", explain(err) || type);
    }
  };
}

/** @param {string} script */
module.exports = function attachToAva(script) {
  const folder = /^(.*\/ava)\/(?:entrypoints\/)?cli\.m?js$/.exec(script)?.[1];
  if (!folder) return;
  process.argv.splice(2, 0, ...(wantedTitles() ?? []).map((title) => `--match=*${title}*`));
  enterRunner();
  /** @type {ReturnType<typeof follow> | undefined} */
  let listener;
  import(pathToFileURL(`${folder}/lib/run-status.js`).href).then(({ default: RunStatus }) => {
    const emit = RunStatus.prototype.emitStateChange;
    /** @param {unknown} event */
    RunStatus.prototype.emitStateChange = function (event) {
      (listener ??= follow())(event);
      return emit.call(this, event);
    };
  });
};
