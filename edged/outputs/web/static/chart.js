// Draws lanes of blocks on one time axis.

import { colourOf } from "./colours.js";
import { el } from "./dom.js";
import { clock, dateTitle, decibels, hour } from "./words.js";

/** Each lane is drawn in a box of this size, which is then stretched. */
const WIDTH = 1000;
const HEIGHT = 100;
const THINNEST_MARK_PX = 2;
const NARROWEST_EDGED_PX = 6;
const LETTER_PX = 8;
const TICK_PX = 64;
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720];
const LEVEL_STEP_DB = 10;

/** Where `time` lies in the period, from 0 to 1. */
export function shareOf({ start, end }, time) {
  return Math.min(Math.max((time - start) / (end - start), 0), 1);
}

/** Puts `node` over a block's part of its lane. */
export function place(node, period, { start, end }) {
  node.style.left = `${100 * shareOf(period, start)}%`;
  node.style.width = `${100 * (shareOf(period, end) - shareOf(period, start))}%`;
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const xOf = (period, time) => WIDTH * shareOf(period, time);
const pixelsOf = (period, block, pixels) => pixels * (shareOf(period, block.end) - shareOf(period, block.start));

/** One path for many blocks, since a day may hold thousands. */
function bars(className, period, blocks, { thinnest = 0, top = () => 0 } = {}) {
  const outline = blocks.map((block) => {
    const left = Math.min(xOf(period, block.start), WIDTH - thinnest);
    const right = Math.max(xOf(period, block.end), left + thinnest);
    return `M${left} ${HEIGHT}V${top(block)}H${right}V${HEIGHT}z`;
  });
  return svg("path", { class: className, d: outline.join("") });
}

function scenePaths({ period, blocks }, pixels) {
  const scenes = new Set(blocks.map(({ scene }) => scene).filter(Boolean));
  const paths = [...scenes].map((scene) => {
    const path = bars("", period, blocks.filter((block) => block.scene === scene));
    path.style.fill = colourOf(scene);
    return path;
  });
  const wide = blocks.filter((block) => pixelsOf(period, block, pixels) >= NARROWEST_EDGED_PX);
  const edges = wide.map(({ start }) => `M${xOf(period, start)} 0V${HEIGHT}`).join("");
  return [...paths, svg("path", { class: "edges", d: edges })];
}

/** A name is written only where it fits whole. */
function blockNames({ period, blocks }, pixels) {
  return blocks.flatMap((block) => {
    const fits = (text) => text && pixelsOf(period, block, pixels) >= LETTER_PX * (text.length + 2);
    const name = [block.title, block.short].find(fits);
    return name ? [place(el("span", "name", el("bdi", "", name)), period, block)] : [];
  });
}

/** The levels at the foot and the top of every level lane. */
function levelRange(lanes) {
  let [low, high] = [Infinity, -Infinity];
  for (const { average, peak } of lanes.filter(({ kind }) => kind === "level").flatMap(({ blocks }) => blocks)) {
    [low, high] = [Math.min(low, average), Math.max(high, peak)];
  }
  return [(Math.ceil(low / LEVEL_STEP_DB) - 1) * LEVEL_STEP_DB, Math.ceil(high / LEVEL_STEP_DB) * LEVEL_STEP_DB];
}

function paths(lane, pixels, [low, high]) {
  const { kind, period, blocks } = lane;
  if (kind === "scene") return scenePaths(lane, pixels);
  if (kind !== "level") return [bars("marks", period, blocks, { thinnest: (THINNEST_MARK_PX * WIDTH) / pixels })];
  return ["peak", "average"].map((figure) => bars(figure, period, blocks, {
    top: (block) => (HEIGHT * (high - block[figure])) / (high - low),
  }));
}

function levelCaption({ title, unit }, [low, high]) {
  return `${title}, from ${decibels(low, "").trim()} to ${decibels(high, unit)}: average and peaks`;
}

/** Ticks fall on round times of the viewer's clock. */
function axis(period, pixels) {
  const least = ((period.end - period.start) * TICK_PX) / pixels;
  const step = 60 * (TICK_MINUTES.find((minutes) => 60 * minutes >= least) ?? TICK_MINUTES.at(-1));
  const ticks = [];
  for (let time = Math.ceil(period.start / 60) * 60; time < period.end; time += 60) {
    const date = new Date(1000 * time);
    if ((3600 * date.getHours() + 60 * date.getMinutes()) % step) continue;
    const share = shareOf(period, time);
    const nearEnd = Math.min(share, 1 - share) * pixels < TICK_PX / 3;
    const tick = el("span", "", !nearEnd && (step < 3600 ? clock : hour)(time));
    tick.style.left = `${100 * share}%`;
    ticks.push(tick);
  }
  return el("div", "axis", ...ticks);
}

/** The chart's elements, `pixels` wide. Each lane gets its `node`. */
export function chart(lanesByPeriod, pixels) {
  const several = lanesByPeriod.length > 1;
  const lanes = lanesByPeriod.flat();
  const range = levelRange(lanes);
  const caption = (lane) => el("p", "caption", el("bdi", "", lane.kind === "level" ? levelCaption(lane, range) : lane.title));
  for (const lane of lanes) {
    const box = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true };
    const names = lane.kind === "scene" || (lane.kind === "unnamed" && !several) ? blockNames(lane, pixels) : [];
    lane.node = el("div", `lane ${lane.kind}`, svg("svg", box, ...paths(lane, pixels, range)), ...names);
  }
  const times = () => axis(lanes[0].period, pixels);
  if (!several) return [times(), ...lanes.flatMap((lane) => [lane.kind !== "scene" && caption(lane), lane.node])];
  const days = lanesByPeriod.map((own) => el(
    "div", "day", el("p", "caption", dateTitle(own[0].period.date)), ...own.map(({ node }) => node),
  ));
  const level = lanes.find(({ kind }) => kind === "level");
  const key = el("p", "caption", "Each day shows its scenes, then any unnamed scenes and sounds.", level && ` ${levelCaption(level, range)}.`);
  return [times(), ...days, times(), key];
}
