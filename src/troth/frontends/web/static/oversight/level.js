import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/text.js";
import { button, dialog, withCode } from "../lib/ui.js";

const LEVELS = {
  student: "Reads the workspace and memory. All else is refused, and nothing is remembered.",
  intern: "Also makes changes in the workspace that can be undone, and remembers.",
  supervised: "Also runs commands in the sandbox, and reads the web.",
  autonomous: "Also runs commands with no sandbox, uses files elsewhere, sends requests and calls MCP tools.",
};
const NAMES = Object.keys(LEVELS);

export function levelCard(record, onChange) {
  async function set(level) {
    await api.patch("/api/config", { level });
    await onChange();
  }
  const progress = record.needed && !record.proposed &&
    h("label.stack.progress",
      h("small.muted", `${record.streak} of the ${record.needed} verified changes in a row that earn ${record.next_level}`),
      h("progress", { max: record.needed, value: record.streak }));
  return h(".card.stack",
    h(".row", h("strong.level-name.grow", record.saved_level), button("Change level", () => choose(record.saved_level, set), { "data-key": "level" })),
    h(".ladder", NAMES.map((_, at) => h("i", { class: at <= NAMES.indexOf(record.saved_level) && "reached" }))),
    h("p.muted", `Without asking, troth ${unasked(record.saved_level)}.`),
    record.level !== record.saved_level && h("p.note.warn", withCode(`This server runs at ${record.level}, which \`--level\` or \`TROTH_LEVEL\` set.`)),
    record.proposed && h(".note.good.row",
      h("span.grow", `${record.streak} changes in a row were verified, which earns ${record.next_level}.`),
      button("Accept", () => set(record.next_level), { kind: "small" })),
    progress,
    record.strikes > 0 && h("p.note.warn", `${plural(record.strikes, "strike")} lately. Three lower the level.`));
}

const unasked = (level) => ({
  student: "only reads the workspace and memory",
  intern: "reads, remembers, and makes changes in the workspace that can be undone",
  supervised: "changes the workspace, runs commands in the sandbox and reads the web",
  autonomous: "does all that your rules and its standing guards allow",
})[level];

function choose(current, set) {
  const choices = h("fieldset.stack.levels",
    h("legend.muted", "What troth does without asking, in the turns that begin from now on."),
    NAMES.map((name) =>
      h("label.choice",
        h("input", { type: "radio", name: "level", value: name, checked: name === current }),
        h("span", h("strong.level-choice", name), h("small.muted", LEVELS[name])))));
  return dialog("Change the level", choices, { submit: () => set(choices.querySelector(":checked").value) });
}
