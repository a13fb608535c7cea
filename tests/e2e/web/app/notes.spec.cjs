"use strict";
const { expect, test } = require("@playwright/test");

/** @param {import("@playwright/test").Page} page */
async function addMilk(page) {
  await page.goto("/");
  await expect(page.getByRole("status")).toHaveText("No notes yet.");
  await page.getByLabel("Note").fill("Milk");
  await page.getByRole("button", { name: "Add" }).click();
}

test("S2 a failed save is explained", async ({ page }) => {
  await page.route("**/api/notes", (route) => (route.request().method() === "POST" ? route.fulfill({ status: 500 }) : route.continue()));
  await addMilk(page);
  await expect(page.getByRole("status")).toHaveText("The note was not saved. Try again.");
});

test("S1 a note is kept", async ({ page }) => {
  await addMilk(page);
  await expect(page.getByRole("listitem")).toHaveText(["Milk"]);
  await page.reload();
  await expect(page.getByRole("listitem")).toHaveText(["Milk"]);
});
