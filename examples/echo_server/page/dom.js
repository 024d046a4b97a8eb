// Finding and making elements. Text enters the page only as text nodes.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<NoInfer<HTMLElementTagNameMap[Tag]>>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @type {(id: string, text: string) => void} */
export const setText = (id, text) => {
  const target = element(id, HTMLElement);
  if (target.textContent !== text) target.textContent = text;
};

/** @type {(id: string, isShown: boolean) => void} */
export const show = (id, isShown) => void element(id, HTMLElement).toggleAttribute("hidden", !isShown);

/** @type {(id: string, action: (event: MouseEvent) => void) => void} */
export const onClick = (id, action) => element(id, HTMLElement).addEventListener("click", action);

/** @type {(id: string, action: () => void) => void} */
export const onSubmit = (id, action) =>
  element(id, HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });

export const focusWorld = () => element("world", HTMLElement).focus();

/** @type {(number: number, noun: string) => string} */
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
