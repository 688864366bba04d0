import { execSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: process.env.PROFILE === "release" ? "bench" : "tests",
  // Tests measure real timings, and must not disturb each other.
  workers: 1,
  timeout: 180_000,
  expect: { timeout: 60_000 },
  forbidOnly: !!process.env.CI,
  reporter: "list",
  projects: [
    { name: "desktop", use: { viewport: { width: 1400, height: 900 } } },
    { name: "phone", use: { viewport: { width: 390, height: 844 }, hasTouch: true, colorScheme: "dark" }, grepInvert: /@desktop/ },
  ],
  use: {
    actionTimeout: 60_000,
    launchOptions: { executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim() },
  },
});
