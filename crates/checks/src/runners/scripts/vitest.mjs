// A reporter for Vitest. It reads the task tree, which every version has.
import probe from "./report.cjs";

/** @type {InstanceType<typeof probe.Report>} */
const report = /** @type {any} */ (globalThis)[Symbol.for("vouchsafe.report")];

/** @param {any} task @param {string} file @param {string[]} names @param {string} project */
function record(task, file, names, project) {
  /** @type {any[]} */
  const errors = task.result?.errors ?? [];
  const message = errors.map((error) => [probe.describe(error), error.diff ?? ""].join("\n")).join("\n");
  if (task.tasks) {
    if (errors.length > 0) report.test({ file, names, outcome: "setup_error", message });
    for (const inner of task.tasks) record(inner, file, [...names, inner.name], project);
    return;
  }
  const state = task.result?.state;
  const own = [...names.slice(0, -1), project ? `${task.name} [${project}]` : task.name];
  if (state === "run" || (!state && task.mode === "run" && task.file?.result?.state !== "fail")) {
    report.write("gap", `did not finish ${file}::${own.join("::")}`);
  }
  report.test({
    file,
    names: own,
    line: task.location?.line,
    outcome: state === "fail" ? "failed" : state === "pass" && !task.fails ? "passed" : "skipped",
    message: message || (task.fails ? "marked as expected to fail" : ""),
    retries: task.result?.retryCount ?? 0,
  });
}

export default class Reporter {
  /** @type {any} */
  vitest;

  /** @param {any} vitest */
  onInit(vitest) {
    this.vitest = vitest;
    // Before Vitest 3, a run that finds no test files exits without a word to its reporters.
    process.on("exit", () => this.vitest?.state.getPaths().length === 0 && this.onTestRunEnd());
  }

  onTestRunEnd() {
    const state = this.vitest?.state;
    if (!state) return;
    this.vitest = undefined;
    for (const file of state.getFiles()) record(file, file.filepath, [], file.projectName);
    for (const error of state.getUnhandledErrors()) {
      report.test({ file: undefined, names: ["(unhandled error)"], outcome: "setup_error", message: probe.describe(error) });
    }
    report.close();
  }

  /** Its name before Vitest 3. */
  onFinished() {
    this.onTestRunEnd();
  }
}
