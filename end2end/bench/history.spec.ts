// Part of `./x bench history`, which gives the login links of a small run and a large one.

import { test } from "@playwright/test";
import { compare } from "./compare";

test("each live page", async ({ page }) => {
  const [small, large] = (process.env.LINKS ?? "").trim().split("\n");
  for (const link of [small, large]) await page.goto(link);
  for (const path of ["/", "/rulings", "/lanes", "/lanes/n0", "/board", "/cost", "/ideas", "/devils", "/work"]) {
    console.log(`${path} in the browser: ${await compare(page, [new URL(path, small).href, new URL(path, large).href], "main")}`);
  }
});
