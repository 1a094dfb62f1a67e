// The audit trail, newest first, with the filters that the server has.

import { get } from "../api.js";
import { isLocal } from "../catalogue.js";
import { credential } from "../credential.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { isObject } from "../json.js";
import { pager } from "../pager.js";
import { cell, pairs } from "../value.js";
import { emptyState, failure, heading, statusBadge, time } from "../widgets.js";
import { words } from "../words/index.js";
import { tokenPage } from "./sign-in.js";

/** @import { Catalogue } from "../catalogue.js" */
/** @import { Json } from "../json.js" */

/**
 * @typedef {{
 *   id: number, at: string, request_id: string, caller: string, surface: string, app: string, tool: string,
 *   arguments: Json, outcome: string, detail: string | null, abridged?: boolean,
 * }} Row
 */

const OUTCOMES = ["ok", "failed", "unknown", "held", "approved", "rejected"];

/** @param {Catalogue} catalogue */
export function auditPage(catalogue) {
  if (isLocal(catalogue) && !credential()) return tokenPage();
  const apps = isLocal(catalogue) ? catalogue.apps.map(({ name }) => name) : catalogue.approves;
  const select = (/** @type {string[][]} */ options) =>
    h(
      "select",
      {},
      [["", words().statuses.all], ...options].map(([value, text]) => h("option", { value }, text)),
    );
  const text = () => h("input", { type: "text", autocapitalize: "off", spellcheck: "false" });
  const inputs = {
    app: select(apps.map((name) => [name, name])),
    tool: text(),
    caller: text(),
    outcome: select(OUTCOMES.map((outcome) => [outcome, words().statuses[outcome]])),
    since: h("input", { type: "date" }),
  };
  const typed = () => Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value.trim()]));
  // The day starts in the reader's zone, like the times in the table.
  const filter = () => ({
    ...typed(),
    since: inputs.since.value && (new Date(`${inputs.since.value}T00:00`).toJSON() ?? ""),
  });
  const show = (/** @type {Row[]} */ rows) => {
    if (rows.length) return table(rows);
    const isFiltered = Object.values(typed()).some(Boolean);
    return isFiltered
      ? emptyState("search", words().noMatch)
      : emptyState("audit", words().noAudit, words().noAuditHint);
  };
  const list = pager("audit", filter, show);
  const names = /** @type {(keyof typeof inputs)[]} */ (Object.keys(inputs));
  return h(
    "div",
    { class: "page broad" },
    heading(
      words().sections.audit,
      words().auditLead,
      h("button", { onclick: list.restart }, icon("refresh"), words().refresh),
    ),
    h(
      "div",
      { class: "filters", onchange: list.restart },
      names.map((name) => h("label", {}, h("span", {}, words()[name]), inputs[name])),
    ),
    list.element,
  );
}

/**
 * What a row's call was given, and how it ended.
 * @param {Row} entry
 * @param {HTMLElement} into
 * @returns {HTMLElement}
 */
function details(entry, into) {
  const showWhole = () =>
    get("audit", { app: entry.app, id: String(entry.id) }).then(
      (page) => details(page.items[0] ?? entry, into),
      (error) => into.append(failure(error)),
    );
  return fill(
    into,
    isObject(entry.arguments) ? pairs(entry.arguments) : cell(entry.arguments),
    entry.detail && h("small", {}, h("bdi", {}, entry.detail)),
    entry.abridged && h("button", { class: "link", onclick: showWhole }, words().showWhole),
  );
}

/** @param {Row[]} rows */
function table(rows) {
  const { when, caller, tool, outcome, arguments: given } = words();
  const head = h(
    "tr",
    {},
    [when, outcome, tool, caller, given].map((title) => h("th", { scope: "col" }, title)),
  );
  const row = (/** @type {Row} */ entry) =>
    h(
      "tr",
      {},
      h("td", {}, time(entry.at), h("small", { class: "request", title: words().request }, entry.request_id)),
      h("td", {}, statusBadge(entry.outcome)),
      h("td", {}, h("code", {}, entry.tool), h("small", {}, entry.app)),
      h("td", {}, cell(entry.caller), h("small", {}, entry.surface)),
      details(entry, h("td")),
    );
  const grid = h("table", { class: "trail" }, h("thead", {}, head), h("tbody", {}, rows.map(row)));
  return h("div", { class: "card scroller", tabindex: 0 }, grid);
}
