// @ts-check
// Opens the digest that tests/e2e/digest.rs made, from a file and with the network off.
import { pathToFileURL } from "node:url";

import { expect, test } from "@playwright/test";

const digest = pathToFileURL("digest.html").href;

test.use({
  offline: true,
  launchOptions: { executablePath: process.env["CHROMIUM"] ?? "chromium" },
});

/** @param {import("@playwright/test").Page} page */
async function openEverything(page) {
  await page.goto(digest);
  await page.evaluate(() => document.querySelectorAll("details").forEach((details) => (details.open = true)));
}

/**
 * Runs in the page: the lowest WCAG contrast of any text against what is behind it.
 * @returns {number}
 */
function lowestContrast() {
  /** @type {(colour: string) => number} */
  const luminance = (colour) => {
    const [red = 0, green = 0, blue = 0] = (colour.match(/[\d.]+/g) ?? [])
      .map((part) => Number(part) / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  /** @type {(element: Element) => string} */
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour.endsWith(", 0)") && element.parentElement ? behind(element.parentElement) : colour;
  };
  const ratios = [...document.body.querySelectorAll("*")]
    .filter((element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim()))
    .map((element) => luminance(getComputedStyle(element).color) / luminance(behind(element)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}

test("it loads nothing, and an agent's markup stays text", async ({ page }) => {
  /** @type {string[]} */
  const seen = [];
  page.on("request", (request) => seen.push(request.url()));
  page.on("console", (message) => seen.push(message.text()));
  await openEverything(page);
  expect(seen).toEqual([digest]);
  await expect(page.getByText("<marquee>").first()).toBeVisible();
  await expect(page.locator("marquee, script")).toHaveCount(0);
});

test("a run opens to its evidence by keyboard", async ({ page }) => {
  await page.goto(digest);
  const run = page.getByRole("article").first();
  await expect(run.getByText("What each cycle tried")).toBeHidden();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect(run.getByText("What each cycle tried")).toBeVisible();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Space");
  await expect(run.locator("details.exhibit pre").first()).toBeVisible();
});

test("the timeline leads to each run", async ({ page }) => {
  await page.goto(digest);
  await page.getByRole("link", { name: /PASS/ }).first().press("Enter");
  await expect(page.locator(":target")).toContainText("PASS");
  expect(await page.locator(".track .generating").count()).toBeGreaterThan(0);
});

for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  test(`text is readable in ${colorScheme}`, async ({ page }) => {
    await page.emulateMedia({ colorScheme });
    await openEverything(page);
    const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    expect(Number(background.match(/\d+/)?.[0]) > 128).toBe(colorScheme === "light");
    expect(await page.evaluate(lowestContrast)).toBeGreaterThanOrEqual(4.5);
  });
}

test("nothing scrolls sideways on a phone", async ({ page }) => {
  await page.setViewportSize({ width: 320, height: 640 });
  await openEverything(page);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(320);
});
