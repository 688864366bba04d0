// Asking the Dean, and what a run leaves behind.

import { expect } from "@playwright/test";
import { expectWellMade, goTo, offer, test, tools } from "./user";

const orders = (words: string, commands: object) => ({ say: `${words}\n\`\`\`json\n${JSON.stringify(commands)}\n\`\`\`` });

test("one sentence to a real agent as the Dean becomes a plan, a proved win, an answer and a report", async ({ page, user }) => {
  user.makeRepository();
  user.sh("git mv bench.sh sum.txt; git commit -qm 'No benchmark'");
  const lanes = [{ lane: "first", purpose: "Lower a", paths: ["a"] }];
  const plan = { do: "plan", goal: "Halve the score", benchmark: "bash bench.sh", pattern: "score=(\\d+)", target: 50, gates: ["bash check.sh"] };
  const turns = [
    { run: "cp sum.txt bench.sh; echo 'test -s a' > check.sh; bash bench.sh" },
    orders("There was no benchmark, so I wrote one.", [{ ...plan, files: ["bench.sh", "check.sh"], lanes, usd: 40, hours: 48 }]),
    { run: offer("a", 30) },
    { say: "Offered." },
    orders("One win waits. The lane is done.", [{ do: "end" }]),
  ];
  const dean = `[dean]\nprovider = "p"\n[providers.p]\nkind = "anthropic"\nbase_url = "${await user.model("p", { turns })}"`;
  user.write("conclave.toml", `${dean}\n[verify]\nreview = false\n[loop]\nmax_sessions = 1\n`);
  user.env.PATH = `${tools}/clis/bin:/usr/bin:/bin`;
  await page.goto(user.conclave(["open", "--print"]));

  await page.getByLabel("Ask the Dean").fill("Start a Conclave on halving the score, two days, $40");
  await page.getByRole("button", { name: "Ask", exact: true }).click();
  const card = page.locator(".proposal");
  await expect(card).toContainText("one run gives 100");
  await expect(card).toContainText("$40.00, 48 h");
  await expectWellMade(page);
  await card.getByRole("link", { name: "Read its files" }).click();
  await expect(page.locator(".diff .added").last()).toHaveText("test -s a");
  await goTo(page, "Overview");
  await page.getByRole("button", { name: "Accept and start" }).click();
  await expect(page.getByText("(accepted)")).toBeVisible();
  await expect.poll(() => JSON.parse(user.conclave(["status", "--json"])).cardinals[0]?.status).toBe("paused: session limit");

  await user.open(page);
  await expect(page.locator(".win.ruling")).toContainText("100 → 70");
  await page.getByLabel("Ask the Dean").fill("How is it going?");
  await page.getByRole("button", { name: "Ask", exact: true }).click();
  await expect(page.locator(".counsel")).toContainText("The engine: Best 70, merged 100");
  await expect(card).toContainText("End the run");
  await expectWellMade(page);
  await card.getByRole("button", { name: "Accept" }).click();
  await expect(page.getByText("The run has ended")).toBeVisible();

  await user.open(page, "/lanes");
  await goTo(page, "Runs");
  await page.getByRole("link", { name: "Halve the score" }).click();
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Report as a page" }).click();
  await (await download).saveAs(`${user.home}/report.html`);
  await page.goto(`file://${user.home}/report.html`);
  await expect(page.getByRole("heading", { name: "1. Lower a" })).toBeVisible();
  await expect(page.locator(".point.proved .dot")).toBeVisible();
});

test("a plan can be taken and edited before anybody starts", async ({ page, user }) => {
  user.makeRepository();
  const plan = { do: "plan", goal: "Lower it", benchmark: "bash bench.sh", gates: ["true"], lanes: [{ lane: "one", purpose: "All", paths: ["a"] }] };
  user.write("conclave.toml", `[dean]\nrunner = "custom"\ncommand = ["printf", "%s", ${JSON.stringify(orders("Here.", plan).say.replace(/[{}]/g, "$&$&"))}]`);
  await user.open(page, "/dean");
  await page.getByLabel("Ask the Dean").fill("Plan it");
  await page.getByRole("button", { name: "Ask", exact: true }).click();

  await page.getByRole("button", { name: "Take it, and edit first" }).click();
  await page.getByLabel("Pattern").fill("score=(.*)");
  await page.getByRole("button", { name: "Save" }).click();
  await goTo(page, "Overview");

  await expect(page.locator(".big")).toContainText("100 noise");
  await expect(page.getByRole("button", { name: "Start the team" })).toBeVisible();
});
