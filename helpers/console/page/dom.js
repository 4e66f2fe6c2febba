// Builds the page's elements. Text only ever enters the page here, and only as text.

/** @typedef {Node | string | false | null | undefined} Child */

// Controls, and the characters that hide or reorder text. Scripts and emoji need the two joiners.
const UNSEEN = /[^\P{Cc}\n\t]|[^\P{Cf}\p{Join_Control}]|[\u2028\u2029]/gu;

/** @param {string} text */
export function visible(text) {
  return text.replace(UNSEEN, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);
}

/** Replaces an element's contents, unless they are the same, so that a selection or focus stays.
 * @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  const nodes = children.flatMap((child) =>
    child ? [typeof child === "string" ? new Text(visible(child)) : child] : [],
  );
  const old = parent.childNodes;
  if (nodes.length !== old.length || nodes.some((node, index) => !node.isEqualNode(old[index] ?? null))) {
    parent.replaceChildren(...nodes);
  }
}

/** @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} classes @param {Child[]} children */
export function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  fill(element, ...children);
  return element;
}

/** It does nothing while `aria-disabled` is set, which unlike `disabled` keeps the focus.
 * @param {string} classes @param {() => unknown} act @param {Child[]} children */
export function button(classes, act, ...children) {
  const element = make("button", classes, ...children);
  element.type = "button";
  element.addEventListener("click", () => element.ariaDisabled !== "true" && act());
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** Makes `parent` hold an element for each item. One that it had stays, and so keeps the focus.
 * @template Item
 * @param {Element} parent @param {Item[]} items @param {(item: Item) => string} keyOf
 * @param {(item: Item) => HTMLElement} create @param {(element: HTMLElement, item: Item) => void} [update] */
export function showList(parent, items, keyOf, create, update) {
  const wanted = new Set(items.map(keyOf));
  /** @type {Map<string, HTMLElement>} */
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (child instanceof HTMLElement && wanted.has(child.dataset.key ?? "")) kept.set(child.dataset.key ?? "", child);
    else child.remove();
  }
  let next = parent.firstElementChild;
  for (const item of items) {
    const element = kept.get(keyOf(item)) ?? create(item);
    element.dataset.key = keyOf(item);
    if (element === next) next = next.nextElementSibling;
    else parent.insertBefore(element, next);
    update?.(element, item);
  }
}

/** The terms and descriptions of a `dl`. A fact with nothing to say is left out.
 * @param {[string, ...Child[]][]} facts */
export function factsOf(facts) {
  return facts.flatMap(([name, ...parts]) =>
    parts.some(Boolean) ? [make("dt", "", name), make("dd", "", ...parts)] : [],
  );
}

let noticeTimer = 0;

/** Shows an outcome or an error for a few seconds. @param {unknown} message */
export function notify(message) {
  const notice = byId("notice");
  fill(notice, message instanceof Error ? message.message : String(message));
  notice.hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), 8000);
}

/** Shows the dialog, with the focus on the button that closes it.
 * @param {string} heading @param {Child[]} body @param {string} closing @param {HTMLElement[]} actions */
export function showDialog(heading, body, closing, ...actions) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
  const close = button("", closeDialog, closing);
  fill(byId("dialog-heading"), heading);
  fill(byId("dialog-body"), ...body);
  byId("dialog-actions").replaceChildren(close, ...actions);
  if (!dialog.open) dialog.showModal();
  close.focus();
}

export function closeDialog() {
  /** @type {HTMLDialogElement} */ (byId("dialog")).close();
}
