// From the first page to a working team.

import { expect } from "@playwright/test";
import { expectWellMade, goTo, test, tools } from "./user";

test("the commands are suggested and tried, the number is clicked, and the team is at work", async ({ page, user }) => {
  user.makeRepository();
  user.sh("printf 'test:\\n\\t@echo All is well\\n' > Makefile; echo 'echo p50=7 ms' >> bench.sh; git add -A; git commit -qm More");
  Object.assign(user.env, { ANTHROPIC_API_KEY: "dummy", PATH: `${tools}/clis/bin:/usr/bin:/bin` });
  await page.goto(user.conclave(["open", "--print"], user.home));
  await expectWellMade(page);
  await page.getByLabel("Its folder").fill("~/nowhere");
  await page.getByRole("button", { name: "Continue" }).click();
  await expect(page.getByRole("alert")).toContainText("There is no folder");
  await page.getByLabel("Its folder").fill("~/repo");
  await page.getByRole("button", { name: "Continue" }).click();

  await expect(page.locator(".checks li").first()).toHaveText("✓ Claude Code, with an API keyANTHROPIC_API_KEY is set");
  await expect(page.getByLabel("Benchmark")).toHaveValue("bash bench.sh");
  await expect(page.getByLabel("Gates")).toHaveValue("make test");
  await page.getByRole("textbox", { name: "Goal" }).fill("Halve the score");
  await page.getByLabel("Setup").fill("echo No compiler; exit 3");
  await expectWellMade(page);
  await page.getByRole("button", { name: "Try them" }).click();
  await expect(page.getByText("exited with 3")).toBeVisible();
  await expect(page.locator("pre")).toHaveText("No compiler");

  await page.getByRole("link", { name: "Change the commands" }).click();
  await page.getByLabel("Setup").fill("");
  await page.getByRole("button", { name: "Try them" }).click();
  await expect(page.getByRole("heading", { name: "Click the number" })).toBeVisible();
  await expect(page.locator("pre")).toHaveText(["All is well", "score=100\np50=7 ms"]);
  await expectWellMade(page);
  await page.getByRole("button", { name: "100", exact: true }).click();

  await page.getByLabel("Better is").selectOption("lower");
  await page.getByLabel("Finish line").fill("1,5");
  await expect(page.getByRole("radio", { name: "Claude Code, with an API key" })).toBeChecked();
  await page.getByRole("radio", { name: "A command of my own" }).check();
  await page.getByLabel("The agent's command").fill("bash -c 'echo 10 > a; git commit -qam Ten; conclave win Ten'");
  await page.getByRole("textbox", { name: "Lanes" }).fill("solo: Everything");
  await expectWellMade(page);
  await page.getByRole("button", { name: "Start the team" }).click();
  await expect(page.getByRole("alert")).toContainText("The finish line is `1,5`");
  await page.getByLabel("Finish line").fill("50");
  await page.getByRole("button", { name: "Start the team" }).click();

  await page.getByRole("button", { name: "Merge 1 win and end" }).click();
  await expect.poll(() => user.sh("cat a")).toBe("10");
  await goTo(page, "Runs");
  await page.getByRole("link", { name: "Set a new goal" }).click();
  await page.getByRole("textbox", { name: "Goal" }).fill("Lower it further");
  await page.getByRole("button", { name: "Try them" }).click();
  await page.getByRole("button", { name: "Time the whole command" }).click();
  await page.getByRole("button", { name: "Only measure the baseline" }).click();
  await expect(page.locator(".big")).toContainText("ms noise ±");

  await goTo(page, "Runs");
  await page.getByRole("link", { name: "Halve the score" }).click();
  await expect(page.locator(".top.row")).toContainText("100 → 50");
  await expect(page.locator(".point.merged")).toHaveCount(1);
  await expectWellMade(page);
  expect(user.conclave(["runs"])).toMatch(/^1 .* 100 → 50 +Halve the score$/);
});

test("a long command's output shows while it runs", async ({ page, user }) => {
  user.makeRepository();
  user.setGoal({ a: "true" });
  await page.goto(user.conclave(["open", "--print"]));
  await page.getByLabel("Setup").fill("echo Compiling; sleep 600");
  await page.getByRole("button", { name: "Try them" }).click();

  await expect(page.locator("pre")).toHaveText("Compiling");
  await expect(page.getByText("running…")).toBeVisible();
});

test("before any run, every page says that it is empty", async ({ page, user }) => {
  user.makeRepository();
  user.setGoal({ a: "true" });
  await page.goto(user.conclave(["open", "--print"]));

  for (const name of ["Rulings", "Lanes", "Dean", "Board", "Devils", "Ideas", "Cost", "Runs"]) {
    await goTo(page, name);
    await expect(page.locator(".empty").first()).toBeVisible();
    await expectWellMade(page);
  }
});

test("the demo starts from the first page, and every page of it is well made", async ({ page, user }) => {
  await page.goto(user.conclave(["open", "--print"], user.home));
  await page.getByRole("button", { name: "Run the demo" }).click();

  await expect(page.getByText("These agents are scripted")).toBeVisible();
  await expect(page.getByRole("button", { name: "Merge 2 wins and end" })).toBeVisible();
  await expect(page.locator(".point")).toHaveCount(4);
  for (const where of ["/", "/rulings", "/wins/1", "/lanes", "/lanes/dedupe", "/sessions/1", "/board", "/devils", "/ideas", "/cost", "/runs", "/settings", "/file", "/seat?role=devils", "/doctor", "/nothing"]) {
    await page.goto(new URL(where, page.url()).href);
    await expectWellMade(page);
  }
});
