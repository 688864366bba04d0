// Pairing, pings, proxies and a lost network.

import crypto from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { createRequire } from "node:module";
import net from "node:net";
import { buffer } from "node:stream/consumers";
import { expect } from "@playwright/test";
import { countLoads, expectAboveTheNavigation, expectWellMade, goTo, offer, onceTold, test } from "./user";

async function listen(server: net.Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as net.AddressInfo).port;
}

test("the Phone page shows a code, sends a test ping, and logs a device out", async ({ page, user }) => {
  user.makeRepository();
  user.setGoal({ a: "true" });
  user.sh(`printf '[pope]\\nnotify = "command:echo {link} > ${user.home}/heard"' >> conclave.toml`);
  await page.goto(user.conclave(["open", "--print"]));
  await goTo(page, "Phone");

  await page.getByLabel("The address that the phone opens").fill("https://desk.test");
  await page.getByRole("button", { name: "Show a code" }).click();
  await expect(page.getByRole("img", { name: "QR code" })).toBeVisible();
  await expectWellMade(page);
  await page.getByRole("button", { name: "Send a test ping" }).click();
  await expect(page.getByRole("status")).toHaveText("The ping has been sent.");
  expect(user.sh("cat ~/heard")).toBe("https://desk.test/");

  await page.getByRole("button", { name: "Log out" }).click();
  await goTo(page, "Overview");
  await expect(page.getByRole("alert")).toContainText("You are not logged in");
});

test("a win is pushed once, encrypted and signed, after a failure; its link opens the card, and a tap merges", async ({ page, user, context, hasTouch }) => {
  const [keys, auth] = [crypto.createECDH("prime256v1"), crypto.randomBytes(16).toString("base64url")];
  const pushes: { headers: http.IncomingHttpHeaders; body: Buffer }[] = [];
  const service = http.createServer(async (request, reply) => {
    pushes.push({ headers: request.headers, body: await buffer(request) });
    reply.writeHead(pushes.length === 1 ? 503 : 201).end();
  });
  const origin = `http://127.0.0.1:${await listen(service)}`;
  // A browser subscribes through its maker's servers, which a test cannot reach.
  await page.addInitScript(
    (subscription) => Object.assign(PushManager.prototype, { subscribe: async () => subscription }),
    { endpoint: `${origin}/device`, expirationTime: null, keys: { p256dh: keys.generateKeys("base64url"), auth } },
  );
  await context.grantPermissions(["notifications"]);
  user.start({ a: `${onceTold("Go")}; ${offer("a", 50)}` });
  await user.open(page);
  await goTo(page, "Phone");
  const serverKey = await page.locator("[data-push-key]").getAttribute("data-push-key");
  await page.getByRole("button", { name: "Get pings on this device" }).click();
  await expect(page.getByText("gets pings")).toBeVisible();

  user.conclave(["board", "Results", "Go"]);
  await expect.poll(() => pushes.length).toBe(2);
  const { headers, body } = pushes[1];
  const [, signed, signature, sentKey] = headers.authorization?.match(/^vapid t=(.*)\.(.*), k=(.*)$/) ?? [];
  const key = await crypto.subtle.importKey("raw", Buffer.from(sentKey, "base64url"), { name: "ECDSA", namedCurve: "P-256" }, false, ["verify"]);
  expect(await crypto.subtle.verify({ name: "ECDSA", hash: "SHA-256" }, key, Buffer.from(signature, "base64url"), Buffer.from(signed))).toBe(true);
  expect([sentKey, JSON.parse(atob(signed.split(".")[1])).aud]).toEqual([serverKey, origin]);
  const data = createRequire(import.meta.url)("http_ece").decrypt(body, { privateKey: keys, authSecret: auth }).toString();

  const devtools = await context.newCDPSession(page);
  const registered = new Promise<string>((resolve) =>
    devtools.on("ServiceWorker.workerRegistrationUpdated", ({ registrations }) => resolve(registrations[0].registrationId)),
  );
  await devtools.send("ServiceWorker.enable");
  // Listing notifications while one is being shown can lose it, so wait for the worker first.
  const [worker] = context.serviceWorkers();
  await worker.evaluate(`{
    const show = registration.showNotification.bind(registration);
    void (self.displayed = new Promise((resolve) => (registration.showNotification = (...args) => show(...args).then(resolve))));
  }`);
  await devtools.send("ServiceWorker.deliverPushMessage", { origin: new URL(page.url()).origin, registrationId: await registered, data });
  await worker.evaluate("self.displayed");
  const shown = () => page.evaluate(async () => (await (await navigator.serviceWorker.ready).getNotifications()).map((it) => [it.body, it.data]));
  await expect.poll(shown).toEqual([["Proved #1 from a, 100 → 90 (−10%): Lower a", new URL("/wins/1", page.url()).href]]);

  await page.goto((await shown())[0][1]);
  const merge = page.getByRole("button", { name: "Merge", exact: true });
  if (hasTouch) await expectAboveTheNavigation(page, merge);
  await merge.click();
  await expect.poll(() => user.sh("cat a")).toBe("50");
  expect(pushes).toHaveLength(2);
  service.close();
});

