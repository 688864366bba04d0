// Installs the worker, and turns this device's pings on and off from the Phone page.

const worker = navigator.serviceWorker?.register("worker.js").then(() => navigator.serviceWorker.ready);
worker?.catch(() => {});
const pushButton = document.querySelector("[data-push-key]");

async function switchPings(turnOn) {
  const pushManager = (await worker)?.pushManager;
  if (!pushManager) {
    throw new Error("This browser has no Web Push here. It needs https, and on an iPhone the app on the home screen.");
  }
  if (turnOn && (await Notification.requestPermission()) !== "granted") {
    throw new Error("This site may not show notifications. Allow them in the browser's settings.");
  }
  await (await pushManager.getSubscription())?.unsubscribe();
  const wish = { userVisibleOnly: true, applicationServerKey: pushButton.dataset.pushKey };
  const body = JSON.stringify(turnOn ? await pushManager.subscribe(wish) : null);
  const reply = await fetch("api/v1/push", { method: "POST", headers: { "content-type": "application/json" }, body });
  if (!reply.ok) throw new Error((await reply.json()).error);
  location.assign("phone");
}

pushButton?.addEventListener("click", () =>
  switchPings(pushButton.value === "on").catch(({ message }) => {
    Object.assign(document.querySelector(".push-problem"), { textContent: message, hidden: false });
  }),
);
