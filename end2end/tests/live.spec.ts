// Ruling and watching, while the run goes on.

import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { expect } from "@playwright/test";
import { countLoads, expectWellMade, goTo, offer, onceTold, test, twoWins } from "./user";

test("a double click merges one win, though the next takes its place", async ({ page, user }) => {
  user.start(twoWins);
  await user.open(page);
  await expect(page.locator("nav .count")).toHaveText("2");

  await page.getByRole("button", { name: "Merge", exact: true }).hover();
  await page.mouse.down();
  await page.mouse.up();
  await expect(page.locator(".win.ruling")).toContainText("Lower b");
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });

  await page.getByRole("button", { name: "Pause all" }).click();
  await expect(page.getByRole("button", { name: "Resume all" })).toBeVisible();
  expect(JSON.parse(user.conclave(["status", "--json"])).rulings).toEqual([{ id: "2", kind: "merge", win: 2 }]);
});

test("a card comes with its diff, and a rejection's reason survives updates and reaches the lane", async ({ page, user }) => {
  user.start({ a: `grep 'by the Pope' || { ${onceTold("Go")}; ${offer("a", 50)}; }` });
  await user.open(page, "/rulings");
  user.conclave(["board", "Decisions", "Go"]);

  await expect(page.locator(".diff .removed")).toHaveText("60");
  await expect(page.locator(".diff .added")).toHaveText("50");
  await page.getByText("Reject", { exact: true }).click();
  await page.getByLabel("Why?").fill("Use <b>another</b> way");
  user.sh("echo 45 > b; git commit -qam Mine");
  await expect.poll(() => JSON.parse(user.conclave(["status", "--json"])).best).toBe(95);
  await page.getByRole("button", { name: "Reject this win" }).click();
  await expect(page.locator(".offers")).toContainText("Use <b>another</b> way");

  await user.open(page, "/lanes/a");
  await page.getByRole("button", { name: "Pause", exact: true }).click();
  await page.getByRole("button", { name: "Resume", exact: true }).click();
  await expect(page.locator(".transcript > div > .output")).toContainText("rejected by the Pope. Use <b>another</b> way");
});

test("a merge that would overwrite the user's work says so on the card", async ({ page, user }) => {
  user.start({ a: offer("a", 50) });
  user.write("a", "mine");
  await user.open(page);
  await page.getByRole("button", { name: "Merge", exact: true }).click();
  await expect(page.getByRole("alert")).toContainText("would overwrite your uncommitted work in a");
});

test("a transcript grows live, and a stopped server shows as offline until it is back", async ({ page, user }) => {
  user.start({ a: `echo "first of $CONCLAVE_SESSION"; ${onceTold("Go")}; echo second; sleep 600` });
  await user.open(page, "/lanes/a");
  const loads = countLoads(page);
  await expect(page.getByRole("log")).toContainText("first of 1");
  user.conclave(["board", "Decisions", "Go"]);
  await expect(page.getByText("second", { exact: true })).toHaveCount(1);

  user.conclave(["shutdown"]);
  await expect(page.getByRole("status")).toHaveText("○ Offline");
  await expect(page.getByText("This is how things stood at")).toBeVisible();
  user.conclave(["start"]);
  await expect(page.getByRole("status")).toHaveText("● Live");
  await expect(page.getByRole("log")).toContainText("first of 2");
  expect(loads()).toBe(0);
});

test("without any script, the pages are readable and the buttons work", async ({ browser, user }) => {
  user.start({ a: offer("a", 50) });
  await expect.poll(() => user.conclave(["status"])).toContain("conclave approve 1");
  const page = await browser.newPage({ javaScriptEnabled: false });
  await page.goto(user.conclave(["open", "--print"]));
  await page.getByRole("link", { name: "Diff" }).click();
  await expect(page.locator(".diff .added")).toHaveText("50");
  await page.getByRole("button", { name: "Merge", exact: true }).click();
  await expect.poll(() => user.sh("cat a")).toBe("50");
  await page.close();
});

test("Devils answer side by side as they speak, and one click sends an idea to a lane", async ({ page, user }) => {
  user.makeRepository();
  user.setGoal({ a: `grep -q 'Halve a' && { ${offer("a", 30)}; }; true` });
  const devil = (name: string, script: string) => `[[devils]]\nname = "${name}"\nrunner = "custom"\ncommand = ["bash", "-c", ${JSON.stringify(script)}]\n`;
  const slow = devil("slow", `echo Thinking aloud; ${onceTold("Go")}; echo 'IDEA: Halve a'`);
  user.sh(`cat >> conclave.toml <<'END'\n${slow}${devil("broken", "echo No model; exit 1")}[verify]\nreview = false\nEND`);
  user.conclave(["start"]);
  await user.open(page, "/devils");
  await page.getByRole("button", { name: "Call the Devils" }).click();

  await expect(page.getByRole("log").first()).toContainText("Thinking aloud");
  await expect(page.getByRole("alert")).toContainText("No model");
  user.conclave(["board", "Results", "Go"]);
  await expect(page.getByText("Saved as .conclave/devils/")).toBeVisible();
  await expectWellMade(page);
  await page.getByRole("button", { name: "Send to a" }).click();
  await expect(page.locator(".tag")).toHaveText("sent");

  await user.open(page, "/ideas");
  user.conclave(["start"]);
  await expect(page.locator("[data-idea]")).toContainText("100 → 70");
  await page.getByLabel("Has this been tried?").fill("halve");
  await page.getByRole("button", { name: "Search" }).click();
  await expect(page.locator(".tag")).toHaveText("proved");
  await expectWellMade(page);
});

