// Shows pings, and stands in for a page that cannot be reached. It keeps nothing of a run.

const OFFLINE = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Offline · Conclave</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
  :root { color-scheme: light dark; background: light-dark(#f7f5f1, #141211); color: light-dark(#1e1b18, #f0ebe4) }
  main { max-width: 420px; margin: 28vh auto 0; padding: 0 20px; font: 16px/1.5 system-ui, sans-serif; text-align: center }
  h1 { font: 600 27px Georgia, serif }
</style>
<main><h1>Conclave cannot be reached</h1>
<p>This device is offline, or the server has stopped. The page comes back by itself.</p></main>`;

function offline() {
  const headers = { "content-type": "text/html", refresh: "3", "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'" };
  return new Response(OFFLINE, { headers });
}

self.addEventListener("install", () => self.skipWaiting());
self.addEventListener("activate", (event) => {
  event.waitUntil(Promise.all([self.clients.claim(), self.registration.navigationPreload?.enable()]));
});

self.addEventListener("fetch", (event) => {
  if (event.request.mode !== "navigate" || event.request.method !== "GET") return;
  const load = async () => (await event.preloadResponse) ?? fetch(event.request);
  const isFromProxy = (reply) => [502, 503, 504].includes(reply.status);
  event.respondWith(load().then((reply) => (isFromProxy(reply) ? offline() : reply), offline));
});

self.addEventListener("push", (event) => {
  const { title, body, path } = event.data.json();
  const link = new URL(path, self.registration.scope).href;
  event.waitUntil(self.registration.showNotification(title, { body, icon: "icon.png", data: link }));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(self.clients.openWindow(event.notification.data));
});
