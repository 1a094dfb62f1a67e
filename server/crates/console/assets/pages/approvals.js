// The inbox: who asked, for what and why, and the two answers.

import { get, post } from "../api.js";
import { isLocal } from "../catalogue.js";
import { Mistake } from "../controls.js";
import { credential } from "../credential.js";
import { fill, h, uniqueId } from "../dom.js";
import { icon } from "../icons.js";
import { isObject } from "../json.js";
import { pager } from "../pager.js";
import { cell } from "../value.js";
import { emptyState, facts, failure, heading, notice, segments, statusBadge, time } from "../widgets.js";
import { words } from "../words/index.js";
import { tokenPage } from "./sign-in.js";

/** @import { Catalogue } from "../catalogue.js" */
/** @import { Json, JsonObject } from "../json.js" */

/**
 * @typedef {{
 *   id: string, app: string, tool: string, status: string, arguments: JsonObject, facts: JsonObject,
 *   requested_by: string | null, also_requested_by?: string[], created_at: string, expires_at?: string,
 *   decided_by: string | null, decided_at: string | null, reason?: string, result?: Json, error?: string,
 *   definition?: Json, definition_changed?: boolean, abridged?: boolean,
 * }} Approval
 */

const PENDING = "pending_approval";
const STATUSES = [PENDING, "approved", "rejected", "expired", "failed", "all"];
const PAGE_SIZE = "20";

/** @param {Catalogue} catalogue */
export function approvalsPage(catalogue) {
  if (isLocal(catalogue) && !credential()) return tokenPage();
  let status = PENDING;
  const show = (/** @type {Approval[]} */ items) => {
    if (items.length) return items.map(approvalCard);
    if (status !== PENDING) return emptyState("approvals", words().noMatch);
    // Only an empty inbox refreshes by itself: in any other, a card would move under the pointer.
    const empty = emptyState("check", words().noPending, words().noPendingHint);
    const refresh = () => {
      if (empty.isConnected) list.restart();
    };
    addEventListener("pending", refresh, { once: true });
    return empty;
  };
  const list = pager("approvals", () => ({ status, limit: PAGE_SIZE }), show);
  const choose = (/** @type {string} */ chosen) => {
    status = chosen;
    list.restart();
  };
  return h(
    "div",
    { class: "page" },
    heading(
      words().sections.approvals,
      words().approvalsLead,
      h("button", { onclick: list.restart }, icon("refresh"), words().refresh),
    ),
    segments(
      words().status,
      STATUSES.map((value) => [value, words().statuses[value]]),
      choose,
    ),
    list.element,
  );
}

/** @param {Approval} approval */
function approvalCard(approval) {
  const card = h("article", { class: "card approval", tabindex: -1, "aria-label": approval.id });
  /** @type {(current: Approval) => HTMLElement} */
  const draw = (current) => {
    const ask = (/** @type {"approve" | "reject"} */ verdict) => () =>
      decisionDialog(card, current, verdict, (decided) => draw(decided).focus());
    const problem = h("div", { class: "stack" });
    const showWhole = () =>
      get(`approvals/${encodeURIComponent(current.id)}`).then(
        (whole) => draw(whole).focus(),
        (error) => fill(problem, failure(error)),
      );
    // Nobody approves what they have seen only a part of.
    const canApprove = !current.abridged && !current.definition_changed;
    const actions = [
      current.expires_at && h("small", {}, words().expires, " ", time(current.expires_at)),
      h("button", { onclick: ask("reject") }, words().reject),
      canApprove && h("button", { class: "primary", onclick: ask("approve") }, icon("check"), words().approve),
    ];
    const requesters = [current.requested_by ?? words().anotherProgram, ...(current.also_requested_by ?? [])];
    const title = h(
      "div",
      {},
      h("h2", {}, h("code", {}, current.tool)),
      h("p", {}, words().requestedBy(h("bdi", {}, requesters.join(", "))), " · ", time(current.created_at)),
    );
    const hasFacts = Object.keys(current.facts).length > 0;
    return fill(
      card,
      h("header", {}, title, statusBadge(current.status)),
      h(
        "div",
        { class: "columns" },
        h("section", {}, h("h3", {}, words().theRequest), request(current)),
        hasFacts && h("section", {}, h("h3", {}, words().theFacts), labelled(current.facts)),
        current.definition !== undefined &&
          h("section", {}, h("h3", {}, words().theDefinition), definition(current.definition)),
        current.definition_changed && notice("bad", h("p", {}, words().definitionChanged)),
        current.abridged &&
          h(
            "section",
            {},
            h("p", {}, words().abridged),
            h("button", { class: "link", onclick: showWhole }, words().showWhole),
            problem,
          ),
      ),
      current.decided_by && h("div", { class: "decision" }, decision(current)),
      h("footer", {}, h("code", {}, `${current.app} · ${current.id}`), current.status === PENDING && actions),
    );
  };
  return draw(approval);
}

