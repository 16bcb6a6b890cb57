// The strip at the foot of the screen: a lesson's countdown, and what came of the last action.

import { $, fill, write } from "./dom.js";

const SUCCESS_MS = 5000;
const FAILURE_MS = 30_000;
const READING_MS_PER_LETTER = 50;

let newestNotice = null;
let timer;

export function tell(text, ok) {
  clearTimeout(timer);
  $("result").hidden = !text;
  $("result").classList.toggle("bad", !ok);
  write("notice", text);
  timer = setTimeout(clearResult, (ok ? SUCCESS_MS : FAILURE_MS) + READING_MS_PER_LETTER * text.length);
}

export function clearResult() {
  $("result").hidden = true;
}

export function showProgress({ lesson, training }) {
  $("lesson").hidden = !lesson && !training;
  $("cancel").hidden = $("progress").hidden = !lesson;
  if (lesson) {
    const left = `${Math.ceil(Math.max(lesson.seconds - lesson.heard, 0))}\u00a0s\u00a0left`;
    const advice = lesson.sound ? ". Make the sound about five times, with pauses." : "";
    write("lesson-text", `Listening to “${lesson.label}”: ${left}${advice}`);
    fill($("progress"), lesson.heard / lesson.seconds);
    $("progress").ariaValueNow = Math.round((100 * lesson.heard) / lesson.seconds);
  } else if (training) {
    write("lesson-text", "Training a new model…");
  }
}

/** Tells all that has happened since the last look. The progress strip speaks for what is running. */
export function showNews({ notices, lesson, training }) {
  const latest = notices.at(-1)?.number ?? 0;
  const inProgress = ({ text, ok }) => ok && ((lesson && text.startsWith("Listening")) || (training && text.startsWith("Training")));
  const news = notices.filter((notice) => notice.number > (newestNotice ?? latest) && !inProgress(notice));
  newestNotice = latest;
  if (news.length) tell(news.map(({ text }) => text).join(" "), news.every(({ ok }) => ok));
}

$("close-result").onclick = clearResult;

// The style sheet keeps the page's content clear of both strips.
for (const id of ["masthead", "dock"]) {
  new ResizeObserver(() => {
    document.documentElement.style.setProperty(`--${id}`, `${$(id).offsetHeight}px`);
  }).observe($(id));
}
