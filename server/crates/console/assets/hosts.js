// How each host is told of a server at a URL. A snippet says where the key goes, and never holds it.

/** @typedef {{ name: string, url: string, needsKey: boolean }} Server */

/**
 * @typedef {object} Host
 * @property {string} id
 * @property {string} title
 * @property {string} file
 * @property {"variable" | "asked" | "pasted"} key How it comes by the key.
 * @property {boolean} [isBridged]
 * @property {(server: Server) => string} snippet
 */

export const KEY_VARIABLE = "TOOLRACK_KEY";

/** @type {Host[]} By the names that `toolrack install` takes. */
export const HOSTS = [
  {
    id: "claude-code",
    title: "Claude Code",
    file: ".mcp.json",
    key: "variable",
    snippet: ({ name, url, needsKey }) =>
      json({ mcpServers: { [name]: { type: "http", url, ...bearer(needsKey, KEY_VARIABLE) } } }),
  },
  {
    id: "claude-desktop",
    title: "Claude Desktop",
    file: "claude_desktop_config.json",
    key: "pasted",
    isBridged: true,
    snippet: ({ name, url, needsKey }) => {
      const args = ["-y", "mcp-remote", url, ...(url.startsWith("http:") ? ["--allow-http"] : [])];
      // On Windows the host splits an argument at a space, so the space goes in the variable.
      const keyed = {
        args: [...args, "--header", "Authorization:${AUTHORIZATION}"],
        env: { AUTHORIZATION: "Bearer YOUR_KEY" },
      };
      return json({ mcpServers: { [name]: { command: "npx", ...(needsKey ? keyed : { args }) } } });
    },
  },
  {
    id: "cursor",
    title: "Cursor",
    file: "~/.cursor/mcp.json",
    key: "variable",
    snippet: ({ name, url, needsKey }) =>
      json({ mcpServers: { [name]: { url, ...bearer(needsKey, `env:${KEY_VARIABLE}`) } } }),
  },
  {
    id: "vscode",
    title: "VS Code",
    file: ".vscode/mcp.json",
    key: "asked",
    snippet: ({ name, url, needsKey }) => {
      const input = { type: "promptString", id: `${name}-key`, description: `The key for ${name}`, password: true };
      const servers = { [name]: { type: "http", url, ...bearer(needsKey, `input:${input.id}`) } };
      return json(needsKey ? { servers, inputs: [input] } : { servers });
    },
  },
  {
    id: "codex",
    title: "Codex",
    file: "~/.codex/config.toml",
    key: "variable",
    snippet: ({ name, url, needsKey }) =>
      [
        `[mcp_servers.${name}]`,
        `url = "${url}"`,
        ...(needsKey ? [`bearer_token_env_var = "${KEY_VARIABLE}"`] : []),
      ].join("\n"),
  },
];

/** @param {object} settings */
function json(settings) {
  return JSON.stringify(settings, null, 2);
}

/**
 * @param {boolean} needsKey
 * @param {string} variable As the host writes it inside `${…}`.
 */
function bearer(needsKey, variable) {
  return needsKey ? { headers: { Authorization: `Bearer \${${variable}}` } } : {};
}
