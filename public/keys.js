// Keyboard shortcuts. An element names its own with `data-key`, and `data-stop` marks what j and k move between.

let afterG = false;

function move(step) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  const here = stops.findIndex((stop) => stop.contains(document.activeElement));
  const next = stops[here < 0 ? 0 : here + step];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView();
}

function press(key) {
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const stop = document.activeElement.closest("[data-stop]");
  const target = (key.length === 1 && !"?/".includes(key) && stop ? stop : document).querySelector(selector);
  // A button that sends something is only chosen, so that no single key merges.
  if (target?.form) target.focus();
  else target?.click();
  target?.closest("details[open]")?.querySelector("textarea")?.focus();
  return target;
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape") event.target.blur?.();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest?.("input, textarea, select")) return;
  const key = afterG ? `g ${event.key}` : event.key;
  afterG = key === "g";
  if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (press(key)) event.preventDefault();
});
