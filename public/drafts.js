// Half-typed text outlasts a reload, as when a phone has dropped the tab.

const TYPED = "form[action=act] :is(textarea, input:not([type]))";

function draftKey(field) {
  const about = ["action", "lane", "win", "question"].map((name) => field.form.elements[name]?.value);
  return ["draft", location.pathname, ...about, field.name].join(" ");
}

for (const field of document.querySelectorAll(TYPED)) {
  field.value ||= sessionStorage.getItem(draftKey(field)) ?? "";
  if (field.value) field.closest("details")?.setAttribute("open", "");
}

addEventListener("input", ({ target }) => {
  if (target.matches(TYPED)) sessionStorage.setItem(draftKey(target), target.value);
});

function dropDrafts(form) {
  for (const field of form.querySelectorAll(TYPED)) sessionStorage.removeItem(draftKey(field));
}

// A form that is sent in place is reset once the server has taken it. Any other leaves the page.
addEventListener("reset", ({ target }) => dropDrafts(target));
addEventListener("submit", (event) =>
  setTimeout(() => {
    if (event.defaultPrevented) return;
    dropDrafts(event.target);
    event.target.classList.add("leaving");
  }),
);
addEventListener("pageshow", () => document.querySelector(".leaving")?.classList.remove("leaving"));
