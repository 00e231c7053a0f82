// A session's turns, and what each taught troth.
import { api } from "../lib/api.js";
import { h, keyed } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { visible } from "../lib/text.js";
import { keepingFocus } from "../lib/ui.js";
import { cautions, memoryHref, standing, verdictButtons } from "../memory/item.js";
import { Turn } from "./turn.js";

export class Transcript {
  constructor(chat) {
    this.chat = chat;
    this.turns = new Map();
    this.element = h(".turns");
  }

  /** For a message that was sent, but whose turn may have to queue. */
  turnFor(trace, text) {
    if (!this.turns.has(trace)) {
      this.turns.set(trace, new Turn(trace, text, this.chat, this.open.length > 0));
      this.element.append(this.turns.get(trace).element);
    }
    return this.turns.get(trace);
  }

  take(event) {
    if (event.type === "turn_started") this.current?.retire();
    if (event.type === "turn_started" || event.type === "turn_resumed") this.current = this.turnFor(event.trace);
    (event.type === "turn_failed" && event.trace ? this.turnFor(event.trace) : this.current)?.take(event);
  }

  /** Running or queued. */
  get open() {
    return [...this.turns.values()].filter((turn) => turn.state === "running" || turn.state === "queued");
  }

  /** Each memory goes under the turn that it came from. */
  async showLearnt(session) {
    const { items } = await api.get("/api/memory", { session, bank: this.chat.bank, limit: 200 });
    const turns = [...this.turns.values()];
    const turnOf = (item) => turns.findLast((turn) => turn.startedAt <= Date.parse(item.learnt_at) + 1);
    const learnt = items.reverse().map((item) => ({ item, turn: turnOf(item) }));
    for (const turn of turns) {
      const own = learnt.filter((each) => each.turn === turn).map((each) => each.item);
      keepingFocus(turn.learnt, () => keyed(turn.learnt, own, (item) => `${item.id} ${item.status}`, (item) => this.learntRow(item, session)));
    }
  }

  learntRow(item, session) {
    const { bank } = this.chat;
    const isRule = item.kind === "rule";
    const label = item.status === "pending" && isRule ? "Make this a rule?" : isRule ? "Rule" : "Remembered";
    return h(".learnt-row", { role: "group", "aria-label": label },
      icon("memory"),
      h(".grow",
        h("span.muted", `${label} `), h("a.title.memory-text", { href: memoryHref(item.id, bank) }, visible(item.text)),
        h(".meta", cautions(item))),
      h(".row", item.status === "pending" ? verdictButtons(item, bank, () => this.showLearnt(session)) : standing(item)));
  }
}