test("the app can be installed, says so when it is opened offline, and keeps half-typed text", async ({ page, user, context }) => {
  user.start({ a: "true" });
  await user.open(page, "/lanes/a");
  const { installabilityErrors } = await (await context.newCDPSession(page)).send("Page.getInstallabilityErrors");
  expect(installabilityErrors.map((error) => error.errorId).filter((id) => id !== "in-incognito")).toEqual([]);
  await page.getByLabel("Tell a").fill("Half typed");
  await page.evaluate(() => navigator.serviceWorker.ready);

  user.conclave(["shutdown"]);
  await page.reload();
  await expect(page.getByRole("heading")).toHaveText("Conclave cannot be reached");
  user.conclave(["start"]);
  await expect(page.getByLabel("Tell a")).toHaveValue("Half typed");

  await expect(page.getByRole("status")).toHaveText("● Live");
  await page.getByRole("button", { name: "Send" }).click();
  await expect(page.getByLabel("Tell a")).toHaveValue("");
  await user.open(page, "/lanes/a");
  await expect(page.getByLabel("Tell a")).toHaveValue("");
});

for (const [how, slash, idleSeconds] of [["leaves the prefix on", "", 0], ["takes the prefix off, and is left idle for 90 s @desktop", "/", 90]] as const) {
  test(`everything works under a sub-path of an nginx that ${how}`, async ({ page, user }) => {
    user.start({ a: `echo Watching; ${onceTold("Go")}; echo Moving; ${offer("a", 50)}` });
    const spare = net.createServer();
    const port = await listen(spare);
    await once(spare.close(), "close");
    const root = `http://127.0.0.1:${port}/conclave/`;
    await user.nginx(port, JSON.parse(user.conclave(["status", "--json"])).url + slash);
    const addresses: string[] = [];
    page.on("request", (request) => addresses.push(request.url()));
    page.on("websocket", (socket) => addresses.push(socket.url().replace("ws:", "http:")));

    await page.goto(user.conclave(["open", "--phone", "--origin", root]).match(/http:\S+/)?.[0] ?? "");
    await page.locator(".lane").click();
    await page.reload();
    await expect(page.getByRole("status")).toHaveText("● Live");
    await page.getByLabel("Tell a").fill("Half typed");
    const [loads, requests] = [countLoads(page), addresses.length];
    await page.waitForTimeout(idleSeconds * 1000);
    if (idleSeconds) expect(addresses.slice(requests).filter((address) => address.includes("v1/live"))).toEqual([]);

    user.conclave(["board", "Results", "Go"]);
    await expect(page.getByText("Moving", { exact: true })).toBeVisible();
    await expect(page.getByLabel("Tell a")).toHaveValue("Half typed");
    expect(loads()).toBe(0);
    await page.getByRole("link", { name: "Lower a" }).click();
    await page.getByRole("button", { name: "Merge", exact: true }).click();
    await expect.poll(() => user.sh("cat a")).toBe("50");
    await goTo(page, "Settings");
    await page.getByRole("button", { name: "Save" }).click();
    await expect(page.getByRole("status")).toContainText("Saved.");

    expect(addresses.filter((address) => !address.startsWith(root))).toEqual([]);
    expect((await page.context().cookies()).map((cookie) => cookie.path)).toEqual(["/conclave"]);
  });
}
