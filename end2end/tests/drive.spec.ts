// A deliberation, from its topic to a merged change.
import { expect } from "@playwright/test";
import { expectWellMade, goTo, test, tools } from "./user";

test("three seats take a topic through a human gate to a merged change", async ({ page, user }) => {
  const usage = { input: 10_000, output: 1000 };
  const alpha = [
    { say: "Greetings are kept in files.", delay: 3 },
    { say: "Greetings are kept in files, in French.\nF1: FIXED by naming the language" },
    { say: "## Steps\n1. **Write** the file `greeting`, not src/**/a/**:\n```sh\necho <b>bonjour</b>\n```\n| Risk | Answer |\n|---|---|\n| <i>Accents</i> | UTF-8 \\| Latin-1 |\nThat is all." },
    { run: "echo bonjour > greeting" },
    { say: "It is written." },
    { say: "VERDICT: APPROVE" },
  ];
  const url = await user.model("p", { turns: alpha.map((turn) => ({ ...turn, usage })) });
  const peer = (name: string, mode: string, script: string) =>
    `[[devils]]\nname = "${name}"\nmode = "${mode}"\nfamily = "${name}"\nrunner = "custom"\ncommand = ["bash", "-c", ${JSON.stringify(script)}]\n`;
  const peers =
    peer("sceptic", "opinion-only", "grep -q 'research stage, and you review version 1' && echo 'HIGH: No language is named' || echo VERDICT: APPROVE") +
    peer("rival", "full-fork", "touch greeting 2>/dev/null && echo salut > greeting; echo VERDICT: APPROVE");
  user.makeRepository();
  user.write("conclave.toml", `[providers.p]\nkind = "anthropic"\nbase_url = "${url}"\n[[cardinals]]\nprovider = "p"\nmodel = "sonnet"\n${peers}`);
  user.env.PATH = `${tools}/clis/bin:/usr/bin:/bin`;

  await user.open(page, "/work");
  await page.getByRole("link", { name: "Deliberate" }).click();
  await expect(page.getByRole("status")).toHaveText("● Live");
  await page.getByLabel("Topic").fill("Greet the user");
  for (const stage of ["Research", "Plan"]) await page.getByLabel(`${stage} rounds`).fill("1");
  await page.getByRole("button", { name: "Deliberate" }).click();
  await page.getByRole("button", { name: "Wait for me" }).click();
  await expect(page.locator(".debate .answers .card")).toHaveCount(3);
  await expect(page.locator(".answer", { hasText: "kept in files." })).toBeVisible();
  await expectWellMade(page);

  await goTo(page, "Rulings");
  await page.getByLabel("Words for alpha").fill("Greet in French");
  await page.getByRole("button", { name: "Go on" }).click();
  await user.open(page, "/drive");
  await expect(page.locator("li", { has: page.locator(".tag.fixed") })).toContainText(/No language is named.*by naming the language/s);
  expect(user.sh("grep -c 'Greet in French' ../p.jsonl")).not.toBe("0");
  await expect(page.getByRole("button", { name: "Choose this one" })).toHaveCount(2, { timeout: 90_000 });
  await expect(page.getByText(/\$0.1\d so far/)).toBeVisible();
  await expectWellMade(page);

  const plan = page.locator(".answer", { hasText: "not src/**/a/**:" });
  await expect(plan.locator("b, code, pre")).toHaveText(["Steps", "Write", "greeting", "echo <b>bonjour</b>"]);
  await expect(plan.locator("th, td")).toHaveText(["Risk", "Answer", "<i>Accents</i>", "UTF-8 | Latin-1"]);

  await page.getByRole("link", { name: "What changed" }).click();
  await expect(page.locator(".diff .added").first()).toContainText("in French");
  await page.goBack();
  await page.locator(".win", { hasText: "from drive1-alpha" }).getByRole("button", { name: "Choose this one" }).click();
  await expect(page.getByText(/Merged as/)).toBeVisible();
  expect(user.sh("cat greeting")).toBe("bonjour");
});
