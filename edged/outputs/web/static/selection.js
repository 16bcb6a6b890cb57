// Choosing a block of the timeline by tap or keyboard, and saying what it is.

import { place } from "./chart.js";
import { dot } from "./colours.js";
import { $, draw, el } from "./dom.js";
import { askToLabel, canLabel } from "./unnamed.js";
import { day, duration, exactClock } from "./words.js";

const DEFAULT_SPAN_SECONDS = 300;
const NAMED_SOUNDS = 4;

const marker = el("i", "marker");
let lanes = [];
/** The chosen lane and a time in the chosen block, which outlast a redraw. */
let choice = null;

const keyOf = (lane) => `${lane.period.date} ${lane.kind} ${lane.title}`;
const middle = ({ start, end }) => (start + end) / 2;

function nearest({ blocks }, time) {
  const away = ({ start, end }) => Math.max(start - time, time - end, 0);
  return blocks.reduce((best, block) => (away(block) < away(best) ? block : best));
}

function chosen() {
  const lane = choice && lanes.find((each) => keyOf(each) === choice.key);
  if (!lane) return {};
  // Sounds may overlap, so a block is known by its start and title before its time.
  const same = lane.blocks.find(({ start, title }) => start === choice.start && title === choice.title);
  return { lane, block: same ?? nearest(lane, choice.time) };
}

function choose(lane, block) {
  choice = { key: keyOf(lane), time: middle(block), start: block.start, title: block.title };
  show();
}

function soundsDuring(lane, { start, end }) {
  const titles = lanes
    .filter(({ kind, period }) => kind === "sound" && period === lane.period)
    .flatMap(({ blocks }) => blocks.filter((sound) => sound.end > start && sound.start < end))
    .map(({ title }) => title);
  return [...new Set(titles)].slice(0, NAMED_SOUNDS).join(", ");
}

function describe(lane, block) {
  const { start, end, title, scene } = block;
  const sounds = scene && soundsDuring(lane, block);
  return [
    el("p", "", scene && dot(scene), el("b", "", el("bdi", "", title)), " ", el("span", "soft", duration(end - start))),
    el("p", "soft", `${day(start)}, ${exactClock(start)} to ${exactClock(end)}`),
    sounds && el("p", "soft", `Sounds: ${sounds}`),
  ];
}

/** The chosen scene, or else the last minutes that the chart shows. */
function spanToLabel() {
  const { lane, block } = chosen();
  if (block) return lane.kind === "scene" && !block.scene ? null : block;
  const end = lanes.findLast(({ kind }) => kind === "scene")?.blocks.findLast(({ scene }) => scene)?.end;
  return end ? { start: end - DEFAULT_SPAN_SECONDS, end } : null;
}

function show() {
  const { lane, block } = chosen();
  const span = spanToLabel();
  $("block").hidden = !lanes.length;
  $("label-span").hidden = !span || !canLabel(span.end);
  $("label-span").textContent = block ? "Label this" : "Label a span";
  $("zoom").hidden = !block || !lane.period.date;
  if (block) lane.node.append(place(marker, lane.period, block));
  else marker.remove();
  draw("block-text", block ?? null, () => (block ? describe(lane, block) : [el("p", "soft", "Tap the timeline to see what was heard, and when.")]));
}

/** The first step chooses the newest scene. */
function step(blocksOn, lanesDown) {
  const { lane, block } = chosen();
  if (!block) {
    const last = lanes.findLast(({ kind }) => kind === "scene") ?? lanes.at(-1);
    return last && choose(last, last.blocks.at(-1));
  }
  if (blocksOn) return choose(lane, lane.blocks[lane.blocks.indexOf(block) + blocksOn] ?? block);
  const next = lanes[lanes.indexOf(lane) + lanesDown] ?? lane;
  return choose(next, nearest(next, middle(block) - lane.period.start + next.period.start));
}

export function offer(drawnLanes) {
  lanes = drawnLanes.filter(({ blocks }) => blocks.length);
  show();
}

/** Chooses the block at `time` in the first lane of one of these kinds. No time chooses none. */
export function chooseAt(time, ...kinds) {
  const lane = kinds.map((kind) => lanes.find((each) => each.kind === kind)).find(Boolean);
  choice = null;
  if (lane) choose(lane, nearest(lane, time));
  else show();
}

// Lanes are thinner than a finger, so a tap goes to the nearest one.
$("timeline").onclick = ({ clientX, clientY }) => {
  const away = ({ node }) => {
    const { top, bottom } = node.getBoundingClientRect();
    return Math.max(top - clientY, clientY - bottom, 0);
  };
  if (!lanes.length) return;
  const lane = lanes.reduce((best, each) => (away(each) < away(best) ? each : best));
  const { left, width } = lane.node.getBoundingClientRect();
  const { start, end } = lane.period;
  choose(lane, nearest(lane, start + ((clientX - left) / width) * (end - start)));
  $("block").scrollIntoView({ block: "nearest" });
};
$("timeline").onkeydown = (event) => {
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!move) return;
  event.preventDefault();
  step(...move);
};
$("previous-block").onclick = () => step(-1, 0);
$("next-block").onclick = () => step(1, 0);
$("label-span").onclick = () => {
  const { start, end } = spanToLabel();
  askToLabel(start, end);
};
$("zoom").onclick = () => {
  const { lane, block: { start, end } } = chosen();
  document.dispatchEvent(new CustomEvent("reveal", { detail: { start, end, kind: lane.kind } }));
};
