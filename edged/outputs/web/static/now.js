// The present scene, sounds and level.

import { tinted } from "./colours.js";
import { $, draw, el, fill, write } from "./dom.js";
import { decibels, duration, isLabel, forPage, percent, sceneTitle, soundTitle, unixTime } from "./words.js";

const SHOWN_SCORES = 4;
const FLOOR_DBFS = -90;

/** The headline, and the line below it. */
function describe(state) {
  if (!state) return ["Listening…", "The first scene comes after a few seconds of audio."];
  const { scene, best, sounds_like: soundsLike } = state;
  const lasted = duration(Math.max(unixTime(state.time) - unixTime(state.since), 0));
  if (isLabel(scene) && best && best !== scene) {
    return ["Changing…", `It was ${scene} for ${lasted}. Now it sounds more like ${best}.`];
  }
  if (isLabel(scene) && state.changing) return [scene, `For ${lasted}, but it may be changing.`];
  if (isLabel(scene)) return [scene, `${percent(state.confidence)} sure, for ${lasted}`];
  if (soundsLike) return [sceneTitle(scene), `None of your scenes fits. It sounds like ${soundsLike.replaceAll("_", " ")}.`];
  return [sceneTitle(scene), `For ${lasted}`];
}

function showScores(state) {
  const scores = Object.entries(state?.scores ?? {});
  const top = [...scores].sort((a, b) => b[1] - a[1]).slice(0, SHOWN_SCORES);
  const rows = scores.filter((row) => top.includes(row)); // in the model's order, so they hold still
  draw("scores", rows.map(([label]) => label), (labels) => labels.map((label) => tinted(
    el("li", "reading", el("bdi", "", label), el("span"), el("div", "bar", el("i"))), label,
  )));
  $("guesses").hidden = state?.scene !== "uncertain" || !rows.length;
  rows.forEach(([, score], index) => {
    const [, figure, bar] = $("scores").children[index].children;
    fill(bar, score);
    figure.textContent = percent(score);
  });
}

function showLevel(level, minute) {
  fill($("level"), 1 - (level ?? FLOOR_DBFS) / FLOOR_DBFS);
  $("level").ariaValueNow = Math.min(Math.max(level ?? FLOOR_DBFS, FLOOR_DBFS), 0);
  write("level-text", level === null ? "none" : decibels(level, "dBFS"));
  const clipped = minute?.clipped ? " It clipped, so the true level was higher." : "";
  write("last-minute", minute
    ? `Last minute, A-weighted: ${decibels(minute.laeq, minute.unit)} on average, ${decibels(minute.lafmax, minute.unit)} at most.${clipped}`
    : "");
}

function showSounds(sounds) {
  const heard = Object.keys(sounds).filter((sound) => sounds[sound]);
  const listening = Object.keys(sounds).length > 0;
  draw("sounds", [listening, heard], () => (heard.length
    ? heard.map((sound) => el("li", "chip", el("bdi", "", soundTitle(sound))))
    : [listening && el("li", "soft", "No particular sound right now")]));
}

export function showNow({ name, state, sounds, levels, taught }) {
  const [headline, detail] = describe(state);
  const hearing = state?.scene !== "no_input";
  document.title = `${headline} · ${name}`;
  write("now-title", hearing ? "Hearing now" : "Not hearing");
  write("scene", headline);
  write("since", detail);
  tinted($("now"), state?.scene ?? "uncertain");
  $("reason").hidden = !state?.reason || !hearing || isLabel(state.scene) || Boolean(state.sounds_like);
  write("reason", state?.reason ? forPage(`Why: ${state.reason}`) : "");
  $("to-teaching").hidden = !hearing;
  showSounds(hearing ? sounds : {});
  showScores(state);
  showLevel(hearing ? taught.level_dbfs ?? state?.level_dbfs ?? null : null, hearing && levels);
}

/** Nothing that was true a while ago is left standing as the present. */
export function showNothingNow(detail) {
  document.title = "Not connected · edged";
  write("now-title", "Not hearing");
  write("scene", "No news");
  write("since", detail);
  tinted($("now"), "uncertain");
  $("reason").hidden = $("to-teaching").hidden = true;
  showSounds({});
  showScores(null);
  showLevel(null, null);
}
