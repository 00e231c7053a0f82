import { api } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { fill, h } from "../lib/dom.js";
import { refreshOn } from "../lib/live.js";
import { compact, dollars, number, percent, plural, sumOf } from "../lib/text.js";
import { empty, load, pageHead, section, table, tabs, tiles } from "../lib/ui.js";

const RANGES = [7, 30, 90];

// Some servers do not count what they reuse.
const reuse = (total) => (total?.cached_tokens ? total.cached_tokens / total.prompt_tokens : null);
const dayName = (day) => new Date(`${day}T12:00`).toLocaleDateString(undefined, { month: "short", day: "numeric" });

export default function (element, { query, signal }) {
  const days = RANGES.find((each) => each === Number(query.get("days"))) ?? 30;
  const body = h(".stack.roomy");
  const get = () => Promise.all([
    api.get("/api/costs", { by: "day", days, limit: 500 }),
    api.get("/api/costs", { by: "model", days }),
    api.get("/api/trust/days", { days, limit: 500 }),
  ]);
  fill(element,
    pageHead("Usage", "What the models cost, how much of each prompt was reused, and how troth's work held up."),
    tabs("Period", RANGES.map((each) => [`${each} days`, `#/usage?days=${each}`, each === days])),
    body);
  refreshOn(["assistant_reply"], load(body, get, (pages) => report(...pages.map((page) => page.items))), { signal });
}

function report(costs, models, record) {
  if (!costs.length) return empty("No model was called in this period", "The charts fill as you use troth.");
  const byDay = new Map(costs.map((total) => [total.name, total]));
  const daily = (figure) => record.map(({ day }) => figure(byDay.get(day)));
  const card = (options, ...more) => h(".card.stack", chart({ labels: record.map(({ day }) => dayName(day)), heading: "Day", ...options }), more);
  const [prompt, cached, unpriced] = ["prompt_tokens", "cached_tokens", "unpriced_calls"].map((name) => sumOf(costs, name));
  const ofRecord = (name, field, colour) => ({ name, colour, values: record.map((day) => day[field]) });
  const tokens = (name, figure) => ({ name, values: daily((total) => (total ? figure(total) : 0)) });
  return [
    tiles([
      ["Cost", dollars(sumOf(costs, "cost")), unpriced ? `${plural(unpriced, "call")} with no price` : plural(sumOf(costs, "calls"), "call")],
      ["Cache reuse", cached ? percent(cached / prompt) : "–", `Saved ${dollars(sumOf(costs, "saved_by_cache"))}`],
      ["Tokens", compact(prompt + sumOf(costs, "completion_tokens")), `${compact(sumOf(costs, "completion_tokens"))} written`],
      ["Verified changes", number(sumOf(record, "verified")), plural(sumOf(record, "failed_verifications") + sumOf(record, "interventions"), "strike")],
    ]),
    h(".columns",
      card({ title: "Cost", format: dollars, series: [{ name: "Cost", colour: "series-3", values: daily((total) => total?.cost ?? 0) }] }),
      card({ title: "Cache reuse", kind: "line", format: percent, most: 1, series: [{ name: "Of prompt tokens", values: daily(reuse) }] }),
      card({ title: "Trust record", kind: "stacked", series: [
        ofRecord("Verified", "verified", "series-1"),
        ofRecord("Failed its check", "failed_verifications", "series-4"),
        ofRecord("You stepped in", "interventions", "series-2"),
      ] }),
      card({ title: "Tokens", kind: "stacked", format: compact, series: [
        tokens("From cache", (total) => total.cached_tokens),
        tokens("Read anew", (total) => total.prompt_tokens - total.cached_tokens),
        tokens("Written", (total) => total.completion_tokens),
      ] })),
    section("By model", h(".card.figures", table("Use by model", ["Model", "Calls", "Tokens", "Cache reuse", "Cost"], models.map((total) => [
      total.name, number(total.calls), compact(total.prompt_tokens + total.completion_tokens),
      reuse(total) === null ? "–" : percent(reuse(total)), total.unpriced_calls === total.calls ? "No price" : dollars(total.cost),
    ])))),
  ];
}
