// A scratch user with a home, a repository and the real binary. Any error in the page fails the test.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

export const here = path.resolve(import.meta.dirname, "..");
export const tools = process.env.CONCLAVE_TEST_TOOLS ?? "";
const binary = path.join(here, `../target/${process.env.PROFILE || "debug"}/conclave`);

export class User {
  readonly home = fs.mkdtempSync(path.join(os.tmpdir(), "conclave-"));
  readonly repo = path.join(this.home, "repo");
  readonly env: Record<string, string> = { HOME: this.home, PATH: "/usr/bin:/bin" };
  private readonly children: ChildProcess[] = [];

  constructor() {
    fs.mkdirSync(this.repo);
    fs.writeFileSync(path.join(this.home, ".gitconfig"), "[user]\nname = Pope\nemail = pope@example.com\n");
  }

  write(name: string, content: string): void {
    fs.writeFileSync(path.join(this.repo, name), content);
  }

  sh(script: string): string {
    return execFileSync("bash", ["--norc", "-euc", script], { cwd: this.repo, env: this.env, encoding: "utf8" }).trim();
  }

  conclave(args: string[], cwd = this.repo): string {
    return execFileSync(binary, args, { cwd, env: this.env, encoding: "utf8" }).trim();
  }

  /** A repository whose score is the sum of the files `a` and `b`. */
  makeRepository(): void {
    this.write("bench.sh", "echo score=$(($(head -1 a) + $(head -1 b)))\n");
    this.sh("echo 60 > a; echo 40 > b; git init -qb main; git add -A; git commit -qm Start");
  }

  /** Gives each lane a shell script as its agent. */
  setGoal(lanes: Record<string, string>): void {
    const cardinal = ([name, script]: [string, string]) =>
      `[[cardinals]]\nname = "${name}"\nrunner = "custom"\ncommand = ["bash", "-c", ${JSON.stringify(script)}]\n`;
    const goal = `[conclave]\ngoal = "Lower the score"\n[measure]\ncommand = "bash bench.sh"\npattern = 'score=(.*)'\n`;
    this.write("conclave.toml", `${goal}[loop]\npause_between_s = 3600\n${Object.entries(lanes).map(cardinal).join("")}`);
  }

  start(lanes: Record<string, string>): void {
    this.makeRepository();
    this.setGoal(lanes);
    this.conclave(["start"]);
  }

  /** Puts this many megabytes at the start of the transcript that a session is yet to have. */
  fillTranscript(session: number, megabytes: number): void {
    const entry = (kind: string, text: string) => `${JSON.stringify({ at: Date.now(), kind, text })}\n`;
    const step = entry("command", "cargo bench") + entry("output", "test search ... bench: 1250 ns/iter\n".repeat(25));
    const file = path.join(this.repo, `.git/conclave/transcripts/${session}.jsonl`);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, entry("message", "The needle is here."));
    for (let left = megabytes * 1e6; left > 0; left -= step.length * 100) fs.appendFileSync(file, step.repeat(100));
  }

  /** Starts a scripted model server, and returns its URL. */
  async model(name: string, script: object): Promise<string> {
    const file = path.join(this.home, `${name}.json`);
    fs.writeFileSync(file, JSON.stringify(script));
    const server = spawn("python3", [path.join(here, "model_server.py"), file, `${file}l`], { env: this.env });
    this.children.push(server);
    const [url] = await once(createInterface(server.stdout), "line");
    return url;
  }

  /** Starts a real nginx that serves the dashboard under /conclave/, and cuts a link that is idle for 30 s. */
  async nginx(port: number, upstream: string): Promise<void> {
    const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${this.home}/${name};`);
    const config = `daemon off; master_process off; ${process.getuid?.() ? "" : "user root;"} pid ${this.home}/nginx.pid; events {}
      http { access_log off; ${folders.join(" ")}
        server { listen 127.0.0.1:${port};
          location /conclave/ {
            proxy_pass ${upstream}; proxy_http_version 1.1; proxy_read_timeout 30s;
            proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;
          } } }`;
    fs.writeFileSync(path.join(this.home, "nginx.conf"), config);
    this.children.push(spawn(`${tools}/nginx/bin/nginx`, ["-e", "stderr", "-c", `${this.home}/nginx.conf`], { env: this.env, stdio: "inherit" }));
    await expect(() => fetch(`http://127.0.0.1:${port}`)).toPass({ timeout: 10_000 });
  }

  /** Logs in, and waits until the page is live. */
  async open(page: Page, where = "/"): Promise<void> {
    await page.goto(this.conclave(["open", "--print"]));
    await page.goto(new URL(where, page.url()).href);
    await expect(page.getByRole("status")).toHaveText("● Live");
  }

  leave(): void {
    const demos = path.join(this.home, ".local/state/conclave/demos");
    const made = fs.existsSync(demos) ? fs.readdirSync(demos).map((name) => path.join(demos, name)) : [];
    for (const folder of [this.home, this.repo, ...made]) this.conclave(["shutdown"], folder);
    for (const child of this.children) child.kill();
    fs.rmSync(this.home, { recursive: true });
  }
}

