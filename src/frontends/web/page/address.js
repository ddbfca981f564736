// The address holds the view, as in "#history?outcome=failed&page=2", and each entry of the
// browser's history holds its scroll position and focus.
//
// A control with `data-parameter` shows and sets that parameter of its view.
import { byId } from "./dom.js";
import { moment } from "./format.js";

const TYPING_MS = 250;

export const viewName = () => location.hash.slice(1).split("?")[0];
export const parameters = () => Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));

// Parameters that are empty are left out.
export function addressOf(view, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => (value ?? "") !== ""));
  return query.size ? `#${view}?${query}` : `#${view}`;
}

function rememberPlace() {
  const node = document.activeElement;
  const link = node.matches("a[href]") && node.parentElement.closest("[id]");
  const focus = node.id ? `#${node.id}` : link ? `#${link.id} a[href="${CSS.escape(node.getAttribute("href"))}"]` : "";
  history.replaceState({ top: scrollY, focus }, "");
}

// Call it once the view is drawn, with what `history.state` was before that.
export function returnToPlace({ top, focus }) {
  if (focus) document.querySelector(focus)?.focus({ preventScroll: true });
  scrollTo(0, top);
}

// `isStep` makes it an entry of its own, to which Back returns.
export function setParameters(changes, isStep) {
  rememberPlace();
  history[isStep ? "pushState" : "replaceState"](history.state, "",
    addressOf(viewName() || "now", { ...parameters(), ...changes }));
  dispatchEvent(new Event("parameterschange"));
}

// The address has times in UTC, so that it means the same to everyone.
const isTime = (control) => control.type === "datetime-local";

export function showParameters(view) {
  const values = parameters();
  for (const control of byId(`view-${view}`).querySelectorAll("[data-parameter]")) {
    const value = values[control.dataset.parameter] ?? control.dataset.usual ?? "";
    if (isTime(control)) control.value = Date.parse(value) ? moment(value).slice(0, 16) : "";
    else if (control.value.trim() !== value) control.value = value;
  }
}

for (const control of document.querySelectorAll("[data-parameter]")) {
  const isTyped = control.type === "search";
  let typing = 0;
  const apply = () => {
    if (!control.checkVisibility()) return;
    const value = isTime(control) && control.value ? new Date(control.value).toISOString() : control.value.trim();
    const paging = control.closest(".filters") ? { page: "", at: "" } : {};
    setParameters({ [control.dataset.parameter]: value, ...paging }, !isTyped);
  };
  control.addEventListener(isTyped ? "input" : "change", () => {
    clearTimeout(typing);
    if (isTyped) typing = setTimeout(apply, TYPING_MS);
    else apply();
  });
}

history.scrollRestoration = "manual";
addEventListener("click", rememberPlace, { capture: true });
addEventListener("scrollend", rememberPlace);
addEventListener("beforeunload", rememberPlace);
