// What was taught: the model, and each label's examples.

import { ask, labelField, send } from "./actions.js";
import { dot } from "./colours.js";
import { $, actionButton, draw, el, write } from "./dom.js";
import { count, duration, moment, percent, unixTime } from "./words.js";

const SET_ASIDE = { undone: "undone", unlabelled: "its label was lost", damaged: "damaged" };

function modelParts(model) {
  if (!model) return [el("p", "", "Once two scenes have 20 s each, this device trains its own model.")];
  return [
    !model.in_use && el("p", "note", "Another model is in use, and stays so until you choose this one."),
    el("p", "", `The taught model knows ${count(model.labels.length, "scene")}. ${model.summary}`),
  ];
}

// `selection` is a label or one example, and `what` says which.

function renameButton(what, label, selection) {
  return actionButton("Rename", what, () => ask({
    question: `Rename ${what}`,
    action: "Rename",
    command: "rename",
    fields: [labelField("New label", "to", label)],
    body: ({ to }) => ({ ...selection, to, merge: false }),
  }));
}

function forgetButton(what, selection) {
  return actionButton("Forget", what, () => ask({
    question: `Forget ${what} for good? This cannot be undone.`,
    action: "Forget",
    command: "forget",
    body: () => selection,
  }));
}

function exampleRow({ id, label, time, seconds, state, used }) {
  const what = label ? `example ${id} of “${label}”` : `example ${id}`;
  const active = state === "active";
  const use = used ? "in use" : "not in use";
  const title = active ? `${duration(seconds)}, ${use}` : `${label || `Example ${id}`}: ${SET_ASIDE[state]}`;
  return el(
    "div", "example",
    el("p", "", el("bdi", "", title), el("span", "soft", time && moment(unixTime(time)))),
    state === "undone" && actionButton("Restore", what, () => send("restore", { example: id })),
    (active || state === "unlabelled") && renameButton(what, label, { example: id }),
    forgetButton(what, { example: id }),
  );
}

function wholeLabelRow(label, sound) {
  const what = `all of “${label}”`;
  const buttons = [renameButton(what, label, { label, sound }), forgetButton(what, { label, sound })];
  return el("div", "example", el("p", "", "All of these"), ...buttons);
}

function group(key, marker, title, amount, rows) {
  const summary = el("summary", "", marker, el("bdi", "", title), el("span", "soft", amount));
  const node = el("details", "", summary, ...rows);
  node.dataset.key = key;
  node.open = [...$("labels").children].some((old) => old.open && old.dataset.key === key);
  return node;
}

function labelRows({ label, examples }) {
  return [...examples.map(exampleRow), examples.length > 1 && wholeLabelRow(label, examples[0].kind === "sound")];
}

function sceneGroup(scene) {
  const missing = scene.missing_seconds ? `, needs ${duration(scene.missing_seconds)} more` : "";
  const amount = duration(scene.seconds) + missing;
  return group(`scene ${scene.label}`, dot(scene.label), scene.label, amount, labelRows(scene));
}

function soundGroup(sound) {
  const amount = `a sound, ${count(sound.examples.length, "lesson")}`;
  return group(`sound ${sound.label}`, el("i", "dot ring"), sound.label, amount, labelRows(sound));
}

function groups([scenes, sounds, aside]) {
  const asideRows = aside.map(exampleRow);
  return [
    ...scenes.map(sceneGroup),
    ...sounds.map(soundGroup),
    aside.length > 0 && group("aside", null, "Set aside", count(aside.length, "example"), asideRows),
  ];
}

export function showExamples({ taught }) {
  draw("model", taught.model, modelParts);
  draw("labels", [taught.labels, taught.sounds, taught.set_aside], groups);
  $("adopt").hidden = !taught.model || taught.model.in_use;
  const ready = taught.labels.filter((label) => !label.missing_seconds).length > 1;
  $("train").hidden = !ready || !taught.untrained || taught.training;
  const full = percent(Math.max(taught.used_bytes / taught.max_bytes, 0.01));
  write("storage", `Summaries are kept, never audio.${taught.used_bytes ? ` The store is ${full} full.` : ""}`);
}

for (const command of ["adopt", "train"]) $(command).onclick = () => send(command);
