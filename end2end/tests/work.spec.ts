// A folder of PRDs, and a plan in rounds.
import { expect } from "@playwright/test";
import { expectWellMade, goTo, test, type User } from "./user";

const member = (table: string, name: string, script: string) =>
  `[[${table}]]\nname = "${name}"\nfamily = "${name}"\nrunner = "custom"\ncommand = ["bash", "-c", ${JSON.stringify(script)}]\n`;

function setTeam(user: User, build: string, more = ""): void {
  user.makeRepository();
  const team = member("cardinals", "builder", build) + member("reviewers", "critic", "echo CRITERION 1: MET; echo VERDICT: APPROVE");
  user.write("conclave.toml", `[loop]\npause_between_s = 0\n${team}${more}`);
}

test("of five PRDs with a collision, a dependency and a test that cannot fail, four ship", async ({ page, user }) => {
  const build = `name=$(echo $CONCLAVE_NAME | cut -d- -f2); test ! -e tests/$name.sh || exit 0; mkdir -p src tests
    file=src/$name.txt; case $name in search|export) file=src/shared.txt;; report) grep -q login src/login.txt || exit 1;; esac
    echo $name >> $file; echo "grep -q $name $file" > tests/$name.sh; [ $name != theme ] || echo true > tests/$name.sh
    git add -A; git commit -qm "Add $name"`;
  setTeam(user, build);
  user.sh("mkdir prds");
  const prds = { search: "shared", export: "shared", login: "login", report: "report", theme: "theme" };
  for (const [name, file] of Object.entries(prds)) {
    const head = `# Add ${name}\n\n${name === "report" ? "**Depends on:** login.md" : ""}\n\n## Files\n\n- \`src/${file}.txt\`\n- \`tests/${name}.sh\``;
    user.write(`prds/${name}.md`, `${head}\n\n## Verification\n\n\`bash tests/${name}.sh\`\n\n## Acceptance criteria\n\n- It is a joy to use\n`);
  }

  await user.open(page, "/work");
  await page.getByRole("link", { name: "Build PRDs" }).click();
  await page.getByRole("textbox").fill("prds");
  await page.getByRole("button", { name: "Show the plan" }).click();
  await expect(page.locator(".plan > *", { hasText: "In turn" })).toContainText(/Add export.*Add search/s);
  await expect(page.locator(".plan")).toContainText("bash tests/theme.sh");
  await expectWellMade(page);
  await page.getByRole("button", { name: /Approve/ }).click();

  await goTo(page, "Work");
  await expect(page.getByText("It has stopped, as every piece has had its turn")).toBeVisible({ timeout: 90_000 });
  await expect(page.locator(".tag.delivered")).toHaveCount(4);
  await expect(page.locator("li", { has: page.locator(".tag.refused") })).toContainText(/Add theme.*those tests cannot fail/s);
  await expectWellMade(page);

  await page.getByRole("link", { name: "Evidence" }).first().click();
  await expect(page.locator(".win")).toContainText("judged by the reviewer");
  await expect(page.locator(".win")).toContainText("is red with tests/export.sh");
  await goTo(page, "Work");
  await page.getByRole("button", { name: "Merge 4 wins and end" }).click();
  await expect.poll(() => user.sh("cat src/* 2>/dev/null | xargs")).toBe("login report export search");
});

test("a plan is built in rounds from its form", async ({ page, user }) => {
  const round = { title: "The store", risks: ["It may be slow"], lanes: [{ lane: "store", task: "Write the store", paths: ["store"] }] };
  const planner = `["printf", "%s", ${JSON.stringify(`\`\`\`json\n${JSON.stringify(round)}\n\`\`\``.replace(/[{}]/g, "$&$&"))}]`;
  setTeam(user, "echo kept > store; git add -A; git commit -qm Store", `[dean]\nrunner = "custom"\ncommand = ${planner}\n`);
  user.write("plan.md", "Keep things.");

  await user.open(page, "/work");
  await page.getByRole("link", { name: "Build a plan" }).click();
  await page.getByRole("button", { name: "Start" }).click();
  await expect(page.getByRole("alert")).toContainText("The plan docs/loop/GOALS.md cannot be read");
  await page.getByLabel("The plan's file").fill("plan.md");
  await page.getByLabel("Rounds").fill("1");
  await page.getByLabel("Deliver as").selectOption("branch");
  await expectWellMade(page);
  await page.getByRole("button", { name: "Start" }).click();

  await expect(page.locator(".stage")).toContainText(/done.*Write the store.*Merge review/s, { timeout: 60_000 });
  await expect(page.getByText(/conclave-\d+\/round-1/)).toBeVisible();
  await expectWellMade(page);
});
