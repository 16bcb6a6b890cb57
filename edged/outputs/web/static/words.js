// Names, figures and times as people read them. Times are Unix seconds.

const OWN_STATES = new Map([
  ["uncertain", "Uncertain"],
  ["silence", "Silence"],
  ["no_input", "No input"],
]);
const OUR_SOUNDS = new Map([
  ["baby_cry", "baby crying"],
  ["running_water", "running water"],
]);
const MINUTES_PER_DAY = 1440;

export const isLabel = (scene) => !OWN_STATES.has(scene);
export const sceneTitle = (scene) => OWN_STATES.get(scene) ?? scene;
export const soundTitle = (sound) => OUR_SOUNDS.get(sound) ?? sound;
export const unixTime = (iso) => Date.parse(iso) / 1000;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const decibels = (level, unit) => `${Math.round(level)} ${unit}`.replace("-", "−");
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export function sentence(text) {
  const stop = /[.?!…]$/.test(text) ? "" : ".";
  return text.charAt(0).toUpperCase() + text.slice(1) + stop;
}

function format(options) {
  const formatter = new Intl.DateTimeFormat([], options);
  return (time) => formatter.format(1000 * time);
}

export const clock = format({ timeStyle: "short" });
export const exactClock = format({ timeStyle: "medium" });
export const hour = format({ hour: "numeric" });
export const day = format({ weekday: "short", month: "short", day: "numeric" });
export const moment = (time) => `${day(time)}, ${clock(time)}`;

/** A calendar date such as "2026-03-01", which is the same in every time zone. */
export const dateTitle = (date) => day(unixTime(`${date}T12:00`));

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (minutes < 60) return `${minutes} min`;
  if (minutes > 7 * MINUTES_PER_DAY) return `${Math.floor(minutes / MINUTES_PER_DAY)} days`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

/** A message of the daemon, without the advice that only helps in a terminal. */
export function forPage(text) {
  const plain = text
    .replace(/ \([^()]*`edged[^`]*`[^()]*\)/g, "")
    .split(/(?<=[.?]) /)
    .filter((part, index) => index === 0 || !part.includes("`edged"))
    .join(" ");
  return sentence(plain.replace(/`([^`]+)`/g, "$1"));
}
