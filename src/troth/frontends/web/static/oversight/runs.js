import { api, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { statusBadge } from "../lib/status.js";
import { when } from "../lib/text.js";
import { button, dialog, empty, field, toast } from "../lib/ui.js";

export async function fetchRuns() {
  const named = async (run) => ({ ...run, text: (await api.get(path`/api/traces/${run.trace}`).catch(() => ({}))).text });
  return Promise.all((await api.all("/api/runs")).map(named));
}

export function runList(runs, reload) {
  if (!runs.length) return empty("Nothing is running", "Turns and commands show here, from any terminal, task or chat.");
  async function act(address, body) {
    const notice = (await api.post(address, body))?.notice;
    if (notice) toast(notice, "warn");
    await reload();
  }
  const stopAll = () =>
    dialog("Stop everything?", h("p", "Every turn and command ends. A level above intern goes down by one."),
      { action: "Stop everything", kind: "danger", submit: () => act("/api/runs/stop") });
  return [
    h("ul.list", runs.map((run) => runRow(run, act))),
    h(".row.end", button("Stop everything", stopAll, { kind: "danger small", "data-key": "all" })),
  ];
}

function runRow(run, act) {
  const address = path`/api/runs/${run.session}`;
  const small = (label, action, icon, key = label) => button(label, action, { kind: "small", icon, "data-key": `${run.session} ${key}` });
  function correct() {
    const text = h("textarea", { rows: 3, required: true });
    const hint = "It takes the place of the calls that have not begun, and counts as a strike.";
    return dialog("Correct this turn", field("What troth should do instead", text, hint),
      { action: "Send", submit: () => act(`${address}/correct`, { text: text.value }) });
  }
  const controls = run.kind === "turn"
    ? [
      run.status === "paused"
        ? small("Resume", () => act(`${address}/resume`), "play", "hold")
        : small("Pause", () => act(`${address}/pause`), "pause", "hold"),
      small("Correct", correct, "edit"),
      small("Stop", () => act(path`/api/sessions/${run.session}/cancel`), "stop"),
    ]
    : small("End", () => dialog("End this session's commands?",
      h("p", "Its turn ends too, if one runs. A level above intern then goes down by one."),
      { action: "End", kind: "danger", submit: () => act(`${address}/kill`) }), "stop");
  return h("li.entry",
    h(".grow",
      h("a.title.clamp", { href: path`#/chat/${run.session}` }, run.text || run.session),
      h(".meta", statusBadge(run.status), h("span", run.kind === "turn" ? "A turn" : "A command", ", begun ", when(run.started_at)))),
    h(".row", controls));
}
