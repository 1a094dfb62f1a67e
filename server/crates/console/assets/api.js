// Requests to the server that served this page, with the caller's credential.

import { credential } from "./credential.js";
import { parse } from "./json.js";
import { words } from "./words/index.js";

/** Where the server's paths start, prefix included. */
export const BASE = new URL("../", import.meta.url);

/** The server said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{ detail?: string, request_id?: string }} problem
   */
  constructor(status, problem) {
    super(problem.detail ?? words().unexpectedStatus(status));
    this.status = status;
    this.requestId = problem.request_id;
  }
}

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} [query] Empty values are left out.
 */
export function get(path, query = {}) {
  const url = new URL(path, BASE);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  return send(url, "GET");
}

/**
 * @param {string} path
 * @param {object} body
 */
export function post(path, body) {
  return send(new URL(path, BASE), "POST", JSON.stringify(body));
}

/**
 * @param {URL} url
 * @param {string} method
 * @param {string} [body]
 */
async function send(url, method, body) {
  const headers = new Headers(body ? { "Content-Type": "application/json" } : {});
  if (credential()) headers.set("Authorization", `Bearer ${credential()}`);
  const response = await fetch(url, { method, headers, body, redirect: "error" }).catch((cause) => {
    throw new Error(words().unreachable, { cause });
  });
  if (response.ok) return parse(await response.text());
  // A proxy in between may answer with a page of its own.
  throw new Refusal(response.status, await response.json().catch(() => ({})));
}
