// One page at a time of the inbox or the audit trail. Only that page is ever fetched.

import { get } from "./api.js";
import { h } from "./dom.js";
import { load } from "./widgets.js";
import { words } from "./words/index.js";

/** @import { Child } from "./dom.js" */

/**
 * @template Item
 * @param {string} path
 * @param {() => Record<string, string>} filter
 * @param {(items: Item[]) => Child} show
 */
export function pager(path, filter, show) {
  const element = h("div", { class: "stack", tabindex: -1 });

  /** @param {string[]} cursors Those that led to this page, its own last. */
  function open(cursors) {
    const turn = (/** @type {string[]} */ to) => () => {
      element.focus({ preventScroll: true });
      scrollTo(0, 0);
      open(to);
    };
    const fetchPage = async () => {
      const { items, next } = await get(path, { ...filter(), cursor: cursors.at(-1) });
      const turns = h(
        "nav",
        { class: "turns", "aria-label": words().pages },
        h("small", {}, words().page(cursors.length + 1)),
        h("button", { disabled: !cursors.length, onclick: turn(cursors.slice(0, -1)) }, words().newer),
        h("button", { disabled: !next, onclick: turn([...cursors, next]) }, words().older),
      );
      return [show(items), (next || cursors.length > 0) && turns];
    };
    load(element, fetchPage, () => open(cursors));
  }

  open([]);
  return { element, restart: () => open([]) };
}
