// The evaluator's browser. It runs one piece of Playwright code against the application, prints what the page
// then shows, and leaves a trace, from which the supervisor learns what really happened.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const NO_BROWSER = 3;
const TIMEOUT_MS = 15_000;

/** The project's own Playwright. Nothing is installed. @returns {any} */
function findPlaywright() {
  const folders = [process.cwd(), ...fs.readdirSync(".").map((name) => path.resolve(name))];
  for (const name of ["@playwright/test", "playwright", "playwright-core"]) {
    try {
      return require(require.resolve(name, { paths: folders }));
    } catch {
      continue;
    }
  }
  throw new Error("the project has no Playwright");
}

/** Playwright's own Chromium, or else the machine's. @param {any} chromium @returns {string | undefined} */
function findChromium(chromium) {
  if (fs.existsSync(chromium.executablePath())) return undefined;
  const names = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const onPath = folders.flatMap((folder) => names.map((name) => path.join(folder, name)));
  return [...onPath, "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"].find((file) => fs.existsSync(file));
}

/** @returns {string} */
function newLook() {
  for (let number = 1; ; number++) {
    const folder = path.join(__dirname, `B${number}`);
    if (fs.mkdirSync(folder, { recursive: true })) return folder;
  }
}

/** @param {any} browser @param {any} expect @param {string} code */
async function look(browser, expect, code) {
  const folder = newLook();
  const context = await browser.newContext({ baseURL: process.env.PLAYWRIGHT_TEST_BASE_URL });
  context.setDefaultTimeout(TIMEOUT_MS);
  await context.tracing.start({ snapshots: true });
  const page = await context.newPage();
  page.on("pageerror", (/** @type {Error} */ error) => console.log(`uncaught: ${error.message}`));
  page.on("console", (/** @type {any} */ message) => message.type() === "error" && console.log(`console error: ${message.text()}`));
  try {
    const AsyncFunction = /** @type {FunctionConstructor} */ (look.constructor);
    const result = await new AsyncFunction("page", "context", "expect", code)(page, context, expect);
    if (result !== undefined) console.log(`returned: ${JSON.stringify(result)}`);
  } catch (error) {
    console.log(`failed: ${error instanceof Error ? error.message : error}`);
    process.exitCode = 1;
  }
  await context.tracing.stop({ path: path.join(folder, "trace.zip") });
  await page.screenshot({ path: path.join(folder, "screenshot.png") });
  console.log(`${page.url()} shows:\n${await page.locator("body").ariaSnapshot()}`);
  console.log(`screenshot: ${path.join(folder, "screenshot.png")}\nCite this as {"check": "${path.basename(folder)}"}`);
}

async function main() {
  let playwright, browser;
  try {
    playwright = findPlaywright();
    browser = await playwright.chromium.launch({ executablePath: findChromium(playwright.chromium) });
  } catch (error) {
    console.log(`There is no browser: ${String(error).split("\n")[0]}. Use HTTP, and say so.`);
    process.exit(NO_BROWSER);
  }
  try {
    await look(browser, playwright.expect, process.argv[2] ?? fs.readFileSync(0, "utf8"));
  } finally {
    await browser.close();
  }
}

main();
