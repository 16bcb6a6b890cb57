// Each day's noise figures, and the scenes and sounds that its sound energy came from.

import { dot, tinted } from "./colours.js";
import { $, draw, el, facts, fill, write } from "./dom.js";
import { dateTitle, decibels, percent, sceneTitle, soundTitle } from "./words.js";

const SMALLEST_SHARE = 0.005;
const SHOWN_SHARES = 6;
const WHOLE_DAY = 0.95;
const PARTS = { Day: "lday", Evening: "levening", Night: "lnight", Lden: "lden" };

function largest(shares) {
  return Object.entries(shares).filter(([, share]) => share >= SMALLEST_SHARE).sort((a, b) => b[1] - a[1]);
}

function sceneBar(shares) {
  return el("div", "shares", ...shares.map(([scene, share]) => {
    const part = tinted(el("i"), scene);
    part.style.width = `${100 * share}%`;
    return part;
  }));
}

function sceneLegend(shares) {
  return el("ul", "legend", ...shares.slice(0, SHOWN_SHARES).map(([scene, share]) => el(
    "li", "", dot(scene), el("bdi", "", sceneTitle(scene)), " ", el("span", "soft", percent(share)),
  )));
}

/** Sounds may overlap, so their shares are not stacked. */
function soundRow([sound, share]) {
  const bar = el("div", "bar", el("i"));
  fill(bar, share);
  return el("li", "reading", el("bdi", "", soundTitle(sound)), el("span", "", percent(share)), bar);
}

function breakdown(noise) {
  const [scenes, sounds] = [largest(noise.energy_by_scene), largest(noise.energy_by_sound)];
  const figure = (key) => (noise[key] === null ? "–" : decibels(noise[key], noise.unit));
  const figures = Object.fromEntries(Object.entries(PARTS).map(([name, key]) => [name, figure(key)]));
  return el(
    "div", "stack",
    el("dl", "facts figures", ...facts(figures)),
    el("p", "soft", `Measured over ${percent(Math.max(noise.heard, 0.01))} of the day.`, noise.lden === null && " Lden needs some of the day, the evening and the night."),
    noise.clipped && el("p", "soft", "The microphone clipped at times, so the true levels were higher."),
    noise.narrow_band && el("p", "soft", "The input lacks high frequencies, so the true levels may be higher."),
    el("h3", "", "Sound energy by scene"), sceneBar(scenes), sceneLegend(scenes),
    sounds.length > 0 && el("h3", "", "Sound energy by sound"),
    el("ul", "stack", ...sounds.slice(0, SHOWN_SHARES).map(soundRow)),
  );
}

function dayInWeek([date, noise]) {
  const lden = noise.lden === null ? "No Lden" : `Lden ${decibels(noise.lden, noise.unit)}`;
  const part = noise.heard < WHOLE_DAY && el("span", "soft", ` ${percent(noise.heard)} heard`);
  const title = el("bdi", "", dateTitle(date), part, sceneBar(largest(noise.energy_by_scene)));
  const node = el("details", "", el("summary", "", title, el("span", "soft", lden)), breakdown(noise));
  node.dataset.key = date;
  node.open = [...$("noise-days").children].some((old) => old.open && old.dataset.key === date);
  return node;
}

export function showNoise(days, today) {
  const measured = days.filter(({ noise }) => noise).map(({ date, noise }) => [date, noise]);
  const single = days.length === 1;
  const when = days[0].date === today ? "today" : `on ${dateTitle(days[0].date)}`;
  $("noise").hidden = !measured.length;
  write("noise-title", `What made the noise ${single ? when : "each day"}`);
  draw("noise-days", [single, measured], () => measured.map(single ? ([, noise]) => breakdown(noise) : dayInWeek));
  const uncalibrated = measured.some(([, { unit }]) => unit === "dBFS");
  write("noise-note", `Lden is the whole day's level, with evening and night noise counted as louder.${
    uncalibrated ? " This microphone is not calibrated, so levels are in dBFS: good for comparing days, but not sound pressure." : ""}`);
}
