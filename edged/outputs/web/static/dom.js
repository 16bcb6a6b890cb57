// Building and updating elements. Users' text reaches the page only as text nodes and attributes.

const drawn = new Map();

export const $ = (id) => document.getElementById(id);

/** Children that are null, false or empty are left out. */
export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

/** A button that changes something on the device. `about` says what, for a screen reader. */
export function actionButton(text, about, onclick) {
  return Object.assign(el("button", "changes", text), { ariaLabel: `${text} ${about}`, onclick });
}

/** Leaves unchanged text alone, so that a screen reader does not repeat it. */
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** Rebuilds a part only when its data changes, so that focus and selections stay. */
export function draw(id, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(id) !== key) $(id).replaceChildren(...build(data).filter(Boolean));
  drawn.set(id, key);
}

/** Fills a `.bar` to a share from 0 to 1. */
export function fill(bar, share) {
  bar.firstChild.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
}

/** Marks the button of a `.choices` group that has this value. */
export function press(id, value) {
  for (const button of $(id).children) button.ariaPressed = button.value === value;
}

/** The entries of a `.facts` list. */
export function facts(values) {
  return Object.entries(values).map(([name, value]) => el("div", "", el("dt", "", name), el("dd", "", value)));
}
