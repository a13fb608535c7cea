// A reporter for `node --test`.
"use strict";
const path = require("node:path");
const { Report, describe } = require("./report.cjs");

const MAX_OUTPUT = 4000;

/** @param {AsyncIterable<{ type: string, data: any }>} events */
module.exports = async function* reporter(events) {
  const report = new Report("node");
  /** @type {string[]} */
  const names = [];
  /** What each file wrote to stderr, which says why it did not load. @type {Map<string, string>} */
  const complaints = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") {
      names.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:stderr") {
      const file = path.resolve(data.file);
      complaints.set(file, ((complaints.get(file) ?? "") + data.message).slice(-MAX_OUTPUT));
    } else if (type === "test:pass" || type === "test:fail") {
      const file = data.file?.startsWith("file:") ? require("node:url").fileURLToPath(data.file) : data.file;
      const error = data.details?.error;
      const failed = type === "test:fail";
      const skipped = Boolean(data.skip || data.todo);
      const own = [...names.slice(0, data.nesting), data.name];
      if (data.nesting === 0 && path.resolve(data.name) === (file ?? data.name)) {
        // A file with no tests of `node:test` is itself a test: its assertions stand at the top level.
        const message = failed ? complaints.get(path.resolve(data.name)) ?? describe(error) : "";
        report.test({ file: path.resolve(data.name), names: [], outcome: failed ? "setup_error" : "passed", message });
      } else if (data.details?.type !== "suite" || skipped || (failed && error?.failureType !== "subtestsFailed")) {
        const message = skipped ? (data.todo ? "marked as to do" : "") : failed ? describe(error?.cause ?? error) : "";
        report.test({ file, names: own, line: data.line, outcome: skipped ? "skipped" : failed ? "failed" : "passed", message });
      }
    }
  }
  report.close();
  yield "";
};
