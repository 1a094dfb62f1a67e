// Approves a held SQL call whose argument is too long for a listing. The argument ends in "the end".

import assert from "node:assert/strict";

import { LINK, open, withPage } from "./browser.js";

await withPage(async (page) => {
  const card = page.getByRole("article", { name: "work-call-1" });
  await page.goto(LINK);
  await open(page, "Approvals");
  await card.getByText("UPDATE tasks SET title = :title").waitFor();
  assert.equal(await card.getByRole("button", { name: "Approve" }).count(), 0);
  assert.equal(await card.getByText("the end").count(), 0);

  await card.getByRole("button", { name: "Show in full" }).click();
  await card.getByText("the end").waitFor();
  await card.getByRole("button", { name: "Approve" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Approve" }).click();
  await card.getByText("Approved", { exact: true }).waitFor();

  await open(page, "Audit trail");
  await page.getByLabel("Outcome").selectOption("ok");
  await page.locator(".trail tbody tr:only-child").getByRole("button", { name: "Show in full" }).click();
  await page.locator(".trail").getByText("the end").waitFor({ state: "attached" });
});
