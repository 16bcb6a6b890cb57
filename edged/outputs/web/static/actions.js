// Sending a change to the daemon, at once or after a question in the dialog.

import { post } from "./api.js";
import { clearResult, tell } from "./dock.js";
import { $, el, write } from "./dom.js";

/** A second tap within this time is part of the first. */
const DOUBLE_TAP_MS = 700;

let busy = false;
let lastSent = { command: "", time: 0 };

/** The reply, or null if another change is on its way. Other parts listen for "changed". */
async function change(command, body) {
  if (busy) return null;
  busy = true;
  clearResult();
  try {
    return await post(command, body);
  } finally {
    busy = false;
    document.dispatchEvent(new Event("changed"));
  }
}

export async function send(command, body = {}) {
  // Cancel may appear under the finger that started the lesson.
  const soon = performance.now() - lastSent.time < DOUBLE_TAP_MS;
  if (soon && (command === lastSent.command || command === "cancel")) return;
  lastSent = { command, time: performance.now() };
  try {
    await change(command, body);
  } catch (error) {
    tell(error.message, false);
  }
}

export function field(title, name, properties) {
  const input = Object.assign(el("input"), { name, required: true, ...properties });
  return el("label", "", title, input);
}

/** A field for a label, which offers the known ones. */
export function labelField(title, name, value = "") {
  const node = field(title, name, { value, maxLength: 100, autocomplete: "off", autocapitalize: "none", dir: "auto" });
  node.lastChild.setAttribute("list", "known");
  return node;
}

/** Asks `question`. `body` makes the command's arguments from what was entered in `fields`. */
export function ask({ question, action, command, body, fields = [] }) {
  write("question", question);
  write("confirm", action);
  $("ask-fields").replaceChildren(...fields);
  $("refusal").hidden = true;
  $("ask").onsubmit = async (event) => {
    event.preventDefault();
    try {
      const sent = body(Object.fromEntries(new FormData(event.target)));
      const reply = await change(command, sent);
      if (reply?.confirm) {
        ask({ question: reply.confirm, action: "Merge", command, body: () => ({ ...sent, merge: true }) });
      } else if (reply) {
        $("ask").close();
      }
    } catch (error) {
      $("refusal").hidden = false;
      write("refusal", error.message);
    }
  };
  if (!$("ask").open) $("ask").showModal();
  const first = $("ask").querySelector("input");
  (first ?? $("dismiss")).focus();
  first?.select();
}

$("dismiss").onclick = () => $("ask").close();

// The second half of a double click must not answer the question that the first half raised.
$("confirm").onclick = (event) => event.detail < 2;

// Without the token, a control that would change something leads to the way to get it.
document.addEventListener("click", (event) => {
  if ($("locked").hidden || !event.target.closest(".changes")) return;
  event.preventDefault();
  event.stopPropagation();
  tell($("locked").textContent, false);
}, { capture: true });
