// JSON that keeps every digit. A JavaScript number would change 9007199254740993, and drop the 0 of 1.50.

/** @typedef {null | boolean | number | string | RawJSON | Json[] | JsonObject} Json */
/** @typedef {{ [name: string]: Json }} JsonObject */

/**
 * Parses JSON. A number that would not be written back the same becomes a `RawJSON`, which `JSON.stringify` keeps.
 * @param {string} text
 */
export function parse(text) {
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && source && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}

/**
 * Reads a number as people type it: with a plus, leading zeros or the full-width digits of a Chinese keyboard.
 * @param {string} typed
 * @returns {string | undefined} The same number as JSON spells it.
 */
export function spellNumber(typed) {
  const narrow = typed.replace(/[＋－．０-９]/g, (wide) => wide.normalize("NFKC")).trim();
  const parts = /^(?:\+|(-))?(?=\.?\d)0*(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i.exec(narrow);
  if (!parts) return undefined;
  const [, sign = "", whole, fraction, exponent = ""] = parts;
  return `${sign}${whole || "0"}${fraction ? `.${fraction}` : ""}${exponent}`;
}

/**
 * @param {Json | undefined} value
 * @returns {value is number | RawJSON}
 */
export function isNumber(value) {
  return typeof value === "number" || JSON.isRawJSON(value);
}

/**
 * @param {Json | undefined} value
 * @returns {value is JsonObject}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);
}

/**
 * A string as it is, and anything else as JSON.
 * @param {Json} value
 */
export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}
