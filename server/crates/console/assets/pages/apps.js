// The first page: each app that the caller may use, and where it is exposed.

import { h } from "../dom.js";
import { linkTo } from "../route.js";
import { badge, emptyState, heading, prose, writeMark } from "../widgets.js";
import { words } from "../words/index.js";

/** @import { App, Catalogue } from "../catalogue.js" */

/** @param {Catalogue} catalogue */
export function appsPage({ apps, approves }) {
  const inbox = approves.length > 0 && h("a", { href: linkTo("approvals") }, words().openInbox);
  return h(
    "div",
    { class: "page" },
    heading(words().sections.apps, words().appsLead),
    apps.length ? apps.map(appCard) : emptyState("apps", words().noApps, inbox || words().noAppsHint),
  );
}

/** @param {App} app */
function appCard(app) {
  const row = (/** @type {string} */ title, /** @type {Node[]} */ links, hint = "") =>
    links.length > 0 &&
    h("div", { class: "offer" }, h("h3", { title: hint }, title), h("div", { class: "chips" }, links));
  const chip = (/** @type {string} */ text, /** @type {string[]} */ path, writes = false) =>
    h("a", { href: linkTo(...path) }, text, writes && writeMark());
  const services = [...Map.groupBy(app.tools, (tool) => tool.service)].map(([service, tools]) => {
    const links = tools.map(({ name, writes }) => chip(name, ["tools", app.name, service, name], writes));
    return row(service, links, app.services[service]);
  });
  const writes = app.tools.some((tool) => tool.writes);
  const badges = h(
    "div",
    { class: "badges" },
    app.expose.map((surface) => badge(words().surfaces[surface])),
    writes ? badge(words().readsAndWrites, "warning") : badge(words().readOnly, "good"),
  );
  return h(
    "article",
    { class: "card app" },
    h("header", {}, h("div", {}, h("h2", {}, app.name), h("p", {}, prose(app.description))), badges),
    h(
      "div",
      { class: "padded" },
      services,
      row(
        words().sections.resources,
        app.resources.map(({ uri }) => chip(uri, ["resources", app.name, uri])),
      ),
      row(
        words().sections.prompts,
        app.prompts.map(({ name }) => chip(name, ["prompts", app.name, name])),
      ),
    ),
  );
}
