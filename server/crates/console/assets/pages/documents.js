// Resources and prompts, with the server's suggestions for their arguments.

import { post } from "../api.js";
import { h } from "../dom.js";
import { schemaForm } from "../form.js";
import { asText } from "../json.js";
import { picker } from "../picker.js";
import { showBody, showContent } from "../result.js";
import { heading, load, prose } from "../widgets.js";
import { words } from "../words/index.js";

/** @import { Catalogue, Entry, Resource } from "../catalogue.js" */
/** @import { Suggest } from "../form.js" */
/** @import { JsonObject } from "../json.js" */
/** @import { Content } from "../result.js" */

/**
 * @param {Catalogue} catalogue
 * @param {string[]} path
 */
export function resourcesPage({ apps }, path) {
  const choices = apps.flatMap((app) =>
    app.resources.map((resource) => ({
      ...resource,
      path: [app.name, resource.uri],
      show: () => resourceView(resource),
    })),
  );
  return picker("resources", choices, path);
}

/**
 * @param {Catalogue} catalogue
 * @param {string[]} path
 */
export function promptsPage({ apps }, path) {
  const choices = apps.flatMap((app) =>
    app.prompts.map((prompt) => ({ ...prompt, path: [app.name, prompt.name], show: () => promptView(prompt) })),
  );
  return picker("prompts", choices, path);
}

/** @param {Resource} resource */
function resourceView({ name, description, input, uri: template, mime_type: mediaType }) {
  const output = h("div", { class: "stack" });
  const read = (/** @type {JsonObject} */ values) =>
    load(output, async () => {
      const uri = template.replace(/\{(.+?)\}/g, (_, variable) => encodeURIComponent(asText(values[variable] ?? "")));
      const body = await post("console/api/read", { uri });
      const header = h("header", {}, h("h2", {}, h("code", {}, uri)), h("small", {}, mediaType));
      return h("section", { class: "card result" }, header, showBody(body, mediaType, name));
    });
  const isTemplate = template.includes("{");
  if (!isTemplate) read({});
  return [
    heading(h("code", {}, name), prose(description)),
    isTemplate &&
      schemaForm({ schema: input, action: words().read, submit: read, suggest: suggester({ resource: template }) }),
    output,
  ];
}

/** @param {Entry} prompt */
function promptView({ name, description, input }) {
  const output = h("div", { class: "stack" });
  const submit = (/** @type {JsonObject} */ values) =>
    load(output, async () => {
      /** @type {{ role: "user" | "assistant", content: Content }[]} */
      const messages = await post("console/api/prompt", { name, arguments: values });
      return messages.map(({ role, content }) =>
        h("section", { class: "card result" }, h("header", {}, h("h2", {}, words().roles[role])), showContent(content)),
      );
    });
  return [
    heading(h("code", {}, name), prose(description)),
    schemaForm({ schema: input, action: words().fillIn, submit, suggest: suggester({ prompt: name }) }),
    output,
  ];
}

/**
 * @param {{ prompt: string } | { resource: string }} target
 * @returns {Suggest}
 */
function suggester(target) {
  return (argument, typed, others) => post("console/api/complete", { target, argument, typed, others });
}
