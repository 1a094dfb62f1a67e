// Pages are named after the `#`, so that the server has one to serve, under any prefix.

/** @param {string[]} parts The section, then what to show in it. */
export function linkTo(...parts) {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

export function currentRoute() {
  try {
    const [section, ...path] = location.hash.slice(2).split("/").map(decodeURIComponent);
    return { section: section || "apps", path };
  } catch {
    return { section: "", path: [] };
  }
}
