// Labels are users' text: they reach the page only as text nodes and attribute values.

const POLL_MS = 1000;
const TIMELINE_MS = 5000;
const SHOWN_SCORES = 6;
const FLOOR_DBFS = -90;
const HUES = [172, 32, 222, 338, 100, 275, 52, 196, 8, 140, 305, 248];
const RESERVED = new Map([
  ["uncertain", { title: "Uncertain", tint: "#9aa39e" }],
  ["silence", { title: "Silence", tint: "#c5cdd6" }],
  ["no_input", { title: "No input", tint: "#59605d" }],
]);

const $ = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token");
const tints = new Map();
const drawn = new Map();
let lastNotice = null;
let lastScene;
let timelineDue = 0;
let timer;

function el(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

/** Leaves unchanged text alone, so that a screen reader does not repeat it. */
function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** Rebuilds a part only when its data changes, so that focus and selections stay. */
function draw(id, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(id) !== key) $(id).replaceChildren(...build(data));
  drawn.set(id, key);
}

function tintOf(scene) {
  if (RESERVED.has(scene)) return RESERVED.get(scene).tint;
  if (!tints.has(scene)) tints.set(scene, `hsl(${HUES[tints.size % HUES.length]} 62% var(--shade))`);
  return tints.get(scene);
}

function tinted(node, scene) {
  if (scene !== null) node.style.setProperty("--tint", tintOf(scene));
  return node;
}

function fill(bar, share) {
  bar.firstChild.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
}

const titleOf = (scene) => RESERVED.get(scene)?.title ?? scene;
const percent = (share) => `${Math.round(100 * share)}%`;
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const clock = (time) => new Date(time).toLocaleTimeString([], { timeStyle: "short" });
const day = (time) => new Date(time).toLocaleDateString([], { month: "short", day: "numeric" });

