// A compose query that calls one method, to start from.

import { fieldsOf, shapeOf } from "./schema.js";

/** @import { Tool } from "./catalogue.js" */
/** @import { Schema, Shape } from "./schema.js" */

/** How many levels of fields are selected. */
const DEPTH = 2;

/** @param {Tool} tool */
export function sampleQuery(tool) {
  const given = requiredValues(tool, tool.input);
  const selected = selection(tool.output, shapeOf(tool.output, tool.output), DEPTH);
  const method = braced(given ? `${tool.name}(${given})` : tool.name, selected ?? []);
  return braced(tool.writes ? "mutation" : "query", braced(tool.service, method)).join("\n");
}

/**
 * @param {string} name
 * @param {string[]} lines
 */
function braced(name, lines) {
  if (!lines.length) return [name];
  const isFlat = lines.every((line) => /^\w+$/.test(line));
  return isFlat ? [`${name} { ${lines.join(" ")} }`] : [`${name} {`, ...lines.map((line) => `  ${line}`), "}"];
}

/**
 * The lines that select a value's fields: none for a scalar, and `undefined` for an object that is too deep.
 * @param {Schema} root
 * @param {Shape} shape
 * @param {number} depth
 * @returns {string[] | undefined}
 */
function selection(root, shape, depth) {
  if (shape.kind === "list") return selection(root, shapeOf(root, shape.items ?? {}), depth);
  if (shape.kind !== "record") return [];
  if (depth === 0) return undefined;
  const lines = fieldsOf(root, shape).flatMap(({ name, shape }) => {
    const inner = selection(root, shape, depth - 1);
    return inner ? braced(name, inner) : [];
  });
  return lines.length ? lines : undefined;
}

/**
 * @param {Tool} tool
 * @param {Schema} object
 * @returns {string}
 */
function requiredValues(tool, object) {
  const required = fieldsOf(tool.input, object).filter((field) => field.isRequired);
  return required.map(({ name, shape }) => `${name}: ${placeholder(tool, shape)}`).join(", ");
}

/**
 * @param {Tool} tool
 * @param {Shape} shape
 */
function placeholder(tool, shape) {
  return {
    choice: () => JSON.stringify(shape.choices[0]),
    // A write that is run unedited should not hit a real row.
    number: () => (tool.writes ? "0" : "1"),
    text: () => '""',
    list: () => "[]",
    record: () => `{${requiredValues(tool, shape)}}`,
    json: () => "{}",
  }[shape.kind]();
}
