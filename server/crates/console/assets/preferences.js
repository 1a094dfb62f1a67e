// The language and the theme: the browser's, until the user picks others.

export function language() {
  return (localStorage.getItem("toolrack language") ?? navigator.language).startsWith("zh") ? "zh" : "en";
}

export function switchLanguage() {
  localStorage.setItem("toolrack language", language() === "zh" ? "en" : "zh");
  applyPreferences();
  dispatchEvent(new Event("language"));
}

export function switchTheme() {
  const chosen = localStorage.getItem("toolrack theme");
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("toolrack theme", isDark ? "light" : "dark");
  applyPreferences();
}

export function applyPreferences() {
  document.documentElement.lang = language() === "zh" ? "zh-Hans" : "en";
  document.documentElement.dataset.theme = localStorage.getItem("toolrack theme") ?? "";
}
