// The recurring sound that no label fits, and labelling any span of the last days.

import { ask, field, labelField } from "./actions.js";
import { post } from "./api.js";
import { $, actionButton, draw, el, write } from "./dom.js";
import { clock, count, duration, forPage, moment, unixTime } from "./words.js";

const REFRESH_MS = 60_000;
const SHOWN_VISITS = 12;

let latest = { scenes: [], oldest: null };
let due = 0;

/** Each unnamed scene's name, number and spans, for the timeline. */
export function unnamedSpans() {
  return latest.scenes.map(({ name, id, spans }) => [name, String(id), spans.map((span) => span.map(unixTime))]);
}

/** Whether the device still has summaries of the sound before `time`. */
export const canLabel = (time) => latest.oldest !== null && time > unixTime(latest.oldest);

function timeField(title, name, time) {
  const date = new Date(1000 * time);
  const value = new Date(date - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 19);
  return field(title, name, { type: "datetime-local", step: 1, value });
}

export function askToLabel(start, end) {
  ask({
    question: "Label this span, and learn from it",
    action: "Label",
    command: "label_span",
    fields: [
      labelField("What was happening?", "label"),
      timeField("From", "start", Math.ceil(Math.max(start, unixTime(latest.oldest)))),
      timeField("To", "end", end),
    ],
    body: (entered) => ({ label: entered.label, start: unixTime(entered.start), end: unixTime(entered.end) }),
  });
}

function askForName({ id, name }) {
  ask({
    question: `Name ${name.toLowerCase()}`,
    action: "Name",
    command: "name",
    fields: [labelField("A new label, or one of yours to merge it into", "label")],
    body: ({ label }) => ({ scene: id, label, merge: false }),
  });
}

function askToDismiss({ id, name }) {
  ask({
    question: `Dismiss ${name.toLowerCase()}? It will not be offered again.`,
    action: "Dismiss",
    command: "dismiss",
    body: () => ({ scene: id }),
  });
}

function visitButton(span) {
  const [start, end] = span.map(unixTime);
  const text = `${moment(start)} to ${clock(end)}`;
  return Object.assign(el("button", "plain visit", text, el("span", "soft", duration(end - start))), {
    onclick: () => document.dispatchEvent(new CustomEvent("reveal", { detail: { start, end } })),
  });
}

function card(scene) {
  const visits = scene.spans.slice(-SHOWN_VISITS).reverse().map(visitButton);
  const summary = el("summary", "", el("bdi", "", "When"), el("span", "soft", count(scene.visits, "visit")));
  return el(
    "article", "stack",
    el("h3", "", scene.name),
    el("p", "", forPage(scene.summary)),
    el("details", "", summary, ...visits),
    el(
      "div", "buttons",
      actionButton("Name or merge", scene.name, () => askForName(scene)),
      actionButton("Dismiss", scene.name, () => askToDismiss(scene)),
    ),
  );
}

function explain({ enabled, days, note, scenes }) {
  if (!enabled) return "Finding scenes is turned off in the device's settings.";
  const empty = scenes.length ? "" : "None so far. Sound that keeps coming back and fits no label is listed here for you to name. ";
  return note ? forPage(note) : `${empty}Summaries are kept for ${count(days, "day")}, never audio.`;
}

/** Grouping costs the device some work, so it is asked for only now and then. */
export async function refreshUnnamed() {
  if (performance.now() < due) return;
  due = performance.now() + REFRESH_MS;
  try {
    latest = await post("unnamed");
  } catch (error) {
    if (!error.status) due = 0;
    return write("unnamed-note", error.message);
  }
  draw("found", latest.scenes, (scenes) => scenes.map(card));
  write("unnamed-note", explain(latest));
  $("erase").hidden = !latest.used_bytes;
  document.dispatchEvent(new Event("unnamed"));
}

document.addEventListener("changed", () => { due = 0; });
$("erase").onclick = () => ask({
  question: "Erase the summaries of the last days? The unnamed scenes go with them. What you taught stays.",
  action: "Erase",
  command: "erase_unnamed",
  body: () => ({}),
});
