// The number beside "Approvals", kept fresh so that a supervisor sees a request arrive.

import { get } from "./api.js";
import { h } from "./dom.js";

const MOST = 20;
const EVERY_MILLISECONDS = 10_000;

const count = h("span", { class: "count" });
let isWatching = false;

setInterval(() => {
  if (count.isConnected && isWatching && !document.hidden) recount();
}, EVERY_MILLISECONDS);
addEventListener("write", () => count.isConnected && recount());

export function pendingCount() {
  recount();
  return count;
}

/** After a failure it waits for the next page, so that a lapsed token does not fill the server's log. */
async function recount() {
  const page = await get("approvals", { limit: String(MOST) }).catch(() => undefined);
  isWatching = page !== undefined;
  count.textContent = page?.items.length ? `${page.items.length}${page.next ? "+" : ""}` : "";
  if (count.textContent) dispatchEvent(new Event("pending"));
}
