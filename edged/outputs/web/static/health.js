// The device's condition: the badge in the header, the problems below it, and the figures.

import { linkTo } from "./api.js";
import { $, draw, el, facts, write } from "./dom.js";
import { duration, forPage, sentence } from "./words.js";

const ORIGINS = { configured: "", taught: ", taught here", fleet: ", from the fleet" };
const INPUT_STATES = { ok: "Starting", starting: "Starting", lost: "Lost" };

function showBadge(text, ok) {
  write("link", text);
  $("link").classList.toggle("bad", !ok);
}

/** A note's remedy is a command on the device, so it is kept, and set as code. */
function withCode(text) {
  const parts = sentence(text).split(/`([^`]+)`/);
  return el("p", "soft", ...parts.map((part, index) => (index % 2 ? el("code", "", part) : part)));
}

function showInputs(name, inputs) {
  write("name", inputs.length > 1 ? "" : name);
  draw("inputs", inputs.length > 1 ? [name, inputs] : null, (several) => (several ? inputs : []).map(
    (input) => Object.assign(el("a", "", el("bdi", "", input)), {
      href: linkTo(input),
      ariaCurrent: input === name ? "page" : null,
    }),
  ));
}

export function showHealth({ name, inputs, health, may_change: mayChange, taught }) {
  const { input, broker } = health;
  const problems = [...new Set([...health.problems, taught.error].filter(Boolean).map(forPage))];
  showInputs(name, inputs);
  showBadge(problems.length ? "Needs attention" : "Live", !problems.length);
  $("offline").hidden = true;
  $("locked").hidden = mayChange;
  document.body.classList.toggle("locked", !mayChange);
  draw("problems", problems, () => problems.map((text) => el("p", "note", text)));
  draw("notes", health.notes, (notes) => notes.map(withCode));
  draw("health", {
    Input: input.state === "ok" && input.layout ? `${input.rate / 1000} kHz, ${input.layout}` : INPUT_STATES[input.state],
    Model: health.model + (health.model.startsWith("taught") ? "" : ORIGINS[health.model_origin]),
    Plugins: health.plugins.join(", ") || "None",
    Broker: broker ? `${broker.connected ? "Connected to" : "Waiting for"} ${broker.url}` : "None set",
    ...(broker && { "Events waiting": String(health.backlog) }),
    "Audio dropped": duration(health.dropped_seconds),
    "CPU and memory": `${health.cpu_percent.toFixed(1)}%, ${Math.round(health.memory_mb)} MB`,
    "Running for": duration(health.uptime_seconds),
    Version: health.version,
  }, facts);
}

/** `reason` holds text and elements. */
export function showOffline(badge, ...reason) {
  showBadge(badge, false);
  $("offline").hidden = false;
  draw("offline", reason.map((part) => part.textContent ?? part), () => reason);
  for (const id of ["problems", "notes"]) draw(id, [], () => []);
  draw("health", { State: "Not known, since the device does not report" }, facts);
}
