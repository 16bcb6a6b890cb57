// Asks the daemon for its state while the page is in view, and hands it to each part.

import { get } from "./api.js";
import { colourOf } from "./colours.js";
import { clearResult, showNews, showProgress } from "./dock.js";
import { el } from "./dom.js";
import { showExamples } from "./examples.js";
import { showHealth, showOffline } from "./health.js";
import { refreshHistory } from "./history.js";
import { showNothingNow, showNow } from "./now.js";
import { showTeaching } from "./teach.js";
import { refreshUnnamed } from "./unnamed.js";
import { clock, isLabel } from "./words.js";

const POLL_MS = 1000;
/** The state is new every few seconds, even while the input is lost. */
const STALLED_MS = 20_000;
const UNAUTHORIZED = 401;
const NOT_FOUND = 404;

/** The newest state, and when this browser first saw it. */
let last = { state: null, seen: 0 };
let online = true;

function lastHeard() {
  if (!last.state) return "";
  const scene = isLabel(last.state.scene) ? ` The scene was ${last.state.scene}.` : "";
  return `The last report came at ${clock(last.seen / 1000)}.${scene}`;
}

function showStatus(status) {
  if (!online) clearResult(); // that the device did not answer
  online = true;
  if (status.state?.time !== last.state?.time) last = { state: status.state, seen: Date.now() };
  status.labels.forEach(colourOf);
  showHealth(status);
  if (status.state && Date.now() - last.seen > STALLED_MS) {
    showOffline("Needs attention", "The device answers, but has stopped reporting what it hears.");
    showNothingNow(lastHeard());
  } else {
    showNow(status);
  }
  if (status.taught.error) return;
  showProgress(status.taught);
  showNews(status.taught);
  showTeaching(status);
  showExamples(status);
}

function showFailure({ status }) {
  online = false;
  if (status === UNAUTHORIZED) {
    showOffline("Link expired", "This link no longer works. For a new one, run ", el("code", "", "edged page"), " on the device.");
  } else if (status === NOT_FOUND) {
    const others = new URL(location);
    others.searchParams.delete("input");
    const link = Object.assign(el("a", "", "Show the device's first input."), { href: others });
    showOffline("No such input", "The device no longer has this input. ", link);
  } else {
    showOffline("Not connected", "The device does not answer. It may be off, restarting or out of reach. This page keeps trying.");
  }
  showNothingNow(lastHeard());
  showProgress({});
}

async function refreshStatus() {
  await get("state").then(showStatus, showFailure);
}

/** Runs `task` every second and after each change, but never in a hidden tab, and never twice at once. */
function keepDoing(task) {
  let running = false;
  async function run() {
    if (running || document.hidden) return;
    running = true;
    try {
      await task();
    } finally {
      running = false;
    }
  }
  setInterval(run, POLL_MS);
  for (const event of ["changed", "visibilitychange"]) document.addEventListener(event, run);
  run();
}

keepDoing(refreshStatus);
for (const refresh of [refreshHistory, refreshUnnamed]) keepDoing(() => online && refresh());
