// The parts of a turn, each an element.
import { api, path } from "../lib/api.js";
import { callDetails, gist } from "../lib/calls.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { resultBadge, statusBadge } from "../lib/status.js";
import { plural, visible } from "../lib/text.js";
import { badge, fold, keepingFocus, load, withCode } from "../lib/ui.js";
import { rankList, searchedFor } from "../memory/why.js";
import { approvalCard, previewOf } from "../oversight/approval.js";

const ANSWERS = { allowed: ["Allowed", "good"], denied: ["Denied", "warn"], lapsed: ["Not answered"] };

export const said = (text, label) =>
  h(".said", label && h("small.muted", label), h("p.as-typed", { dir: "auto" }, h("span.unseen", "You: "), text));

export const note = (text, tone) => h("p.as-typed", { class: tone ? `note ${tone}` : "aside" }, withCode(text));

/** Its `finish(result)` shows the outcome; with no result, that there was none. */
export function callBlock(tool, given) {
  const [mark, details] = [h("span.mark"), h(".stack", callDetails(given))];
  const element = fold([h("code.tool", visible(tool)), h("span.clip.grow", gist(given)), mark], () => details, { class: "step" });
  element.start = () => fill(mark, h("span.spinner"), h("span.unseen", "Running"));
  element.finish = (result) => {
    fill(mark, result ? resultBadge(result) : badge("Not finished"));
    fill(details, callDetails(given, result));
  };
  return element;
}

export function recalledBlock({ ids, recall: id }, bank) {
  function reasons() {
    const element = h(".stack");
    load(element, () => api.get(path`/api/recalls/${id}`, { bank }), (recall) => {
      const given = recall.ranks.filter((rank) => ids.includes(rank.item.id));
      return given.length ? [rankList(given, bank), searchedFor(recall)] : note("They have been forgotten since.");
    });
    return element;
  }
  return fold([icon("memory"), `Recalled ${plural(ids.length, "memory", "memories")}`],
    () => (id ? reasons() : note("At level student, no record of a recall is kept.")), { class: "recalled" });
}

/** A card while it waits, and one line after. Its `check()` asks the server which it is. */
export function approvalBlock(approval, onAnswer) {
  const element = h("div");
  let status;
  function show(next) {
    if (next === status || (status && status !== "pending")) return;
    status = next;
    keepingFocus(element, () => fill(element, status === "pending"
      ? approvalCard(approval, (answer) => (show(answer), onAnswer()))
      : fold([icon("oversight"), h("span.clip.grow", visible(approval.reason)), badge(...ANSWERS[status])],
        () => [h("p", visible(approval.reason)), previewOf(approval)], { class: "step" })));
  }
  element.check = async () => {
    if (status && status !== "pending") return;
    const found = await api.get(path`/api/approvals/${approval.id}`).catch(() => ({ status: "pending" }));
    show(found.status);
  };
  return element;
}

export function planBlock() {
  const element = h(".card.stack.plan");
  element.show = ({ goal, steps }) => fill(element,
    h("strong", visible(goal)),
    h("ol", steps.map((step) => h("li", h(".row",
      h("span.grow", step.session ? h("a", { href: path`#/chat/${step.session}` }, step.specialist) : h("span.muted", step.specialist), ": ", visible(step.task)),
      statusBadge(step.status))))));
  return element;
}
