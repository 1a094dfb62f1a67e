// One input for one value. An empty one leaves its argument out.

import { h } from "./dom.js";
import { asText, parse, spellNumber } from "./json.js";
import { words } from "./words/index.js";

/** @import { Field } from "./form.js" */
/** @import { Json } from "./json.js" */
/** @import { Shape } from "./schema.js" */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Input */

/** What was typed cannot be sent. */
export class Mistake extends Error {
  /**
   * @param {Input} input
   * @param {string} message
   */
  constructor(input, message) {
    super(message);
    this.input = input;
  }

  /** Says so beside the input, until it is changed. */
  show() {
    const { input } = this;
    input.focus();
    if (input.ariaInvalid) return;
    const note = h("small", { class: "mistake", role: "alert" }, this.message);
    input.after(note);
    input.ariaInvalid = "true";
    const forget = () => {
      note.remove();
      input.ariaInvalid = null;
    };
    input.addEventListener("input", forget, { once: true });
  }
}

/**
 * @param {Shape} shape
 * @param {boolean} isRequired
 * @param {string} name
 * @returns {Field}
 */
export function control(shape, isRequired, name) {
  const element = inputFor(shape);
  Object.assign(element, { name, ariaLabel: name, required: isRequired });
  const read = () => {
    if (shape.kind === "text" ? element.value : element.value.trim()) return valueOf(element, shape);
    if (element.validity.badInput) throw new Mistake(element, element.validationMessage);
    if (!isRequired) return undefined;
    if (shape.kind === "text" && !shape.minLength && !shape.format) return "";
    throw new Mistake(element, words().needsValue);
  };
  return { element, read };
}

/**
 * @param {Shape} shape
 * @returns {Input}
 */
function inputFor(shape) {
  const placeholder = shape.default === undefined || shape.default === null ? undefined : asText(shape.default);
  if (shape.kind === "choice") {
    const options = shape.choices.map((choice, index) => h("option", { value: index }, asText(choice)));
    return h("select", {}, h("option", { value: "" }, placeholder ? words().byDefault(placeholder) : "—"), options);
  }
  if (shape.kind === "number") {
    // Not `type="number"`, which rounds. A phone's number pad has no minus.
    const isUnsigned = typeof shape.minimum === "number" && shape.minimum >= 0;
    return h("input", { type: "text", inputmode: isUnsigned && "decimal", placeholder });
  }
  if (shape.kind === "json") return h("textarea", { class: "json", spellcheck: "false", placeholder });
  if (shape.writeOnly) return h("input", { type: "password", autocomplete: "new-password" });
  if (shape.format === "date") return h("input", { type: "date" });
  // An `input` would drop the line breaks of pasted text.
  return h("textarea", { rows: 1, autocapitalize: "off", placeholder, onkeydown: submitOnEnter });
}

/** @param {KeyboardEvent & { target: HTMLTextAreaElement }} event */
function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form?.requestSubmit();
}

/**
 * @param {Input} input
 * @param {Shape} shape
 * @returns {Json}
 */
function valueOf(input, shape) {
  if (shape.kind === "text") return input.value;
  if (shape.kind === "choice") return shape.choices[Number(input.value)];
  if (shape.kind === "json") return jsonIn(input);
  const digits = spellNumber(input.value);
  if (!digits) throw new Mistake(input, words().needsNumber);
  // The server reads a JSON number with a fraction as a double, so a decimal goes as text where it may.
  return shape.types.includes("string") ? digits : JSON.rawJSON(digits);
}

/**
 * @param {Input} input
 * @returns {Json}
 */
export function jsonIn(input) {
  try {
    return parse(input.value);
  } catch (error) {
    throw new Mistake(input, words().needsJson(/** @type {SyntaxError} */ (error).message));
  }
}