function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 2880) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.floor(minutes / 1440)} days`;
}

async function api(path, body) {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  });
  if (response.ok) return response.json();
  throw Object.assign(new Error(sentence((await response.text()).trim())), { status: response.status });
}

function showScene({ name, state, taught }) {
  const scene = state ? titleOf(state.scene) : "Listening…";
  const named = state && !RESERVED.has(state.scene);
  document.title = `${scene} · ${name}`;
  write("name", name);
  write("scene", scene);
  tinted($("now"), state?.scene ?? null);
  const lasted = state && duration(Math.max(new Date(state.time) - new Date(state.since), 0) / 1000);
  const sure = named ? `${percent(state.confidence)} sure · for` : "For";
  write("since", state ? `${sure} ${lasted}` : "The first scene comes after a few seconds of audio.");
  $("reason").hidden = named || !state?.reason;
  write("reason", `Why: ${state?.reason}`);

  const scores = Object.entries(state?.scores ?? {});
  const top = [...scores].sort((a, b) => b[1] - a[1]).slice(0, SHOWN_SCORES);
  const rows = scores.filter((row) => top.includes(row)); // in the model's order, so they hold still
  draw("scores", rows.map(([label]) => label), (labels) => labels.map((label) => {
    const text = Object.assign(el("span", "", label), { title: label });
    return tinted(el("li", "reading", text, el("div", "bar", el("i", "")), el("span", "")), label);
  }));
  rows.forEach(([, score], index) => {
    const [, bar, figure] = $("scores").children[index].children;
    fill(bar, score);
    figure.textContent = percent(score);
  });

  const level = state?.scene === "no_input" ? null : taught.level_dbfs ?? state?.level_dbfs ?? null;
  fill($("level"), 1 - (level ?? FLOOR_DBFS) / FLOOR_DBFS);
  $("level").ariaValueNow = Math.min(Math.max(level ?? FLOOR_DBFS, FLOOR_DBFS), 0);
  write("level-text", level === null ? "none" : `${Math.round(level)} dBFS`);
}

function showTimeline({ seconds, runs, totals }) {
  const slots = runs.reduce((sum, [, count]) => sum + count, 0);
  const timeAt = (share) => clock(Date.now() - 1000 * seconds * (1 - share));
  let slot = 0;
  write("day-title", seconds < 86400 ? `The last ${duration(seconds)}` : "The last day");
  $("timeline").replaceChildren(...runs.map(([scene, count]) => {
    const run = tinted(el("i", ""), scene);
    run.style.flex = count;
    if (scene !== null) run.title = `${titleOf(scene)}, from ${timeAt(slot / slots)}`;
    slot += count;
    return run;
  }));
  draw("ticks", [...[0, 0.25, 0.5, 0.75].map(timeAt), "now"], (ticks) => ticks.map((t) => el("span", "", t)));
  draw("totals", totals, () => totals.map(([scene, total]) => el(
    "li", "", tinted(el("i", "dot"), scene), el("bdi", "", titleOf(scene)), " ", el("span", "soft", duration(total)),
  )));
}

function showHealth({ health }) {
  const { input, broker } = health;
  draw("problems", health.problems, (problems) => problems.map((text) => el("p", "note", sentence(text))));
  const facts = {
    Input: input.state === "ok" && input.rate ? `${input.rate / 1000} kHz, ${input.layout ?? "starting"}` : input.state,
    Model: health.model,
    Plugins: health.plugins.join(", ") || "none",
    Broker: broker ? `${broker.connected ? "Connected to" : "Waiting for"} ${broker.url}` : "none set",
    "Events waiting": health.backlog,
    "Audio dropped": duration(health.dropped_seconds),
    "CPU and memory": `${health.cpu_percent.toFixed(1)}%, ${Math.round(health.memory_mb)} MB`,
    "Running for": duration(health.uptime_seconds),
  };
  draw("health", facts, () => Object.entries(facts).map(
    ([name, value]) => el("div", "", el("dt", "", name), el("dd", "", value)),
  ));
}

function tell(text, ok) {
  write("notice", sentence(text));
  $("notice").classList.toggle("note", !ok);
}

function showLesson({ lesson, training, notices }) {
  $("lesson").hidden = !lesson && !training;
  $("cancel").hidden = $("progress").hidden = !lesson;
  if (lesson) {
    write("lesson-text", `Listening to “${lesson.label}”: ${Math.ceil(lesson.seconds - lesson.heard)} s left`);
    fill($("progress"), lesson.heard / lesson.seconds);
    $("progress").ariaValueNow = Math.round((100 * lesson.heard) / lesson.seconds);
  } else if (training) {
    write("lesson-text", "Training a new model…");
  }
  const notice = notices.at(-1);
  const text = notice.ok && (lesson || training) ? "" : notice.text; // the progress says it already
  const key = `${notice.number} ${text}`;
  if (key !== lastNotice) tell(text, notice.ok);
  lastNotice = key;
}

function modelParts(model) {
  if (!model) {
    return [el("p", "", "Name a scene while it happens. Once two scenes have 20 s each, this device trains its own model.")];
  }
  const { accuracy } = model;
  const parts = model.in_use ? [] : [el("p", "note", "The config names another model, which stays in use until you say otherwise.")];
  if (!accuracy) return [...parts, el("p", "", model.summary)];
  const basis = accuracy.optimistic
    ? "Optimistic: for a fair figure, teach each scene again at another time."
    : "Measured on lessons that were held out.";
  return [
    ...parts,
    el("p", "", el("span", "figure", percent(accuracy.value)), " estimated accuracy"),
    el("p", "soft", basis),
    ...accuracy.confusions.slice(0, 3).map(([truth, given, share]) => el(
      "p", "soft", el("b", "", truth), " is taken for ", el("b", "", given), ` ${percent(share)} of the time.`,
    )),
  ];
}

/** A row whose buttons rename or forget `selection`, a label or one example. */
function editRow(text, what, label, selection) {
  const button = (action, question, value) => Object.assign(el("button", "small", action), {
    ariaLabel: `${action} ${what}`,
    onclick: () => ask(action, question, value, selection),
  });
  return el(
    "div", "example", el("span", "soft", text),
    button("Rename", `New label for ${what}`, label),
    button("Forget", `Forget ${what}? This cannot be undone.`, null),
  );
}

function labelParts(labels) {
  const open = new Set([...$("labels").querySelectorAll("[open] bdi")].map((node) => node.textContent));
  return labels.map(({ label, seconds, missing_seconds: missing, examples }) => {
    const amount = duration(seconds) + (missing ? `, needs ${missing} s more` : "");
    const summary = el("summary", "", tinted(el("i", "dot"), label), el("bdi", "", label), el("span", "soft", amount));
    const rows = examples.map(({ id, time, seconds }) => editRow(
      `${duration(seconds)} on ${day(time)}, ${clock(time)}`, `example ${id} of “${label}”`, label, { example: id },
    ));
    if (rows.length > 1) rows.push(editRow("All of these", `all of “${label}”`, label, { label }));
    return Object.assign(el("details", "", summary, ...rows), { open: open.has(label) });
  });
}

function showTaught({ taught, labels }) {
  if (taught.error) return tell(taught.error, false);
  showLesson(taught);
  draw("model", taught.model, modelParts);
  draw("labels", taught.labels, labelParts);
  const known = [...new Set([...taught.labels.map(({ label }) => label), ...labels])];
  draw("known", known, () => known.map((label) => new Option(label)));
  $("adopt").hidden = !taught.model || taught.model.in_use;
  $("train").hidden = !taught.untrained || taught.training;
  $("undo").hidden = !taught.can_undo;
  const used = taught.used_bytes ? ` The store is ${percent(Math.max(taught.used_bytes / taught.max_bytes, 0.01))} full.` : "";
  write("storage", `Summaries are kept, never audio.${used}`);
}

function showLink(text, ok, live) {
  write("link", text);
  $("link").classList.toggle("bad", !ok);
  document.body.classList.toggle("stale", !live);
}

/** Asks only while the page is in view, so that a forgotten tab costs the device nothing. */
async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  try {
    const status = await api("state");
    status.labels.forEach(tintOf);
    for (const show of [showScene, showHealth, showTaught]) show(status);
    showLink(status.health.ok ? "Live" : "Needs attention", status.health.ok, true);
    if (performance.now() >= timelineDue || status.state?.scene !== lastScene) {
      lastScene = status.state?.scene;
      showTimeline(await api("timeline"));
      timelineDue = performance.now() + TIMELINE_MS;
    }
  } catch (error) {
    showLink(error.status === 401 ? "Link expired: run edged page" : "Not connected", false, false);
    console.debug(error);
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, POLL_MS);
}

async function send(command, body = {}) {
  try {
    await api(command, body);
  } catch (error) {
    tell(error.message, false);
  }
  await refresh();
}

/** Confirms in a dialog, which asks for a label too unless `value` is null. */
function ask(action, question, value, selection) {
  write("question", question);
  write("confirm", action);
  Object.assign($("answer"), { value: value ?? "", hidden: value === null, disabled: value === null });
  $("refusal").hidden = true;
  $("ask").onsubmit = async (event) => {
    event.preventDefault();
    try {
      await api(action.toLowerCase(), value === null ? selection : { ...selection, to: $("answer").value });
    } catch (error) {
      $("refusal").hidden = false;
      return write("refusal", error.message);
    }
    $("ask").close();
    $("taught-title").focus();
    refresh();
  };
  $("ask").showModal();
  $("answer").select();
}

$("teach").onsubmit = (event) => {
  event.preventDefault();
  const command = event.submitter.value;
  send(command, { label: $("label").value, ...(command === "teach" && { seconds: Number($("seconds").value) }) });
};
for (const command of ["cancel", "adopt", "train", "undo"]) $(command).onclick = () => send(command);
$("dismiss").onclick = () => $("ask").close();
document.addEventListener("visibilitychange", refresh);
refresh();
