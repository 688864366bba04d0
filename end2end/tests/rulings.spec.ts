// The inbox, the chart and the diff.

import { expect } from "@playwright/test";
import { expectWellMade, heapMegabytes, offer, onceTold, test, twoWins } from "./user";

test("all wins are merged at once, and one is undone with a revert", async ({ page, user }) => {
  user.start(twoWins);
  await user.open(page, "/rulings");

  await page.getByRole("button", { name: "Merge all 2" }).click();
  await expect(page.locator(".tag")).toHaveText(["merged", "merged"]);
  await page.getByRole("link", { name: "Lower a" }).click();
  await page.getByText("Undo", { exact: true }).click();
  await page.getByLabel("Why?").fill("It breaks staging");
  await expectWellMade(page);
  await page.getByRole("button", { name: "Revert this merge" }).click();

  await expect(page.locator(".win")).toContainText("Its merge was reverted by");
  expect(user.sh("cat a b; git log -1 --format=%s")).toBe('60\n30\nRevert "Lower a"');
});

test("the keyboard moves between cards, rejects and merges, and no single key merges @desktop", async ({ page, user }) => {
  user.start(twoWins);
  await user.open(page);
  await expect(page.locator("nav .count")).toHaveText("2");
  await page.keyboard.press("?");
  await expect(page.getByText("The next or the last ruling")).toBeVisible();
  await expectWellMade(page);
  await page.keyboard.type("gr");
  await page.waitForURL("**/rulings");
  await expect(page.getByRole("status")).toHaveText("● Live");

  await page.keyboard.type("jmjxjust more of the same");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect(page.locator(".offers")).toContainText("#2 from b: just more of the same");
  expect(user.sh("cat a")).toBe("60");
  await page.keyboard.type("jm");
  await page.keyboard.press("Enter");
  await expect.poll(() => user.sh("cat a")).toBe("50");
});

test("a card whose patch changes has no Merge button until it is opened again", async ({ page, user }) => {
  user.makeRepository();
  user.sh("seq 20 > list; git add -A; git commit -qm List");
  user.setGoal({ a: `sed -i 's/^20$/twenty/' list; ${offer("a", 50)}` });
  user.conclave(["start"]);
  await user.open(page, "/rulings");
  await expect(page.locator(".diff .added")).toHaveText(["50", "twenty"]);

  user.sh("sed -i 's/^20$/twenty/' list; git commit -qam 'The same, by hand'");
  const again = page.getByRole("link", { name: "The patch of #1 has changed" });
  await expect(again).toBeVisible();
  await expect(page.getByRole("button", { name: /^Merge/ })).toHaveCount(0);
  await expectWellMade(page);
  await again.click();
  await page.waitForURL("**/wins/1");
  await expect(page.locator(".diff .added")).toHaveText("50");
  await page.getByRole("button", { name: /^Merge/ }).click();
  await expect.poll(() => user.sh("cat a")).toBe("50");
});

test("the chart shows a win's and a refuted claim's details on hover or tap, and links to them", async ({ page, user, hasTouch }) => {
  user.start({ a: offer("a", 50), b: `${onceTold("Proved")}; echo 'exit 1' > bench.sh; git rm -q b; ${offer("c", 1)}` });
  await user.open(page);
  const look = (selector: string) => (hasTouch ? page.locator(selector).tap() : page.locator(selector).hover());

  await look(".point.refuted a");
  await expect(page.locator(".tip")).toContainText("#2 from b, refuted");
  await page.locator("h1").click();
  await look(".point.proved a");
  await expect(page.locator(".tip")).toContainText("100 → 90 (−10%)");
  await (hasTouch ? page.locator(".tip").tap() : page.locator(".point.proved a").click());
  await page.waitForURL("**/wins/1");
});

test("the overview says what has happened since the last look", async ({ page, user }) => {
  user.start({ a: `${onceTold("Go")}; ${offer("a", 50)}` });
  await user.open(page);
  await expect(page.locator(".top")).toContainText("So far: 0 wins proved");
  await page.goto(new URL("/runs", page.url()).href);
  user.conclave(["board", "Results", "Go"]);
  await expect.poll(() => user.conclave(["status"])).toContain("conclave approve 1");
  await page.evaluate(() => {
    const key = Object.keys(localStorage).find((key) => key.startsWith("looked")) ?? "";
    localStorage[key] = localStorage[key].replace(/\d{13}/, (time: string) => Number(time) - 7 * 3_600_000);
  });

  for (let load = 0; load < 2; load++) {
    await user.open(page);
    await expect(page.locator(".top")).toContainText("Since you last looked, 7 h ago: 1 win proved, 0 dead ends, $0.00 spent.");
  }
});

test("a diff of 20,000 lines has colours and a list of files, and comes a page at a time", async ({ page, user }) => {
  user.start({ a: `seq -f 'total += weigh("item", %g)  # Why' 20000 > big.py; echo 'def last(): pass' > z.py; ${offer("a", 50)}` });
  await user.open(page, "/rulings");

  await expect(page.locator(".files a")).toHaveText(["a", "big.py", "z.py"]);
  await expect(page.locator(".diff .comment").first()).toHaveText("# Why");
  await expectWellMade(page);
  await page.getByRole("link", { name: "Show more of the diff" }).click();
  await expect(page.locator("[data-line='1500']")).toContainText('weigh("item", 1500)');
  expect(await heapMegabytes(page)).toBeLessThan(150);
  await page.getByRole("link", { name: "z.py" }).click();
  await expect(page.locator(".diff .keyword").first()).toHaveText("def");
});
