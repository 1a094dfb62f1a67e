// A form for each tool, whichever surfaces its app exposes.

import { post } from "../api.js";
import { h } from "../dom.js";
import { schemaForm } from "../form.js";
import { picker } from "../picker.js";
import { resultPanel, showContent } from "../result.js";
import { linkTo } from "../route.js";
import { shapeOf } from "../schema.js";
import { showValue } from "../value.js";
import { badge, heading, load, notice, prose, writeMark } from "../widgets.js";
import { words } from "../words/index.js";

/** @import { App, Catalogue, Tool } from "../catalogue.js" */
/** @import { JsonObject } from "../json.js" */

/**
 * @param {Catalogue} catalogue
 * @param {string[]} path
 */
export function toolsPage({ apps }, path) {
  const choices = apps.flatMap((app) =>
    app.tools.map((tool) => ({
      ...tool,
      path: [app.name, tool.service, tool.name],
      mark: tool.writes && writeMark(),
      show: () => toolView(app, tool),
    })),
  );
  return picker("tools", choices, path);
}

/**
 * @param {App} app
 * @param {Tool} tool
 */
function toolView(app, tool) {
  const output = h("div", { class: "stack" });
  const call = caller(app, tool);
  const properties = { ...tool.input.properties };
  if (tool.writes) delete properties.idempotency_key;
  const submit = (/** @type {JsonObject} */ values) =>
    load(output, async () => {
      const started = performance.now();
      const { value, approval_id: approvalId } = await call(values);
      if (tool.writes) dispatchEvent(new Event("write"));
      if (approvalId) return notice("warning", words().held(approvalId));
      if (tool.writes && value === null) return notice("good", words().done);
      const isContent = shapeOf(tool.output, tool.output.items ?? tool.output)["x-content"] && value !== null;
      return resultPanel(isContent ? [value].flat().map(showContent) : showValue(value), value, started);
    });
  const badges = h(
    "div",
    { class: "badges" },
    tool.writes ? badge(words().writes, "warning") : badge(words().readOnly, "good"),
    tool.holds && badge(words().needsApproval, "warning"),
  );
  return [
    heading([h("code", {}, tool.name), badges], prose(tool.description)),
    addresses(app, tool),
    schemaForm({ schema: { ...tool.input, properties }, action: words().run, submit }),
    output,
  ];
}

/**
 * Calls a tool. A write keeps its idempotency key until it succeeds or its arguments change, so
 * that pressing Run again after a lost reply cannot write twice.
 * @param {App} app
 * @param {Tool} tool
 */
function caller(app, { service, name, writes }) {
  let attempt = { sent: "", key: "" };
  return async (/** @type {JsonObject} */ values) => {
    const sent = JSON.stringify(values);
    if (attempt.sent !== sent) attempt = { sent, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const all = writes ? { ...values, idempotency_key: attempt.key } : values;
    const reply = await post("console/api/call", { app: app.name, service, name, arguments: all });
    attempt.sent = "";
    return reply;
  };
}

/**
 * What a program calls this tool, on each surface.
 * @param {App} app
 * @param {Tool} tool
 */
function addresses(app, tool) {
  const names = {
    tools: h("code", {}, tool.mcp_name),
    compose: h(
      "a",
      { href: linkTo("compose", app.name, tool.service, tool.name) },
      h("code", {}, `${tool.service}.${tool.name}`),
    ),
    rest: h("code", {}, `${tool.route.verb.toUpperCase()} /api/${app.name}${tool.route.path}`),
    graphql: h("code", {}, `POST /graphql/${app.name}`),
  };
  const items = app.expose.map((surface) => h("li", {}, h("small", {}, words().surfaces[surface]), names[surface]));
  return h("ul", { class: "addresses" }, items);
}