export const test = base.extend<{ user: User }>({
  user: async ({ page }, use) => {
    expect(tools, "run this through ./x test, which installs its tools").not.toBe("");
    const errors: string[] = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => {
      // Refusals and a stopped server are part of some tests, and the browser logs them.
      if (!/status of 40|WebSocket connection/.test(message.text())) errors.push(message.text());
    });
    page.on("request", (request) => {
      if (!/^(http:..127.0.0.1:|file:)/.test(request.url())) errors.push(`A request to ${request.url()}`);
    });
    const user = new User();
    await use(user);
    await page.close();
    user.leave();
    expect(errors).toEqual([]);
  },
});

export async function expectWellMade(page: Page): Promise<void> {
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBeLessThanOrEqual(0);
}

/** Follows an entry of the navigation, which a phone may keep under More. */
export async function goTo(page: Page, name: string): Promise<void> {
  const link = page.locator("nav a", { hasText: name });
  if (await link.isHidden()) await page.getByText("More", { exact: true }).click();
  await link.click();
  await page.waitForLoadState();
}

/** Shell scripts for a lane. */
export const offer = (file: string, value: number) => `echo ${value} > ${file}; git add -A; git commit -qm x; conclave win 'Lower ${file}'`;
export const onceTold = (word: string) => `until conclave board | grep -q ${word}; do sleep 0.05; done`;
export const twoWins = { a: offer("a", 50), b: `${onceTold("Proved")}; ${offer("b", 30)}` };

/** Counts the page's loads from now on. */
export function countLoads(page: Page): () => number {
  let loads = 0;
  page.on("load", () => loads++);
  return () => loads;
}

export async function heapMegabytes(page: Page): Promise<number> {
  const devtools = await page.context().newCDPSession(page);
  const { totalSize, embedderHeapUsedSize, backingStorageSize } = await devtools.send("Runtime.getHeapUsage");
  const wasm = await page.evaluate(async () => {
    const boot = document.querySelector<HTMLScriptElement>("[src$='boot.js']")?.src;
    return (await (await import(new URL("app.js", boot).href)).default()).memory.buffer.byteLength;
  });
  return (totalSize + embedderHeapUsedSize + backingStorageSize + wasm) / 1e6;
}

/** On a phone, without scrolling. */
export async function expectAboveTheNavigation(page: Page, button: Locator): Promise<void> {
  const [box, navigation] = [await button.boundingBox(), await page.locator("nav").boundingBox()];
  expect((box?.y ?? NaN) + (box?.height ?? NaN) + (await page.evaluate(() => scrollY))).toBeLessThan(navigation?.y ?? NaN);
}
