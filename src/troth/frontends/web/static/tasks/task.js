// One task: its controls, and its page with the history.
import { api, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { announceChange } from "../lib/live.js";
import { markdown } from "../lib/markdown.js";
import { statusBadge } from "../lib/status.js";
import { duration, moment, plural, secondsBetween, visible, when } from "../lib/text.js";
import { backLink, button, dialog, empty, facts, load, loadList, pageHead, section, toast, withCode } from "../lib/ui.js";

const CAUSES = { schedule: "On schedule", catch_up: "Caught up", manual: "By hand", webhook: "By its webhook" };
const MAKERS = { user: "You", key: "A key or this console", model: "The agent" };

export const titleOf = (task) => task.name ?? task.prompt.slice(0, 120);

export function taskControls(task, kind) {
  const act = (how) => api.post(path`/api/tasks/${task.id}/${how}`).then(announceChange);
  const control = (label, action, icon, key = label) => button(label, action, { kind, icon, "data-key": `${task.id} ${key}` });
  const cancel = () => dialog("Cancel this task for good?", h("p", "A run that is open is stopped. The history stays."),
    { action: "Cancel the task", kind: "danger", dismiss: "Keep it", submit: () => act("cancel") });
  return [
    task.status !== "cancelled" && control("Run now", () => act("run").then(() => toast("A run is queued.")), "play"),
    task.status === "active" && control("Pause", () => act("pause"), "pause", "hold"),
    task.status === "paused" && control("Resume", () => act("resume"), "tasks", "hold"),
    ["active", "paused"].includes(task.status) && button("Cancel", cancel, { kind: `${kind} quiet` }),
  ];
}

export function showTask(element, id) {
  const [about, runs] = [h(".stack"), h(".stack")];
  fill(element, backLink("Tasks", "#/tasks"), about, section("History", runs));
  const reloads = [
    load(about, () => api.get(path`/api/tasks/${id}`), describe),
    loadList(runs, (page) => api.get(path`/api/tasks/${id}/runs`, page), (found) =>
      found.length ? h("ul.list", found.map(runRow)) : empty("It has not run yet")),
  ];
  return () => Promise.all(reloads.map((reload) => reload()));
}

const describe = (task) => [
  pageHead(visible(titleOf(task)), null, taskControls(task, "")),
  task.note && h("p.note.warn", withCode(task.note)),
  h(".card", facts([
    ["Status", statusBadge(task.status)],
    [task.kind === "reminder" ? "Reminder" : "Prompt", h("span.as-typed", visible(task.prompt))],
    ["Schedule", task.schedule],
    ["Runs next", task.next_times.length > 0 && task.next_times.map((at) => h("span.next-time", moment(at, true)))],
    ["Level", task.kind === "turn" && task.level],
    ["Workspace", task.kind === "turn" && h("code", visible(task.workspace))],
    ["Made by", [MAKERS[task.made_by], ", ", when(task.created_at)]],
  ])),
];

const runRow = (run) => h("li.stack.run",
  h(".meta",
    statusBadge(run.status), h("span", moment(run.due_at)), h("span", CAUSES[run.cause]),
    run.missed > 1 && h("span", `For ${plural(run.missed, "missed time")}`),
    run.started_at && run.ended_at && h("span", duration(secondsBetween(run.started_at, run.ended_at))),
    run.started_at && h("a", { href: path`#/chat/${run.id}` }, run.status === "waiting" ? "Answer it" : "Its steps")),
  run.note && h("p.muted", withCode(run.note)),
  run.text && (run.status === "replied" ? markdown(run.text) : h("p.as-typed", visible(run.text))));