test("the Cost page follows the spend, and one click raises a cap that is reached", async ({ page, user }) => {
  const url = await user.model("p", { toolless: true, turns: [{ say: "Hi", usage: { output: 40_000 } }] });
  const call = `curl -sf $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model":"claude-sonnet-4-5","max_tokens":40000}'`;
  user.makeRepository();
  user.setGoal({ a: `${onceTold("Go")}; while ${call}; do :; done; exit 1` });
  user.sh(`printf 'provider = "p"\\n[providers.p]\\nkind = "anthropic"\\nbase_url = "${url}"\\n[budget]\\nusd = 1' >> conclave.toml`);
  user.conclave(["start"]);
  await user.open(page, "/cost");
  await expect(page.getByText("No model has been called yet")).toBeVisible();
  user.conclave(["board", "Results", "Go"]);
  await expect(page.locator(".answers")).toContainText("claude-sonnet-4-5$1.202 calls");
  await expectWellMade(page);

  await user.open(page);
  await expectWellMade(page);
  await page.getByRole("button", { name: "Raise and go on" }).click();
  await expect(page.locator(".figures")).toContainText("$2.40 of $2.00");
  await user.open(page, "/cost");
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Export as CSV" }).click();
  expect(fs.readFileSync(await (await download).path(), "utf8").trim().split("\n")).toHaveLength(5);
});

test("a question is answered with one tap, a held win says why, and the judge is asked from the card", async ({ page, user }) => {
  user.makeRepository();
  user.sh("echo 'def test_a(): pass' > test_a.py; git add -A; git commit -qm Test");
  user.setGoal({
    a: `conclave ask 'Which cache?' --option LRU --option None; ${offer("a", 30)}`,
    b: `${onceTold("Go")}; git rm -q test_a.py; ${offer("b", 20)}`,
  });
  user.sh(`printf '[judge]\\ncommand = "echo accepted"\\nper_day = 2' >> conclave.toml`);
  user.conclave(["start"]);
  await user.open(page, "/rulings");

  await page.getByRole("button", { name: "Ask the judge" }).click();
  await expect(page.locator("article[data-win='1']")).toContainText("accepted");
  user.conclave(["board", "Results", "Go"]);
  await expect(page.locator("article[data-win='2']")).toContainText("It deletes test_a.py");
  await expect(page.getByRole("button", { name: "Allow and merge" })).toBeVisible();
  await expectWellMade(page);
  await page.getByRole("button", { name: "LRU" }).click();
  await expect(page.getByText("A question from a")).toBeHidden();
  expect(user.conclave(["board", "Decisions"])).toContain("The answer: LRU");
});

test("a comment on a line of a diff becomes the lane's next instruction", async ({ page, user }) => {
  user.start({ a: `if [[ $CONCLAVE_SESSION == 1 ]]; then ${offer("a", 30)}; else grep -o 'On #1.*' - | head -1; fi` });
  await user.open(page, "/rulings");

  await page.locator(".diff .added").click();
  await page.getByLabel("Tell a about #1, a:1").fill("Why not 20?");
  await page.getByLabel("Interrupt its session").check();
  await expectWellMade(page);
  await page.getByRole("button", { name: "Send" }).click();
  await expect(page.getByLabel("Tell a about")).toHaveValue("");

  await user.open(page, "/lanes/a");
  await expect(page.getByText("On #1, a:1: Why not 20?", { exact: true })).toBeVisible();
});

test("behind a proxy that swallows traffic, the page says so, comes back, and shows what it missed once @desktop", async ({ page, user }) => {
  user.start({ a: "true" });
  const link = new URL(user.conclave(["open", "--print"]));
  const [serverPort, links] = [Number(link.port), [] as net.Socket[]];
  const proxy = net.createServer((near) => {
    const far = net.connect(serverPort, "127.0.0.1");
    near.pipe(far).pipe(near);
    links.push(near.on("error", () => {}), far.on("error", () => {}));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  link.port = String((proxy.address() as net.AddressInfo).port);
  await page.goto(link.href);
  await goTo(page, "Board");
  await expect(page.getByRole("status")).toHaveText("● Live");
  await page.locator("main [name=text]").fill("Half typed");
  const loads = countLoads(page);

  for (const socket of links) socket.unpipe().resume();
  const missed = Array.from({ length: 50 }, (_, index) => `Missed ${index}.`);
  for (const text of missed) user.conclave(["board", "Results", text]);

  await page.getByText("○ Offline").waitFor({ timeout: 40_000 });
  await expect(page.getByText(/Missed \d+\./)).toContainText(missed.reverse());
  await expect(page.getByText(/Missed \d+\./)).toHaveCount(50);
  await expect(page.locator("main [name=text]")).toHaveValue("Half typed");
  expect(loads()).toBe(0);
  await page.close();
  for (const socket of links) socket.destroy();
  proxy.close();
});
