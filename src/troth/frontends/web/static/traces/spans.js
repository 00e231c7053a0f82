// A turn's events as spans of time. The wait for an answer is left out, since it would dwarf the rest.
import { callDetails, gist, output } from "../lib/calls.js";
import { resultBadge, statusBadge } from "../lib/status.js";
import { dollars, duration, number, percent, plural, secondsBetween, visible, words } from "../lib/text.js";
import { facts } from "../lib/ui.js";
import { previewOf } from "../oversight/approval.js";

const ENDINGS = new Set(["approval_requested", "turn_failed"]);

/** Each has `kind`, `name`, `about`, `from` and `to` in seconds, and perhaps `mark` and `details()`. */
export function spansOf(events) {
  const spans = [];
  const open = new Map();
  let [skipped, last] = [0, null];
  for (const event of events) {
    const waited = event.type === "turn_resumed" && last ? secondsBetween(last.at, event.at) : 0;
    skipped += waited;
    const now = secondsBetween(events[0].at, event.at) - skipped;
    const started = event.type === "tool_call_result" && open.get(event.call);
    const span = Object.assign(started || { from: Math.max(0, now - (event.seconds ?? 0)) }, describe(event, started, waited), { to: now });
    if (event.type === "tool_call_started") open.set(event.call, span);
    if (started) open.delete(event.call);
    else spans.push(span);
    if (ENDINGS.has(event.type)) open.clear();
    last = event;
  }
  return spans;
}

function describe(event, started, waited) {
  const textual = (name, text, more) => ({ kind: "event", name, about: gist({ text }), details: () => output(text, name), ...more });
  switch (event.type) {
    case "turn_started":
      return textual("Message", event.text);
    case "assistant_reply":
      return textual("Reply", event.text);
    case "turn_failed":
      return textual("Ended", event.error, { mark: statusBadge(event.reason) });
    case "turn_resumed":
      return { kind: "wait", name: "Went on", about: `after ${duration(waited)}` };
    case "approval_requested":
      return { kind: "wait", name: "Asked you", about: visible(event.reason), details: () => previewOf(event) };
    case "memory_recalled":
      return { kind: "memory", name: "Recall", about: plural(event.ids.length, "memory", "memories") };
    case "model_call":
      return modelSpan(event);
    case "tool_call_started":
      return { kind: "tool", name: event.tool, about: gist(event.arguments), given: event.arguments, details: () => callDetails(event.arguments) };
    case "tool_call_result":
      return { kind: "tool", name: event.tool, mark: resultBadge(event), details: () => callDetails(started?.given, event) };
    default: {
      const { type, session, sequence, at, ...fields } = event;
      const name = type[0].toUpperCase() + words(type.slice(1));
      return { kind: "event", name, about: gist(fields), details: () => callDetails(fields) };
    }
  }
}

function modelSpan(call) {
  const cached = call.cached_tokens > 0 && `${number(call.cached_tokens)} (${percent(call.cached_tokens / call.prompt_tokens)})`;
  return {
    kind: "model",
    name: call.purpose === "step" ? "Model" : `Model: ${call.purpose}`,
    about: `${number(call.prompt_tokens)} in, ${number(call.completion_tokens)} out`,
    details: () => facts([
      ["Model", call.model], ["Provider", call.provider], ["Tier", call.tier], ["Messages", call.messages],
      ["Tokens from cache", cached], ["Cost", call.cost !== null && dollars(call.cost)],
    ]),
  };
}
