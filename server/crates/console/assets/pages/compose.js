// An editor for compose queries, beside the app's schema.

import { post } from "../api.js";
import { gist } from "../catalogue.js";
import { codeBlock, editor } from "../code.js";
import { jsonIn } from "../controls.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { resultPanel } from "../result.js";
import { linkTo } from "../route.js";
import { sampleQuery } from "../sample-query.js";
import { showValue } from "../value.js";
import { emptyState, heading, load, notice, revealAnswer, segments, writeMark } from "../widgets.js";
import { words } from "../words/index.js";

/** @import { App, Catalogue, Tool } from "../catalogue.js" */
/** @import { JsonObject } from "../json.js" */

/**
 * @typedef {object} Answer
 * @property {Record<string, JsonObject>} [data]
 * @property {string} [error]
 * @property {{ message: string, path: string[], extensions: { code: string } }[]} [errors]
 */

/** The codes under `errors` that are no failure. */
const REMARKS = ["APPROVAL_PENDING", "RESULT_OMITTED", "SKIPPED_PRIOR_FAILURE"];

/** @type {Map<string, { query: string, variables: string }>} What was typed for each app, while the caller stays. */
const drafts = new Map();
addEventListener("credential", () => drafts.clear());

/**
 * @param {Catalogue} catalogue
 * @param {string[]} path
 */
export function composePage(catalogue, [appName, service, method]) {
  const apps = catalogue.apps.filter((app) => app.sdl);
  const app = apps.find(({ name }) => !appName || name === appName);
  if (!app) return emptyState("search", words().noPage, words().noPageHint);

  const asked = app.tools.find((tool) => tool.service === service && tool.name === method);
  const firstRead = app.tools.find((tool) => !tool.writes) ?? app.tools[0];
  const draft = (!asked && drafts.get(app.name)) || { query: sampleQuery(asked ?? firstRead), variables: "" };
  if (asked) history.replaceState(null, "", linkTo("compose", app.name));
  const output = h("div", { class: "stack" });
  const { form, insert } = queryForm(app, draft, output);
  const open = (/** @type {string} */ name) => location.assign(linkTo("compose", name));
  return h(
    "div",
    { class: "page broad" },
    heading(
      words().sections.compose,
      words().composeLead,
      segments(
        words().app,
        apps.map(({ name }) => [name, name]),
        open,
        app.name,
      ),
    ),
    h("div", { class: "workbench" }, h("div", { class: "stack" }, form, output), schemaPane(app, insert)),
  );
}

/**
 * @param {App} app
 * @param {{ query: string, variables: string }} draft
 * @param {HTMLElement} output
 */
function queryForm(app, draft, output) {
  const query = editor(words().query, draft.query);
  const variables = editor(words().variables, draft.variables);
  variables.input.placeholder = '{"task_id": 1}';
  const button = h("button", { class: "primary" }, icon("run"), words().run);
  const run = async () => {
    const started = performance.now();
    const given = variables.input.value.trim() ? jsonIn(variables.input) : undefined;
    const answer = await post("console/api/compose", {
      app_name: app.name,
      query: query.input.value,
      variables: given,
    });
    dispatchEvent(new Event("write"));
    return showAnswer(answer, started);
  };
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    await load(output, run);
    revealAnswer(form);
    button.ariaDisabled = null;
  };
  const onkeydown = (/** @type {KeyboardEvent} */ { key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
  };
  const oninput = () => drafts.set(app.name, { query: query.input.value, variables: variables.input.value });
  const form = h(
    "form",
    { class: "card query", onsubmit, onkeydown, oninput },
    h("header", {}, h("h2", {}, words().query), h("kbd", {}, "Ctrl / ⌘ + Enter"), button),
    query.element,
    h("details", { open: draft.variables !== "" }, h("summary", {}, words().variables), variables.element),
  );
  oninput();
  const insert = (/** @type {Tool} */ tool) => {
    query.input.focus();
    query.input.select();
    // The one way to replace a text area's text that Undo can take back.
    document.execCommand("insertText", false, sampleQuery(tool));
  };
  return { form, insert };
}

/**
 * @param {Answer} answer
 * @param {number} started
 */
function showAnswer(answer, started) {
  const { data, error, errors = [] } = answer;
  if (!data) return notice("bad", h("p", {}, error));
  const remarks = errors.map(({ message, path, extensions }) =>
    notice(REMARKS.includes(extensions.code) ? "warning" : "bad", h("code", {}, path.join(".")), h("p", {}, message)),
  );
  const unanswered = new Set(errors.map(({ path }) => path.join(".")));
  const methods = Object.entries(data).flatMap(([service, values]) =>
    Object.entries(values ?? {})
      .filter(([method]) => !unanswered.has(`${service}.${method}`))
      .map(([method, value]) => [h("h3", {}, h("code", {}, `${service}.${method}`)), showValue(value)]),
  );
  return [
    remarks,
    resultPanel(methods.length ? methods : showValue(null), /** @type {JsonObject} */ (answer), started),
  ];
}

/**
 * @param {App} app
 * @param {(tool: Tool) => void} insert
 */
function schemaPane(app, insert) {
  const method = (/** @type {Tool} */ tool) =>
    h(
      "button",
      { type: "button", title: words().insertQuery, onclick: () => insert(tool) },
      h("span", {}, h("code", {}, tool.name), tool.writes && writeMark()),
      h("small", {}, gist(tool.description)),
    );
  const services = [...Map.groupBy(app.tools, (tool) => tool.service)];
  const methods = h(
    "div",
    { class: "methods" },
    services.map(([name, tools]) => [h("h3", {}, name), tools.map(method)]),
  );
  const body = h("div", {}, methods);
  const choose = (/** @type {string} */ choice) => fill(body, choice === "sdl" ? codeBlock(app.sdl ?? "") : methods);
  const views = segments(
    words().schema,
    [
      ["methods", words().methods],
      ["sdl", "SDL"],
    ],
    choose,
  );
  return h("section", { class: "card schema" }, h("header", {}, h("h2", {}, words().schema), views), body);
}
