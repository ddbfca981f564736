// Sizes and times in words.

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function time(ms) {
  const seconds = Math.floor(ms / 1000);
  if (ms < 999.5) return `${ms.toFixed(ms > 0 && ms < 10 ? 1 : 0)} ms`;
  if (seconds < 120) return `${Number((ms / 1000).toFixed(seconds < 10 ? 2 : 1))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
  return `${Math.floor(seconds / 86400)}d ${Math.floor(seconds / 3600) % 24}h`;
}

// "2026-03-01 23:15:07", in the viewer's time zone. Takes what `new Date` takes.
export function moment(when) {
  const date = new Date(when);
  const local = new Date(date - 60000 * date.getTimezoneOffset());
  return local.toISOString().slice(0, 19).replace("T", " ");
}

export const changesText = (changes) =>
  changes.map(({ name, before, after }) => `${name}: ${before} → ${after}`).join("; ");
