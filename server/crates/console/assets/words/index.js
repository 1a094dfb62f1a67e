// The console's own words. Descriptions and errors come from the server, in the language of its plugins.

import { language } from "../preferences.js";
import { chinese } from "./chinese.js";
import { english } from "./english.js";

export function words() {
  return language() === "zh" ? chinese : english;
}
