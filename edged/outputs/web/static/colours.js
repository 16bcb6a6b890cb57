// A colour for each label. It follows from the label's text, is chosen to differ from the colours
// in use, and is remembered by the browser, so that a new model changes none of them.

import { el } from "./dom.js";

const STORAGE_KEY = "edged-colours";
const REMEMBERED = 100;
const CANDIDATES = 72;
const GOLDEN_ANGLE = 137.508;
const LIGHTNESSES = [0.68, 0.54, 0.81];
const CHROMA = 0.135;
/** The distance in the Oklab colour space at which two blocks are easily told apart. */
const DISTINCT = 0.13;
const FIXED = new Map([
  ["uncertain", "var(--uncertain)"],
  ["silence", "var(--silence)"],
  ["no_input", "var(--track)"],
]);

/** [lightness, hue] by the label's hash, so that the browser keeps no labels. */
const chosen = new Map(recall());

function recall() {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? [];
  } catch {
    return []; // storage is turned off
  }
}

function remember() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify([...chosen].slice(-REMEMBERED)));
  } catch {
    // The colours then last as long as the tab.
  }
}

/** FNV-1a. */
function hash(text) {
  let value = 0x811c9dc5;
  for (const letter of text) value = Math.imul(value ^ letter.codePointAt(0), 0x01000193);
  return value >>> 0;
}

function distance([lightnessA, hueA], [lightnessB, hueB]) {
  const chord = 2 * CHROMA * Math.sin(((hueA - hueB) * Math.PI) / 360);
  return Math.hypot(lightnessA - lightnessB, chord);
}

function choose(seed) {
  const candidates = Array.from({ length: CANDIDATES }, (_, index) => [
    LIGHTNESSES[Math.floor((index * LIGHTNESSES.length) / CANDIDATES)],
    Math.round(seed + index * GOLDEN_ANGLE) % 360,
  ]);
  const room = (colour) => Math.min(DISTINCT, ...[...chosen.values()].map((used) => distance(colour, used)));
  return candidates.reduce((best, colour) => (room(colour) > room(best) ? colour : best));
}

export function colourOf(label) {
  if (FIXED.has(label)) return FIXED.get(label);
  const key = hash(label);
  if (!chosen.has(key)) {
    chosen.set(key, choose(key));
    remember();
  }
  const [lightness, hue] = chosen.get(key);
  return `oklch(${lightness} ${CHROMA} ${hue})`;
}

/** Gives `node` the label's colour, as `--tint`. */
export function tinted(node, label) {
  node.style.setProperty("--tint", colourOf(label));
  return node;
}

export const dot = (label) => tinted(el("i", "dot"), label);
