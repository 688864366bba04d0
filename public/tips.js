// The details of a chart's point. A finger's first tap shows them, and a tap on them follows the point's link.

const tip = Object.assign(document.createElement("a"), { className: "tip", tabIndex: -1, ariaHidden: "true" });
let isFinger = false;

function showTip({ target }) {
  if (target === tip) return;
  const point = target.closest?.("[data-tip]");
  if (!point) return tip.remove();
  tip.textContent = point.getAttribute("aria-label");
  if (point.hasAttribute("href")) tip.href = point.getAttribute("href");
  else tip.removeAttribute("href");
  document.body.append(tip);
  const { left, width, top } = point.getBoundingClientRect();
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(8, Math.min(room, left + (width - tip.offsetWidth) / 2))}px`;
  tip.style.top = `${scrollY + top - tip.offsetHeight}px`;
}

addEventListener("pointerover", showTip);
addEventListener("focusin", showTip);
addEventListener("pointerdown", ({ pointerType }) => (isFinger = pointerType === "touch"));
addEventListener("click", (event) => {
  if (isFinger && event.target.closest("[data-tip]")) event.preventDefault();
});
