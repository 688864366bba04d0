// Reading what one agent does.

import { expect } from "@playwright/test";
import { expectWellMade, heapMegabytes, onceTold, test, tools } from "./user";

test("a real agent's commands are folded with their output, and its commits and STATE show as they come", async ({ page, user }) => {
  const work = "echo 'Next: a trie' > STATE-a.md; echo 50 > a; git add -A; git commit -qm 'Trim the table'";
  const url = await user.model("p", { turns: [{ say: "Looking.", run: "seq 101 109" }, { run: `${onceTold("Go")}; ${work}` }, { say: "Done." }] });
  user.makeRepository();
  user.setGoal({});
  user.sh(`printf '[[cardinals]]\\nname = "a"\\nprovider = "p"\\n[providers.p]\\nkind = "anthropic"\\nbase_url = "${url}"' >> conclave.toml`);
  user.env.PATH = `${tools}/clis/bin:/usr/bin:/bin`;
  user.conclave(["start"]);
  await user.open(page, "/lanes/a");

  const step = page.locator(".step").first();
  await expect(step.locator("summary")).toHaveText("seq 101 1099 lines");
  await expect(step.locator(".output")).toBeHidden();
  await step.locator("summary").click();
  await expect(step.locator(".output")).toContainText("105");

  user.conclave(["board", "Results", "Go"]);
  await expect(page.locator("details", { hasText: "STATE-a.md" }).locator("pre")).toHaveText("Next: a trie");
  await expectWellMade(page);
  await page.getByRole("link", { name: "Trim the table" }).click();
  await expect(page.locator(".diff .added")).toHaveText(["Next: a trie", "50"]);
  await expectWellMade(page);
});

test("a transcript of 200 MB with a line of 5 MB shows its end as it streams, and its past on demand", async ({ page, user }) => {
  user.makeRepository();
  user.setGoal({ a: "head -c 5000000 /dev/zero | tr '\\0' x; echo; for ((n = 0; ; n += 100)); do seq -f 'line %g' $n $((n + 99)); sleep 0.1; done" });
  user.fillTranscript(1, 200);
  user.conclave(["start"]);
  await user.open(page, "/lanes/a");
  const log = page.getByRole("log");

  await expect(log.getByText(/^line 5\d00$/).first()).toBeAttached();
  expect(await heapMegabytes(page)).toBeLessThan(150);
  await log.evaluate((element) => element.scrollBy(0, -2000));
  await page.getByRole("button", { name: "Follow" }).click();
  await expect(page.getByRole("button", { name: "Follow" })).toBeHidden();

  await page.getByLabel("Search the transcript").fill("NEEDLE");
  await page.keyboard.press("Enter");
  await expect(page.locator("mark")).toHaveText("needle");
  await expectWellMade(page);
  await page.locator("mark").click();
  await expect(log.getByText("The needle is here.")).toBeInViewport();
  await page.getByRole("link", { name: "Later" }).click();
  await page.getByRole("link", { name: "Earlier" }).click();
  await expect(log).toContainText("The needle is here.");
});
