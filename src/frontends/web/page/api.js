// Asking a daemon. status_json.h and telemetry/reports/questions.h describe the answers.
import { sentence } from "./format.js";

// What this page's own daemon last said of itself.
export const own = { status: null };

// Throws an Error with the daemon's reason. Parameters that are empty are left out.
export async function get(path, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => (value ?? "") !== ""));
  const unanswered = () => Promise.reject(new Error("The daemon does not answer."));
  const response = await fetch(query.size ? `${path}?${query}` : path,
    { cache: "no-store", signal: AbortSignal.timeout(5000) }).catch(unanswered);
  if (!response.ok) throw new Error(sentence((await response.text()) || `${path}: ${response.status}`));
  return response.json().catch(unanswered);
}

// A function that runs `load` and gives `draw` its value, or `fail` its error's message, unless a
// later call has been answered meanwhile.
export function loader(load, draw, fail) {
  let calls = 0;
  let shown = 0;
  return async () => {
    const call = ++calls;
    const address = location.hash;
    const show = await load().then((value) => () => draw(value), (error) => () => fail(error.message));
    if (call < shown || address !== location.hash) return;
    shown = call;
    show();
  };
}
