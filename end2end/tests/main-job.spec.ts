// The product's main job, with the real claude CLI on a real package. Only the model's replies are scripted.

import { expect } from "@playwright/test";
import { countLoads, expectAboveTheNavigation, here, test, tools } from "./user";

const usage = { input: 2000, cache_read: 18000, output: 400 };

function script(say: string, edit: string, claim: string): object {
  const notes = "echo Offered > STATE-$CONCLAVE_NAME.md; python3 bench.py >> NOTES-$CONCLAVE_NAME.md";
  return {
    turns: [
      { say, run: `conclave board Claims '${say}'; ${edit}; python3 check_order.py`, usage },
      { run: `${notes}; git add -A; git commit -qm '${claim}'; conclave win '${claim}'`, usage },
      { say: "Offered. That is all for this session.", usage },
    ],
  };
}

test("a real speed-up of `packaging` is proved and merged with one click, and a comment is not @desktop", async ({ page, user }) => {
  user.sh(`cp -r ${tools}/packaging-24.2/packaging ${here}/fixtures/packaging/*.py .; git init -qb main; git add -A; git commit -qm 24.2`);
  const [release, newer] = [`${tools}/packaging-26.0`, "Take the version parser of release 26.0"];
  const parser = await user.model("parser", script("Version parsing dominates the profile.", `cp -r ${release}/packaging .`, newer));
  const tidy = await user.model("tidy", script("Tidying the version module.", "echo '# Fast.' >> packaging/utils.py", "Streamline the utilities"));
  const review = await user.model("review", { toolless: true, turns: [{ say: "VERDICT: APPROVE", usage }] });
  const lane = (name: string, url: string) => `
    [providers.${name}]
    kind = "anthropic"
    base_url = "${url}"
    api_key_env = "MODEL_KEY"
    [[cardinals]]
    name = "${name}"
    model = "claude-sonnet-4-5"
    provider = "${name}"`;
  user.write("conclave.toml", `
    [conclave]
    goal = "Parse and sort versions twice as fast"
    [measure]
    command = "python3 bench.py"
    pattern = 'time=([0-9.]+)'
    unit = "ms"
    [verify]
    gates = ["python3 check_order.py"]
    [budget]
    usd = 5
    [loop]
    max_sessions = 1
    [sandbox]
    read = ["${release}"]
    [providers.review]
    base_url = "${review}/v1"
    [[reviewers]]
    provider = "review"
    model = "gpt-5"
    ${lane("parser", parser)}
    ${lane("tidy", tidy)}`);
  Object.assign(user.env, { MODEL_KEY: "dummy", PATH: `${tools}/clis/bin:/usr/bin:/bin` });
  user.conclave(["check"]);
  await user.open(page);
  const loads = countLoads(page);

  await page.getByRole("button", { name: "Start the team" }).click();

  const card = page.locator(".win.ruling");
  await expect(card).toContainText(newer);
  await expect(card).toContainText(/won \d+ of \d+ pairs/);
  await expect(card).toContainText(/95% interval −[\d.]+% to −[\d.]+%/);
  await expect(card).toContainText(/cost \$0\.0\d/);
  await expect(card).toContainText("approved by api · gpt-5");
  await expect(page.locator(".feed")).toContainText(/from tidy is (inconclusive|refuted)/);
  await expect(page.locator(".figures")).toContainText("$0.11");
  await expect(page.locator(".point.proved .dot")).toBeVisible();
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  expect(user.sh("git log --format=%s")).toBe("24.2");
  await page.setViewportSize({ width: 390, height: 844 });
  await expectAboveTheNavigation(page, card.getByRole("button", { name: "Merge", exact: true }));
  await page.setViewportSize({ width: 1400, height: 900 });

  await card.getByRole("button", { name: "Merge", exact: true }).click();

  await expect(page.locator(".feed")).toContainText("Merged #");
  await expect(page.getByText("No win waits")).toBeVisible();
  expect(loads()).toBe(0);
  expect(user.sh("git log --format=%s")).toBe(`${newer}\n24.2`);
  expect(user.sh("git ls-tree --name-only main")).toBe("bench.py\ncheck_order.py\npackaging");
  expect(user.sh(`diff -r packaging ${release}/packaging; git status --porcelain`)).toBe("?? conclave.toml");
  console.log(user.sh("git log -1 --format=%b | head -1"));
});
