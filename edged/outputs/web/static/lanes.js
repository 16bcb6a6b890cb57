// A period of the history as lanes of blocks. A block has `start`, `end` and `title`,
// and may have a `short` title.

import { unnamedSpans } from "./unnamed.js";
import { decibels, sceneTitle, soundTitle } from "./words.js";

const SOUND_LANES = 5;
const SHORTEST_GAP_SECONDS = 5;

/** The scenes, with a block that has no `scene` for each time in between. */
function sceneBlocks({ scenes, now, end }) {
  const blocks = [];
  const addGapUntil = (time) => {
    const start = blocks.at(-1)?.end ?? time;
    if (time - start >= SHORTEST_GAP_SECONDS) blocks.push({ start, end: time, title: "Not heard" });
  };
  for (const [from, to, scene] of scenes) {
    addGapUntil(from);
    blocks.push({ start: from, end: to, title: sceneTitle(scene), scene });
  }
  addGapUntil(Math.min(now - SHORTEST_GAP_SECONDS, end));
  return blocks;
}

function unnamedLane(period) {
  const blocks = unnamedSpans()
    .flatMap(([title, short, spans]) => spans.map(([start, end]) => ({ start, end, title, short })))
    .filter(({ start, end }) => end > period.start && start < period.end)
    .sort((a, b) => a.start - b.start);
  return { kind: "unnamed", title: "Unnamed scenes", blocks };
}

/** The commonest sounds get a lane each, up to `most` lanes. The rest share the last one. */
function soundLanes({ sounds }, most) {
  const blocks = sounds.map(([start, end, sound]) => ({ start, end, title: soundTitle(sound) }));
  const tally = new Map();
  for (const { title } of blocks) tally.set(title, (tally.get(title) ?? 0) + 1);
  const titles = [...tally.keys()].sort((a, b) => tally.get(b) - tally.get(a));
  const own = titles.length > most ? titles.slice(0, most - 1) : titles;
  return [
    ...own.map((title) => ({ kind: "sound", title, blocks: blocks.filter((block) => block.title === title) })),
    { kind: "sound", title: "Other sounds", blocks: blocks.filter(({ title }) => !own.includes(title)) },
  ];
}

/** Levels from before a calibration do not share a scale with later ones, so they are left out. */
function levelLane({ levels }, unit) {
  const blocks = levels.filter((minute) => minute[4] === unit).map(([start, end, average, peak]) => ({
    start, end, average, peak,
    title: `${decibels(average, unit)} on average, ${decibels(peak, unit)} at most`,
  }));
  return { kind: "level", title: "A-weighted level", unit, blocks };
}

/** For each period its lanes. Several periods get fewer lanes each. */
export function lanesOf(periods) {
  const several = periods.length > 1;
  const unit = periods.flatMap(({ levels }) => levels).at(-1)?.[4];
  return periods.map((period) => {
    const scenes = { kind: "scene", title: "Scenes", blocks: sceneBlocks(period) };
    const others = [unnamedLane(period), ...soundLanes(period, several ? 1 : SOUND_LANES), levelLane(period, unit)];
    return [scenes, ...others.filter(({ blocks }) => blocks.length)].map((lane) => ({ ...lane, period }));
  });
}
