import { api, path } from "../lib/api.js";
import { fill, h, useStyle } from "../lib/dom.js";
import { refreshOn, TURN_EVENTS } from "../lib/live.js";
import { statusBadge } from "../lib/status.js";
import { compact, dollars, duration, moment, percent, sumOf, visible, when } from "../lib/text.js";
import { backLink, empty, fold, load, loadList, pageHead, tiles } from "../lib/ui.js";
import { spansOf } from "./spans.js";

await useStyle("traces.css", import.meta.url);

export default function (element, { id, signal }) {
  const body = h(".stack.trace");
  if (id) {
    const address = path`/api/traces/${id}`;
    fill(element, backLink("Traces", "#/traces"), body);
    const reload = load(body, () => Promise.all([api.get(address), api.all(`${address}/events`), api.all("/api/runs")]),
      ([trace, events, runs]) => timeline(asItStands(trace, runs), events));
    refreshOn([...TURN_EVENTS, "model_call", "tool_call_started", "tool_call_result"], reload, { signal });
  } else {
    fill(element, pageHead("Traces", "Every turn, step by step."), body);
    const get = async (page) => {
      const [{ items, next }, runs] = await Promise.all([api.get("/api/traces", page), api.all("/api/runs")]);
      return { items: items.map((trace) => asItStands(trace, runs)), next };
    };
    refreshOn(TURN_EVENTS, loadList(body, get, traceList), { signal });
  }
}

/** The store cannot tell a turn that runs from one that was cut off. */
function asItStands(trace, runs) {
  const run = trace.status === "unfinished" && runs.find((each) => each.kind === "turn" && each.trace === trace.id);
  return run ? { ...trace, status: run.status } : trace;
}

function traceList(traces) {
  if (!traces.length) return empty("No turn has run yet", "Each one leaves a trace of what it recalled, called and cost.");
  return h("ul.list", traces.map((trace) => h("li.trace-row",
    h("a.title.clip", { href: path`#/traces/${trace.id}`, "data-key": trace.id }, visible(trace.text || trace.id)),
    h(".meta", statusBadge(trace.status), when(trace.started_at)))));
}

function timeline(trace, events) {
  const spans = spansOf(events);
  const total = spans.reduce((end, span) => Math.max(end, span.to), 0.001);
  const calls = events.filter((event) => event.type === "model_call");
  const [prompt, cached] = [sumOf(calls, "prompt_tokens"), sumOf(calls, "cached_tokens")];
  return [
    pageHead(h("span.clamp", visible(trace.text || trace.id)),
      h("span.meta", statusBadge(trace.status), moment(trace.started_at), h("code", trace.id)),
      h("a.button", { href: path`#/chat/${trace.session}` }, "Open its chat")),
    tiles([
      ["Working time", duration(total)],
      ["Tokens", compact(prompt + sumOf(calls, "completion_tokens"))],
      ["From cache", cached && prompt ? percent(cached / prompt) : "–"],
      ["Cost", calls.some((call) => call.cost !== null) ? dollars(sumOf(calls, "cost")) : "–"],
    ]),
    h("ol.list.timeline", { "aria-label": "Timeline" }, spans.map((span) => spanRow(span, total))),
  ];
}

function spanRow({ kind, name, about, mark, from, to, details }, total) {
  const line = h("span.span", { class: kind },
    h("span.what", h("strong", visible(name)), h("span.clip", about), mark),
    h("span.track", h("i", { style: { "--from": from / total, "--length": (to - from) / total } })),
    h("span.took", to > from && duration(to - from)));
  return h("li", details ? fold(line, details) : h(".plain-span", line));
}
