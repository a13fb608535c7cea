// Writes down what a runner ran, as lines of JSON, one file to a run.
"use strict";
const { openSync, writeSync } = require("node:fs");
const path = require("node:path");

const MAX_MESSAGE = 8000;
const probes = path.dirname(__dirname);
const stringify = JSON.stringify;

/**
 * @typedef {object} Test
 * @property {string | undefined} file
 * @property {string[]} names Of its groups, then its own. Empty for an entry that stands for the whole file.
 * @property {"passed" | "failed" | "skipped" | "setup_error"} outcome
 * @property {string} [message]
 * @property {number} [line]
 * @property {number} [retries]
 */

/** @param {string} extension */
function freshPath(extension) {
  return path.join(probes, "reports", `${process.pid}-${process.hrtime.bigint()}.${extension}`);
}

/** Without lone surrogates, which JSON readers refuse. @param {string} text */
const wellFormed = (text) => Buffer.from(text).toString();

class Report {
  /** @param {string} runner */
  constructor(runner) {
    this.file = openSync(freshPath("events"), "a");
    this.write("start", runner);
  }

  /** @param {string} event @param {unknown} value */
  write(event, value) {
    writeSync(this.file, `${stringify({ [event]: value })}\n`);
  }

  /** @param {Test} test */
  test({ names, message = "", ...rest }) {
    const name = wellFormed(names.join("::"));
    this.write("test", { ...rest, name, message: wellFormed(message.slice(0, MAX_MESSAGE)) });
  }

  close() {
    this.write("end", {});
  }
}

/** From here on, runners that tests start are not counted. */
function enterRunner() {
  const shims = path.join(probes, "bin");
  const entries = (process.env.PATH ?? "").split(path.delimiter);
  process.env.PATH = entries.filter((entry) => entry !== shims).join(path.delimiter);
  process.env.VOUCHSAFE_IN_RUNNER = "1";
}

/** The error's message and where it was thrown. @param {any} error */
function describe(error) {
  const [message, stack] = [String(error?.message ?? error ?? ""), String(error?.stack ?? "")];
  return stack.includes(message) ? stack : `${message}\n${stack}`;
}

module.exports = { Report, describe, enterRunner, freshPath };
