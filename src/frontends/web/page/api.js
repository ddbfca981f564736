// Asking the daemon. status_json.h and history_routes.h describe the answers.

// Throws an Error with the daemon's reason. Parameters that are empty are left out.
export async function get(path, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== ""));
  const response = await fetch(query.size ? `${path}?${query}` : path,
    { cache: "no-store", signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error((await response.text()) || `${path}: ${response.status}`);
  return response.json();
}

// A function that runs `load` and gives `draw` its value, or `fail` its error's message, unless it
// has been called again meanwhile.
export function loader(load, draw, fail) {
  let calls = 0;
  return async () => {
    const call = ++calls;
    const show = await load().then((value) => () => draw(value), (error) => () => fail(error.message));
    if (call === calls) show();
  };
}
