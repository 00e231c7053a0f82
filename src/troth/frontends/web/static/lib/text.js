import { h } from "./dom.js";

// What draws nothing, reorders its neighbours, or passes for a space.
const HIDDEN = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;
const STEPS = [["year", 31_536_000], ["month", 2_592_000], ["day", 86_400], ["hour", 3600], ["minute", 60]];
const RELATIVE = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

function escaped(character) {
  const code = character.codePointAt(0).toString(16);
  if (code.length <= 2) return character === "\r" ? "\\r" : `\\x${code.padStart(2, "0")}`;
  return code.length <= 4 ? `\\u${code.padStart(4, "0")}` : `\\u{${code}}`;
}

/** Children in which every character can be seen. */
export const visible = (text) =>
  String(text).split(HIDDEN).map((piece, at) => (at % 2 ? h("span.escape", escaped(piece)) : piece));

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });
export const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
export const percent = (share) => `${Math.round(share * 100)}%`;
export const plural = (count, noun, many = `${noun}s`) => `${number(count)} ${count === 1 ? noun : many}`;
export const sumOf = (rows, field) => rows.reduce((sum, row) => sum + (row[field] ?? 0), 0);
export const words = (name) => name.replaceAll("_", " ");
export const dollars = (amount) =>
  `$${amount >= 0.1 || !amount ? amount.toFixed(2) : amount.toLocaleString("en", { maximumSignificantDigits: 2 })}`;

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${seconds.toFixed(1)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

export const moment = (at, hasWeekday) =>
  new Date(at).toLocaleString(undefined, { weekday: hasWeekday ? "short" : undefined, year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

function fromNow(at) {
  const seconds = (new Date(at) - Date.now()) / 1000;
  const [unit, size] = STEPS.find(([, each]) => Math.abs(seconds) >= each) ?? [];
  return unit ? RELATIVE.format(Math.round(seconds / size), unit) : seconds > 2 ? "in a moment" : "just now";
}

export const when = (at) => h("time", { datetime: new Date(at).toISOString(), title: moment(at), "data-relative": true }, fromNow(at));

setInterval(() => {
  for (const time of document.querySelectorAll("time[data-relative]")) time.textContent = fromNow(time.dateTime);
}, 30_000);
