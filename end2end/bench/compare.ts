import type { Page } from "@playwright/test";

const ROUNDS = 15;

/** Opens two pages in turn, each until it is live and has drawn what it is for. */
export async function compare(page: Page, paths: [string, string], content: string): Promise<string> {
  const times: number[][] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [side, path] of paths.entries()) {
      await page.goto(new URL(path, page.url()).href, { waitUntil: "commit" });
      const drawn = page.waitForFunction((it) => document.querySelector(".link.good") && document.querySelector(it) && performance.now(), content);
      times[side].push(Number(await (await drawn).jsonValue()));
    }
  }
  const [small, large] = times.map((side) => side.sort((a, b) => a - b)[ROUNDS >> 1]);
  return `small ${small.toFixed(0)} ms, large ${large.toFixed(0)} ms (×${(large / small).toFixed(2)})`;
}
