// Writes down what a runner ran, as lines of JSON, one file to a run.
"use strict";
const { openSync, readFileSync, writeFileSync, writeSync } = require("node:fs");
const path = require("node:path");

const MAX_MESSAGE = 8000;
const probes = path.dirname(__dirname);
const stringify = JSON.stringify;
const PRELOAD = `--require ${stringify(path.join(__dirname, "preload.cjs"))}`;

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

/** @param {string} name @param {string | undefined} value */
function setVariable(name, value) {
  if (value) process.env[name] = value;
  else delete process.env[name];
}

/** Hides the probe from tests, and from what they start. Returns the function that brings it back. */
function enterRunner() {
  const { PATH, NODE_OPTIONS } = process.env;
  const shims = path.join(probes, "bin");
  setVariable("PATH", PATH?.split(path.delimiter).filter((entry) => entry !== shims).join(path.delimiter));
  setVariable("NODE_OPTIONS", NODE_OPTIONS?.split(PRELOAD).join("").trim());
  setVariable("VOUCHSAFE_IN_RUNNER", "1");
  return () => {
    setVariable("PATH", PATH);
    setVariable("NODE_OPTIONS", NODE_OPTIONS);
    setVariable("VOUCHSAFE_IN_RUNNER", undefined);
  };
}

/** Leaves word that the probe took part. False where it may not write, and so has to stay out. */
function takePart() {
  try {
    writeFileSync(path.join(probes, "reports", "probed"), "");
    return true;
  } catch {
    return false;
  }
}

/** The error's message and where it was thrown. @param {any} error */
function describe(error) {
  const [message, stack] = [String(error?.message ?? error ?? ""), String(error?.stack ?? "")];
  return stack.includes(message) ? stack : `${message}\n${stack}`;
}

/** The titles of the tests to run, unless all are to run. @returns {string[] | undefined} */
const wantedTitles = () => (process.env.VOUCHSAFE_ONLY ? JSON.parse(readFileSync(process.env.VOUCHSAFE_ONLY, "utf8")) : undefined);

/** The same as a regular expression. */
const wantedPattern = () => wantedTitles()?.map((name) => name.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|");

module.exports = { PRELOAD, Report, describe, enterRunner, freshPath, takePart, wantedPattern, wantedTitles };
