// The pages' figures in docs/figures.md. `./x bench` runs this on the release binary.

import { expect, type Page } from "@playwright/test";
import { heapMegabytes, offer, test, twoWins } from "../tests/user";
import { compare } from "./compare";

async function report(page: Page, what: string, paths: [string, string], content: string): Promise<void> {
  console.log(`${what}: ${await compare(page, paths, content)}, heap ${(await heapMegabytes(page)).toFixed(0)} MB`);
}

test("the first load", async ({ page, user }) => {
  user.start(twoWins);
  await expect.poll(() => user.conclave(["status"])).toContain("conclave approve 2");
  await page.goto(user.conclave(["open", "--print"]));
  await expect(page.getByRole("status")).toHaveText("● Live");
  const sizes = await page.evaluate(() =>
    performance.getEntries().flatMap((it) => (it instanceof PerformanceResourceTiming ? [[it.name, it.transferSize] as const] : [])),
  );
  const kilobytes = (wanted: RegExp) => (sizes.reduce((sum, [name, size]) => sum + (wanted.test(name) ? size : 0), 0) / 1000).toFixed(0);
  console.log(`First load: ${kilobytes(/./)} kB, of which page and styles ${kilobytes(/\/$|css$/)} kB`);
});

test("a long transcript", async ({ page, user }) => {
  user.makeRepository();
  user.setGoal({ large: "head -c 5000000 /dev/zero | tr '\\0' x; echo; while sleep 0.1; do seq 100; done", small: "seq 20; sleep 600" });
  user.fillTranscript(1, 200);
  user.conclave(["start"]);
  await user.open(page);
  await report(page, "200 MB of transcript, streaming", ["/lanes/small", "/lanes/large"], ".transcript .output");
});

for (const [files, lines] of [[1, 20_000], [400, 50]]) {
  test(`a long diff in ${files} files`, async ({ page, user }) => {
    const write = (name: string, count: number) => `seq -f "total += weigh('${name}', %g)  # Why" ${count} > ${name}.py`;
    user.start({
      small: `${write("small", 20)}; ${offer("a", 50)}`,
      large: `until conclave board | grep -q Proved; do sleep 0.1; done; for n in $(seq ${files}); do ${write("f$n", lines)}; done; ${offer("b", 30)}`,
    });
    await expect.poll(() => user.conclave(["status"])).toContain("conclave approve 2");
    await user.open(page);
    await report(page, `A diff of ${files} × ${lines} lines`, ["/wins/1", "/wins/2"], ".diff .added");
  });
}