/**
 * What is asked for. An argument named `reason` is quoted, since it is the requester's own word.
 * @param {Approval} approval
 */
function request(approval) {
  const { reason, ...rest } = approval.arguments;
  if (typeof reason !== "string") return labelled(approval.arguments);
  return [labelled(rest), h("blockquote", {}, h("small", {}, words().theirReason), h("bdi", {}, reason))];
}

/**
 * What the tool would do. Line breaks are kept, since in SQL one ends a comment.
 * @param {Json} value
 */
function definition(value) {
  return h("div", { class: "definition" }, isObject(value) ? labelled(value) : cell(value, true));
}

/** @param {JsonObject} object */
function labelled(object) {
  const { fieldNames } = words();
  const label = (/** @type {string} */ name) =>
    Object.hasOwn(fieldNames, name) ? fieldNames[name] : h("code", {}, name);
  return facts(Object.entries(object).map(([name, value]) => [label(name), cell(value, true)]));
}

/** @param {Approval} approval */
function decision({ decided_by: by, decided_at: at, reason, result, error }) {
  return facts([
    [words().decidedBy, [h("bdi", {}, by), at && [" · ", time(at)]]],
    [words().reason, reason && cell(reason)],
    [words().result, result !== undefined && cell(result)],
    [words().error, error && cell(error)],
  ]);
}

/**
 * Asks once more, since a decision cannot be taken back.
 * @param {HTMLElement} card
 * @param {Approval} approval
 * @param {"approve" | "reject"} verdict
 * @param {(decided: Approval) => void} onDecided
 */
function decisionDialog(card, approval, verdict, onDecided) {
  const path = `approvals/${encodeURIComponent(approval.id)}`;
  const rejects = verdict === "reject";
  const [titleId, reasonId] = [uniqueId(), uniqueId()];
  const dialog = h("dialog", { "aria-labelledby": titleId });
  dialog.addEventListener("close", () => dialog.remove());
  const reason = h("textarea", { id: reasonId, class: "roomy", required: true, autofocus: true });
  const problem = h("div", { class: "stack" });
  const confirm = h("button", { class: rejects ? "danger" : "primary" }, words()[verdict]);
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    if (rejects && !reason.value.trim()) return new Mistake(reason, words().needsValue).show();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    try {
      const decided = await post(`${path}/${verdict}`, rejects ? { reason: reason.value } : {});
      dialog.close();
      onDecided(decided);
    } catch (error) {
      fill(problem, failure(error));
      confirm.ariaDisabled = null;
      // Someone else may have decided first, or the approved call may have failed.
      /** @type {Approval} */
      const now = await get(path).catch(() => approval);
      confirm.hidden = now.status !== approval.status;
      if (confirm.hidden) onDecided(now);
    }
    dispatchEvent(new Event("write"));
  };
  const cancel = h("button", { type: "button", autofocus: !rejects, onclick: () => dialog.close() }, words().cancel);
  const form = h(
    "form",
    { class: "stack", novalidate: true, onsubmit },
    h("h2", { id: titleId }, rejects ? words().rejectTitle : words().approveTitle),
    h("div", { class: "summary" }, h("code", {}, approval.tool), request(approval)),
    rejects
      ? h("div", { class: "field" }, h("label", { for: reasonId }, words().rejectionReason), reason)
      : h("p", {}, words().approveHint),
    problem,
    h("footer", {}, cancel, confirm),
  );
  card.after(fill(dialog, form));
  dialog.showModal();
}
