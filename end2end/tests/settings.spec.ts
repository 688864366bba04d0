// Changing the goal, the rules and the seats of a run that is under way.

import { expect } from "@playwright/test";
import { expectWellMade, goTo, test } from "./user";

test("Settings reach the run, and never overwrite an edit made in the file meanwhile", async ({ page, user }) => {
  user.start({ a: "true" });
  await user.open(page);
  await goTo(page, "Settings");
  user.sh(`sed -i 's/^goal.*/goal = "From the file" # Mine./; s/^pattern.*/&\\nunit = "pts"/' conclave.toml`);

  await page.getByLabel("Unit").fill("points");
  await page.getByLabel("Rules for the agents").fill("No new dependencies");
  await page.getByLabel("Budget in dollars").fill("$40");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("alert")).toContainText("measure.unit: pts");
  await expectWellMade(page);
  expect(user.sh("cat conclave.toml")).not.toContain("dependencies");

  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("status")).toHaveText("Saved. The run has taken it in.");
  expect(user.sh("grep -E '^(goal|unit|rules)' conclave.toml")).toBe(
    'goal = "From the file" # Mine.\nrules = ["No new dependencies"]\nunit = "points"',
  );
  expect(JSON.parse(user.conclave(["status", "--json"]))).toMatchObject({ goal: "From the file", budget_usd: 40 });
});

test("a file that cannot be read is mended in the browser", async ({ page, user }) => {
  user.start({ a: "true" });
  const good = user.sh("cat conclave.toml");
  user.sh("echo 'runer = 1' >> conclave.toml");
  await user.open(page);
  await goTo(page, "Settings");

  await expect(page.getByRole("alert")).toContainText("Did you mean `runner`?");
  await page.getByLabel("The file").fill(good);
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("status")).toContainText("Saved.");
  expect(user.sh("cat conclave.toml")).toBe(good);
});

test("a lane is added, given another brief and model, and retired with its work kept", async ({ page, user }) => {
  user.start({ a: "true" });
  await user.open(page, "/lanes");

  await page.getByRole("link", { name: "Add a lane" }).click();
  await page.getByLabel("Name").fill("cache");
  await page.getByLabel("Brief").fill("Try an LRU");
  await page.getByRole("combobox", { name: "Agent" }).selectOption("custom");
  await page.getByLabel("The agent's command").fill(`bash -c 'echo "{model}: $(grep -o "Try a.*")"; touch draft; sleep 600'`);
  await page.getByRole("button", { name: "Add it" }).click();
  await expect(page.getByText(": Try an LRU", { exact: true })).toBeVisible();

  await page.getByRole("link", { name: "Edit or retire" }).click();
  await page.getByLabel("Brief").fill("Try a trie");
  await page.getByLabel("Model", { exact: true }).fill("bigger");
  await page.getByRole("button", { name: "Save" }).click();
  await page.getByLabel("Tell cache").fill("Start over");
  await page.getByLabel("Interrupt its session").check();
  await page.getByRole("button", { name: "Send" }).click();
  await expect(page.getByText("bigger: Try a trie", { exact: true })).toBeVisible();

  await page.getByRole("link", { name: "Edit or retire" }).click();
  await page.getByText("Retire cache").click();
  await expectWellMade(page);
  await page.getByRole("button", { name: "Retire it" }).click();
  await expect(page.locator(".lane", { hasText: "cache" })).toContainText("retired");
  expect(user.sh("cat conclave.toml")).not.toContain("cache");
  await expect.poll(() => user.sh("git ls-tree --name-only conclave/cache")).toContain("draft");
});

test("a script's token is shown once, and revoked", async ({ page, user }) => {
  user.start({ a: "true" });
  await user.open(page);
  await goTo(page, "Settings");
  await page.getByRole("link", { name: "Tokens for scripts" }).click();
  await page.getByLabel("What is it for?").fill("Grafana");
  await page.getByRole("button", { name: "Make it" }).click();
  const headers = { authorization: `Bearer ${await page.locator("[role=status] code").textContent()}` };
  const status = async () => (await fetch(new URL("/api/v1/status", page.url()), { headers })).status;
  expect(await status()).toBe(200);
  await expectWellMade(page);

  await page.getByRole("button", { name: "Revoke" }).click();
  await expect(page.getByText("There are none.")).toBeVisible();
  expect(await status()).toBe(401);
});
