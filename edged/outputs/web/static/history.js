// Which hour, day or week the timeline shows, and fetching it.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { dot } from "./colours.js";
import { $, draw, el, press, write } from "./dom.js";
import { lanesOf } from "./lanes.js";
import { showNoise } from "./noise.js";
import { chooseAt, offer } from "./selection.js";
import { clock, dateTitle, duration, moment, sceneTitle, unixTime } from "./words.js";

const HOUR = 3600;
const DAY = 86_400;
const SHORTEST_VIEW_SECONDS = 300;
const DAYS = { day: 1, week: 7 };
const REFRESH_MS = { hour: 4000, day: 30_000, week: 60_000 };
const TODAY_MS = 30_000;

/** `until` ends an hour, and `date` ends a day or week. Without them the view follows the present. */
let view = null;
let periods = [];
let today = null;
let todayDue = 0;
let due = 0;
const pastDays = new Map();

const addDays = (date, days) => new Date(1000 * (unixTime(date) + days * DAY)).toISOString().slice(0, 10);

async function dayOf(date) {
  if (date === today.date) return today;
  if (!pastDays.has(date)) pastDays.set(date, await get("day", { date }));
  return pastDays.get(date);
}

/** A device that has only just started shows its few minutes across the whole width. */
async function hourUntil(until) {
  const period = await get("spans", { seconds: HOUR, ...(until && { until }) });
  const first = period.scenes[0]?.[0] ?? period.end;
  return until ? period : { ...period, start: Math.min(Math.max(first, period.start), period.end - SHORTEST_VIEW_SECONDS) };
}

async function fetchPeriods({ range, until, date }) {
  if (range === "hour") return [await hourUntil(until)];
  const days = [];
  for (let back = DAYS[range] - 1; back >= 0; back--) days.push(await dayOf(addDays(date ?? today.date, -back)));
  return days;
}

function title() {
  const [first, last] = [periods[0], periods.at(-1)];
  if (view.range === "week") return `${dateTitle(first.date)} to ${dateTitle(last.date)}`;
  if (view.range === "day") return view.date ? dateTitle(last.date) : "Today";
  return view.until ? `${moment(last.start)} to ${clock(last.end)}` : `The last ${duration(last.end - last.start)}`;
}

function note() {
  const { start, date } = periods[0];
  if (!periods.some(({ scenes }) => scenes.length)) return today.off ? "The history is turned off in the device's settings." : "Nothing was heard in this time.";
  const otherZone = date && clock(start) !== clock(unixTime(`${date}T00:00`));
  return otherZone ? `Days begin at the device's midnight, which is ${clock(start)} here.` : "";
}

function totals() {
  const seconds = new Map();
  for (const { scenes, start, end } of periods) {
    for (const [from, to, scene] of scenes) {
      seconds.set(scene, (seconds.get(scene) ?? 0) + Math.min(to, end) - Math.max(from, start));
    }
  }
  return [...seconds].sort((a, b) => b[1] - a[1]).map(([scene, total]) => [scene, duration(total)]);
}

function redraw() {
  if (!periods.length) return;
  const lanes = lanesOf(periods);
  $("timeline").replaceChildren(...chart(lanes, $("timeline").clientWidth).filter(Boolean));
  offer(lanes.flat());
}

function show() {
  write("period", title());
  write("history-note", note());
  $("later").disabled = !view.until && !view.date;
  redraw();
  draw("totals", totals(), (rows) => rows.map(([scene, total]) => el(
    "li", "", dot(scene), el("bdi", "", sceneTitle(scene)), " ", el("span", "soft", total),
  )));
  showNoise(view.range === "hour" ? [today] : periods, today.date);
}

async function load() {
  try {
    if (performance.now() >= todayDue) {
      today = await get("day");
      todayDue = performance.now() + TODAY_MS;
    }
    view ??= { range: today.now - (today.scenes[0]?.[0] ?? today.now) > HOUR ? "day" : "hour" };
    press("ranges", view.range);
    const asked = view;
    const fetched = await fetchPeriods(asked);
    if (asked !== view) return;
    periods = fetched;
    due = performance.now() + REFRESH_MS[view.range];
    show();
  } catch (error) {
    if (error.status) due = performance.now() + REFRESH_MS.day;
    write("history-note", `The timeline is not up to date. ${error.message}`);
  }
}

export async function refreshHistory() {
  if (performance.now() >= due) await load();
}

async function go(next) {
  view = next;
  todayDue = 0;
  pastDays.clear();
  chooseAt();
  await load();
}

function page(direction) {
  if (!periods.length) return;
  const { range } = view;
  if (range === "hour") {
    const until = (view.until ?? today.now) + direction * HOUR;
    go({ range, until: until < today.now - SHORTEST_VIEW_SECONDS ? until : null });
  } else {
    const date = addDays(view.date ?? today.date, direction * DAYS[range]);
    go({ range, date: date < today.date ? date : null });
  }
}

$("ranges").onclick = ({ target }) => target.value && go({ range: target.value });
$("earlier").onclick = () => page(-1);
$("later").onclick = () => page(1);
document.addEventListener("unnamed", redraw);
document.addEventListener("reveal", async ({ detail: { start, end, kind = "unnamed" } }) => {
  const middle = (start + end) / 2;
  await go({ range: "hour", until: middle + HOUR / 2 < today?.now ? middle + HOUR / 2 : null });
  chooseAt(middle, kind, "scene");
  $("history").scrollIntoView();
});
addEventListener("resize", redraw);
