// The form that starts a lesson, what happened lately, and undo.

import { send } from "./actions.js";
import { $, draw, el, press, write } from "./dom.js";
import { moment, unixTime } from "./words.js";

const SHOWN_NOTICES = 4;
const KINDS = {
  scene: {
    question: "What is happening?",
    example: "cooking",
    help: "A scene lasts a while. Name it while it happens, and the device listens and learns.",
  },
  sound: {
    question: "Which sound is it?",
    example: "doorbell",
    help: "A sound is short. Start the lesson, then make the sound about five times, with pauses.",
  },
};

let kind;

function chooseKind(chosen) {
  kind = chosen;
  press("kinds", kind);
  write("label-question", KINDS[kind].question);
  write("teach-help", KINDS[kind].help);
  $("label").placeholder = `such as ${KINDS[kind].example}`;
  $("correct").hidden = kind === "sound";
}

function noticeRow({ time, text, ok }) {
  return el("li", ok ? "" : "bad", el("time", "soft", moment(unixTime(time))), text);
}

export function showTeaching({ taught, labels }) {
  const known = [...new Set([...taught.labels.map(({ label }) => label), ...labels])];
  draw("known", known, () => known.map((label) => new Option(label)));
  const notices = taught.notices.filter(({ text }) => text).slice(-SHOWN_NOTICES).reverse();
  draw("notices", notices, () => notices.map(noticeRow));
  $("undo").hidden = !taught.undo;
  write("undo", taught.undo?.text ?? "");
  $("undo").onclick = () => send("undo", { action: taught.undo.action });
}

chooseKind("scene");
$("kinds").onclick = ({ target }) => target.value && chooseKind(target.value);
$("cancel").onclick = () => send("cancel");
$("teach").onsubmit = (event) => {
  event.preventDefault();
  const label = $("label").value;
  if (event.submitter.value === "correct") send("correct", { label });
  else send("teach", { label, seconds: Number($("seconds").value), sound: kind === "sound" });
  // A phone's keyboard would cover the countdown.
  if (matchMedia("(pointer: coarse)").matches) $("label").blur();
};
