// A form made from a JSON Schema. The server checks the values; this only has to deliver them unharmed.

import { control, Mistake } from "./controls.js";
import { fill, h, uniqueId } from "./dom.js";
import { icon } from "./icons.js";
import { asText } from "./json.js";
import { fieldsOf, shapeOf } from "./schema.js";
import { prose, revealAnswer } from "./widgets.js";
import { words } from "./words/index.js";

/** @import { Json, JsonObject } from "./json.js" */
/** @import { Schema, Shape } from "./schema.js" */
/** @typedef {{ element: HTMLElement, read: () => Json | undefined }} Field */
/** @typedef {(argument: string, typed: string, others: Record<string, string>) => Promise<string[]>} Suggest */

const SUGGESTIONS = 8;
const TYPING_PAUSE_MILLISECONDS = 200;

/**
 * @param {object} options
 * @param {Schema} options.schema
 * @param {string} options.action The text of the button.
 * @param {(values: JsonObject) => Promise<unknown>} options.submit
 * @param {Suggest} [options.suggest]
 */
export function schemaForm({ schema, action, submit, suggest }) {
  const fields = record(schema, schema);
  const button = h("button", { class: "primary" }, icon("run"), action);
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    // Not `disabled`, which would take the focus away.
    if (button.ariaDisabled) return;
    try {
      const values = fields.read();
      button.ariaDisabled = "true";
      await submit(values);
      revealAnswer(form);
    } catch (error) {
      if (!(error instanceof Mistake)) throw error;
      error.show();
    } finally {
      button.ariaDisabled = null;
    }
  };
  const hasFields = fields.element.childElementCount > 0;
  const form = h(
    "form",
    { class: "card arguments", novalidate: true, autocomplete: "off", onsubmit },
    hasFields && fields.element,
    h("footer", {}, button, !hasFields && h("small", {}, words().noArguments)),
  );
  if (suggest) offerSuggestions(form, suggest);
  return form;
}

/**
 * @param {Schema} root
 * @param {Schema} object
 */
function record(root, object) {
  const fields = fieldsOf(root, object).map(({ name, shape, isRequired }) => ({
    name,
    ...labelled(root, name, shape, isRequired),
  }));
  return {
    element: h(
      "div",
      { class: "fields" },
      fields.map((field) => field.element),
    ),
    /** @returns {JsonObject} */
    read: () =>
      Object.fromEntries(
        fields.flatMap(({ name, read }) => {
          const value = read();
          return value === undefined ? [] : [[name, value]];
        }),
      ),
  };
}

/**
 * @param {Schema} root
 * @param {string} name
 * @param {Shape} shape
 * @param {boolean} isRequired
 * @returns {Field}
 */
function labelled(root, name, shape, isRequired) {
  const [id, labelId, hintId] = [uniqueId(), uniqueId(), uniqueId()];
  const { element, read } = field(root, shape, isRequired, name);
  Object.assign(element, { id }).setAttribute("aria-labelledby", labelId);
  element.setAttribute("aria-describedby", hintId);
  const onchange = () => (element.inert = clears.checked);
  const clears = h("input", { type: "checkbox", onchange });
  const label = h(
    "div",
    { class: "label" },
    h("label", { id: labelId, for: id }, name),
    h("small", {}, typeName(shape)),
    isRequired && h("small", { class: "required" }, words().required),
    shape["x-clearable"] && h("label", { class: "clears" }, clears, words().setToNull),
  );
  const hint = h("small", { id: hintId }, shape.description && prose(shape.description));
  const isWide = !["choice", "number", "text"].includes(shape.kind);
  return {
    element: h("div", { class: isWide ? "field wide" : "field" }, label, element, hint),
    read: () => (clears.checked ? null : read()),
  };
}

/**
 * @param {Schema} root
 * @param {Shape} shape
 * @param {boolean} isRequired
 * @param {string} name
 * @returns {Field}
 */
function field(root, shape, isRequired, name) {
  if (shape.kind === "list") {
    const rows = repeated(() => field(root, shapeOf(root, shape.items ?? {}), true, name), Infinity);
    return { element: rows.element, read: () => (rows.read().length || isRequired ? rows.read() : undefined) };
  }
  if (shape.kind !== "record") return control(shape, isRequired, name);
  if (isRequired) return record(root, shape);
  // Made only on request, which also ends a type that holds itself.
  const rows = repeated(() => record(root, shape), 1);
  return { element: rows.element, read: () => rows.read().at(0) };
}

/**
 * Rows that the user adds and removes.
 * @param {() => Field} make
 * @param {number} most
 */
function repeated(make, most) {
  /** @type {Set<Field>} */
  const fields = new Set();
  const addRow = () => {
    const added = make();
    const onclick = () => {
      fields.delete(added);
      row.remove();
      add.hidden = false;
      add.focus();
    };
    const remove = h(
      "button",
      { type: "button", class: "quiet", "aria-label": words().remove, onclick },
      icon("close"),
    );
    const row = h("div", { class: "row" }, added.element, remove);
    add.before(row);
    add.hidden = fields.add(added).size >= most;
    /** @type {HTMLElement | null} */ (row.querySelector("input, select, textarea, button"))?.focus();
  };
  const add = h("button", { type: "button", onclick: addRow }, icon("add"), words().add);
  return {
    element: h("div", { class: "rows", role: "group" }, add),
    read: () => [...fields].map((row) => row.read() ?? null),
  };
}

/** @param {Shape} shape */
function typeName({ kind, types, format, minimum, maximum }) {
  if (kind === "choice") return "";
  if (kind === "json") return "JSON";
  const isBounded = typeof minimum === "number" && typeof maximum === "number" && maximum < 2 ** 31 - 1;
  if (kind === "number" && isBounded) return `${asText(minimum)}–${asText(maximum)}`;
  return kind === "text" ? (format ?? "string") : types.includes("number") ? "number" : types[0];
}

/**
 * Puts the server's suggestions below each plain field, and keeps them in step with what is typed.
 * @param {HTMLFormElement} form
 * @param {Suggest} suggest
 */
function offerSuggestions(form, suggest) {
  const inputs = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("input[type=text], textarea")]);
  for (const input of inputs) {
    const chips = h("div", { class: "chips", role: "group", "aria-label": words().suggestions });
    const chip = (/** @type {string} */ value) => {
      const onclick = () => {
        input.value = value;
        input.dispatchEvent(new Event("input"));
        input.focus();
      };
      return h("button", { type: "button", onclick }, value);
    };
    const refresh = async () => {
      const typed = input.value;
      const others = inputs.filter((other) => other !== input && other.value).map(({ name, value }) => [name, value]);
      // Suggestions are a courtesy: submitting reports whatever is wrong.
      const values = await suggest(input.name, typed, Object.fromEntries(others)).catch(() => []);
      if (input.value === typed) fill(chips, values.slice(0, SUGGESTIONS).map(chip));
    };
    let timer = setTimeout(refresh);
    input.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(refresh, TYPING_PAUSE_MILLISECONDS);
    });
    input.parentElement?.append(chips);
  }
}
