/** A new element. Text goes in as text, and children that are falsy are left out. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

export const all = (root, selector) => [...root.querySelectorAll(selector)];
