import { api, path } from "../lib/api.js";
import { fill, h, keyed } from "../lib/dom.js";
import { refreshOn, TURN_EVENTS } from "../lib/live.js";
import { visible, when } from "../lib/text.js";
import { button, empty, keepingFocus, load, pageHead, section, toast } from "../lib/ui.js";
import { approvalCard, holdBack } from "./approval.js";
import { levelCard } from "./level.js";
import { fetchRuns, runList } from "./runs.js";

export default function (element, { signal }) {
  const [approvals, runs, level, grants] = [0, 1, 2, 3].map(() => h(".stack"));
  fill(element,
    pageHead("Oversight", "What troth is doing, what it asks of you, and how far you trust it."),
    h(".oversight",
      h(".stack", section("Waiting for you", approvals), section("Running now", runs)),
      h(".stack", section("Level", level), section("Always allowed", grants))));
  const reloadRuns = load(runs, fetchRuns, (found) => runList(found, reloadRuns));
  const reloadLevel = load(level, () => api.get("/api/trust"), (record) => levelCard(record, reloadLevel));
  const reloadGrants = load(grants, () => api.all("/api/grants"), (found) => grantList(found, reloadGrants));
  const reloads = [showApprovals(approvals), reloadRuns, reloadLevel, reloadGrants];
  refreshOn([...TURN_EVENTS, "changed"], () => Promise.all(reloads.map((each) => each())), { signal, seconds: 3 });
}

/** A card that is being read stays as it is while others come and go. */
function showApprovals(element) {
  const cards = h(".stack");
  const state = h(".stack");
  function card(approval) {
    const onAnswer = (status) => toast(status === "allowed" ? "Allowed. The turn goes on." : `That call is ${status}.`);
    const origin = h("a.small-text.origin", { href: path`#/chat/${approval.session}` }, "Its chat, ", when(approval.asked_at));
    return approvalCard(approval, onAnswer, origin);
  }
  fill(element, state, cards);
  return load(state, () => api.all("/api/approvals"), (waiting) => {
    keepingFocus(element, () => keyed(cards, waiting, (approval) => approval.id, card));
    holdBack(cards);
    return !waiting.length && empty("Nothing waits for you", "When a call goes beyond the level, troth asks here and in its chat.");
  });
}

function grantList(grants, reload) {
  if (!grants.length) return empty("No standing permission", "What you answer with “Always allow” is listed here.");
  const revoke = (grant) => api.delete(path`/api/grants/${grant.id}`).then(reload);
  return h("ul.list", grants.map((grant) =>
    h("li.row",
      h(".grow", h("p", visible(grant.kind)), h("small.muted", "in ", visible(grant.workspace))),
      button("Revoke", () => revoke(grant), { kind: "small danger" }))));
}
