// What to give each host so that it reaches this instance.

import { BASE } from "../api.js";
import { isLocal } from "../catalogue.js";
import { codeBlock } from "../code.js";
import { fill, h } from "../dom.js";
import { HOSTS, KEY_VARIABLE } from "../hosts.js";
import { heading, prose, segments } from "../widgets.js";
import { words } from "../words/index.js";

/** @import { Catalogue } from "../catalogue.js" */
/** @import { Host, Server } from "../hosts.js" */

/** @param {Catalogue} catalogue */
export function connectPage(catalogue) {
  const server = {
    // The characters that every host takes in a name.
    name: catalogue.name.replace(/[^\w-]+/g, "-").replace(/^-|-$/g, "") || "toolrack",
    url: `${(catalogue.public_url ?? BASE.href).replace(/\/$/, "")}/mcp`,
    // A host signs in to OAuth by itself.
    needsKey: catalogue.caller.startsWith("key:"),
  };
  const ways = h("div", { class: "stack" });
  const choose = (/** @type {string} */ id) =>
    fill(
      ways,
      HOSTS.filter((host) => host.id === id).map((host) => [isLocal(catalogue) && install(host), remote(host, server)]),
    );
  choose(HOSTS[0].id);
  return h(
    "div",
    { class: "page" },
    heading(words().sections.connect, words().connectLead),
    segments(
      words().host,
      HOSTS.map(({ id, title }) => [id, title]),
      choose,
    ),
    ways,
    way(words().anyClient, words().anyClientHint, codeBlock(server.url, "plain")),
  );
}

/** @param {Host} host */
function install(host) {
  return way(words().install, words().installHint(host.title), codeBlock(`toolrack install ${host.id}`));
}

/**
 * @param {Host} host
 * @param {Server} server
 */
function remote(host, server) {
  const { keyFromVariable, keyIsAsked, keyIsPasted, keyMustNotApprove } = words();
  const keyHint = { variable: keyFromVariable(KEY_VARIABLE), asked: keyIsAsked, pasted: keyIsPasted }[host.key];
  const hints = [
    words().addToFile(host.file),
    host.isBridged && words().bridged,
    server.needsKey && `${keyHint} ${keyMustNotApprove}`,
  ];
  return way(words().overHttp, hints.filter(Boolean).join(" "), codeBlock(host.snippet(server)));
}

/**
 * @param {string} title
 * @param {string} hint
 * @param {Node} snippet
 */
function way(title, hint, snippet) {
  return h(
    "section",
    { class: "card way" },
    h("header", {}, h("div", {}, h("h2", {}, title), h("p", {}, prose(hint)))),
    snippet,
  );
}
