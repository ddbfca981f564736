// Sizes, times and other values in words.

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

// Too small a difference to show has no sign.
export const signedTime = (ms) => (Math.abs(ms) < 0.05 ? time(0) : `${ms < 0 ? "−" : "+"}${time(Math.abs(ms))}`);
export const wholeTime = (seconds) => time(1000 * Math.ceil(seconds));
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.trim().replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");

// "UTC+01:00".
export const timeZone = () => new Intl.DateTimeFormat("en", { timeZoneName: "longOffset" })
  .formatToParts().find(({ type }) => type === "timeZoneName").value.replace("GMT", "UTC");

// As one word of a shell's command line.
export const quoted = (text) => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

// What a finished job had left before its deadline. A "~" marks an estimate.
export function marginText({ outcome, deadline_margin_seconds, estimated_margin_seconds }) {
  const seconds = deadline_margin_seconds ?? estimated_margin_seconds;
  if (seconds === null || !["done", "timed_out"].includes(outcome)) return "";
  return `${deadline_margin_seconds === null ? "~" : ""}${signedTime(1000 * seconds).replace("+", "")}`;
}

export const sectorsText = (sectors, most) =>
  sectors.slice(0, most).join(", ") + (sectors.length > most ? ` +${sectors.length - most}` : "");
