// One turn, as its events add up.
import { path } from "../lib/api.js";
import { add, fill, h } from "../lib/dom.js";
import { markdown } from "../lib/markdown.js";
import { compact, dollars, percent, plural } from "../lib/text.js";
import { button, copyButton } from "../lib/ui.js";
import { approvalBlock, callBlock, note, planBlock, recalledBlock, said } from "./blocks.js";

const CLAIM_FLAG = /^(.*)\n\n\[troth: .*\]$/s;

export class Turn {
  /** `chat` has `bank`, `canvasLink(event)`, `onAnswer()` and perhaps `goOn()`. */
  constructor(trace, text, chat, isBehind) {
    Object.assign(this, { trace, chat, state: "queued", startedAt: Infinity });
    this.calls = new Map();
    this.parts = new Map(); // approvals, plans and canvases, by id
    this.usage = { prompt: 0, cached: 0, completion: 0, cost: 0 };
    [this.body, this.learnt, this.foot] = [h(".turn-body"), h(".learnt"), h(".meta.turn-foot")];
    this.asked = h("div", text && said(text, isBehind && "Queued"));
    this.element = h("article.turn", this.asked, this.body, this.learnt, this.foot);
  }

  take(event) {
    if (this.cutOffNote) { // it lives after all
      this.cutOffNote.remove();
      this.cutOffNote = null;
      this.on_turn_resumed();
    }
    this[`on_${event.type}`]?.(event);
  }

  on_turn_started({ text, at }) {
    fill(this.asked, said(text));
    this.startedAt = Date.parse(at);
    this.state = "running";
  }

  on_turn_resumed() {
    this.state = "running";
    this.checkApprovals();
    fill(this.foot);
  }

  on_text_delta({ text }) {
    if (!this.draft) this.draft = { text: "", element: this.append(markdown()) };
    this.draft.element.show((this.draft.text += text));
  }

  /** Text that was sent during the gap is not sent again, but the reply will have all of it. */
  noteGap() {
    if (this.draft && !this.draft.text.endsWith(" … ")) this.draft.text += " … ";
  }

  on_model_call(call) {
    if (this.draft) this.draft.text += "\n\n";
    this.model = call.purpose === "step" ? call.model : this.model;
    this.usage.prompt += call.prompt_tokens;
    this.usage.cached += call.cached_tokens;
    this.usage.completion += call.completion_tokens;
    this.usage.cost += call.cost ?? 0;
  }

  on_tool_call_started({ call, tool, arguments: given }) {
    if (!this.calls.has(call)) this.calls.set(call, this.append(callBlock(tool, given)));
    this.calls.get(call).start();
  }

  on_tool_call_result(result) {
    if (!this.model && result.status === "denied" && !this.calls.has(result.call)) return; // the last turn's open question
    (this.calls.get(result.call) ?? this.append(callBlock(result.tool))).finish(result);
    this.calls.delete(result.call);
  }

  on_approval_requested(approval) {
    this.part(approval.id, () => approvalBlock(approval, this.chat.onAnswer)).check();
    this.end("waiting");
  }

  on_memory_recalled(event) {
    this.append(recalledBlock(event, this.chat.bank));
  }

  on_blueprint(plan) {
    this.part(plan.id, planBlock).show(plan);
  }

  on_canvas_changed(canvas) {
    fill(this.part(`canvas ${canvas.id}`, () => h("div")), this.chat.canvasLink(canvas));
  }

  on_files_attached({ paths }) {
    this.append(note(`Read ${paths.join(", ")}`));
  }

  on_routed({ tier, model, reason }) {
    this.append(note(`Tier ${tier}, ${model}: ${reason}`));
  }

  on_compacted({ tokens_before: before, tokens_after: after }) {
    this.append(note(`Compacted the history, from about ${compact(before)} tokens to ${compact(after)}`));
  }

  on_reflected({ text }) {
    this.append(note(text));
  }

  on_notice({ text, level, correction, waits_for: waitsFor }) {
    if (correction) this.append(said(correction, "You steered"));
    else if (waitsFor !== "user") add(this.body, note(text, level === "warning" && "warn"));
  }

  on_assistant_reply({ text, unverified_claim: claim }) {
    if (claim) text = text.replace(CLAIM_FLAG, "$1");
    (this.draft?.element ?? this.append(markdown())).show(text);
    if (claim) this.append(note(`No change was verified that bears this out: “${claim}”`, "warn"));
    this.end("replied", copyButton(() => text, "Copy the reply"));
  }

  on_turn_failed({ error, reason, has_begun: hasBegun }) {
    const isStopped = reason === "cancelled";
    const stopped = this.state === "queued" ? "A queued message was dropped before its turn began." : "Stopped.";
    this.append(note(isStopped ? stopped : error, !isStopped && (reason === "error" ? "bad" : "warn")));
    this.offerToGoOn(hasBegun && (reason === "error" ? "Try again" : "Go on"));
  }

  /** Its process died, so no event will say so. */
  cutOff() {
    const hasBegun = this.state === "running";
    this.cutOffNote = this.append(note(hasBegun ? "This turn was cut off before it ended." : "This message was lost before its turn began. Send it again.", "warn"));
    this.offerToGoOn(hasBegun && "Go on");
  }

  offerToGoOn(label) {
    this.offer = label && this.chat.goOn && button(label, this.chat.goOn, { kind: "small", icon: "play" });
    this.end("failed", this.offer);
  }

  /** The session has moved on, so its questions may have been answered, and its offer is void. */
  retire() {
    if (this.state === "running") this.cutOff();
    if (this.offer) this.offer.remove();
    this.checkApprovals();
  }

  checkApprovals() {
    for (const part of this.parts.values()) part.check?.();
  }

  end(state, action) {
    this.state = state;
    this.draft = null;
    for (const call of this.calls.values()) call.finish();
    const { prompt, cached, completion, cost } = this.usage;
    const figures = [
      this.model,
      prompt > 0 && plural(prompt + completion, "token"),
      cached > 0 && `${percent(cached / prompt)} from cache`,
      cost > 0 && dollars(cost),
    ];
    fill(this.foot, state !== "waiting" &&
      [action, figures.filter(Boolean).map((each) => h("span", each)), h("a", { href: path`#/traces/${this.trace}` }, "Trace")]);
  }

  part(id, make) {
    if (!this.parts.has(id)) this.parts.set(id, this.append(make()));
    return this.parts.get(id);
  }

  append(element) {
    this.draft = null;
    return this.body.appendChild(element);
  }
}
