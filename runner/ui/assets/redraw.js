// Puts new nodes on the page without taking a person's place from them: their focus, open folds and selected text.

/** Make a container hold these nodes. A child that would not change is left as it is. */
export function redraw(container, nodes) {
  const focused = container.contains(document.activeElement) ? keyOf(document.activeElement) : null;
  const opened = new Set([...container.querySelectorAll("details[open] > summary")].map(keyOf));
  const fresh = nodes.filter(Boolean);
  for (const summary of fresh.flatMap((node) => [...node.querySelectorAll("summary")])) {
    summary.parentElement.open = opened.has(keyOf(summary));
  }

  const stale = [...container.children];
  const children = fresh.map((node) => {
    const place = stale.findIndex((child) => child.isEqualNode(node));
    return place < 0 ? node : stale.splice(place, 1)[0];
  });
  for (const child of stale) child.remove();
  children.forEach((child, place) => {
    if (container.children[place] !== child) container.insertBefore(child, container.children[place] ?? null);
  });
  if (focused && !container.contains(document.activeElement)) focusOn(container, focused);
}

/** Return what tells a link, a button or a fold from the others, and stays the same when it is drawn again. */
export function keyOf(node) {
  const panel = node.closest(".panel")?.querySelector("h2")?.textContent;
  return [panel, node.tagName, node.getAttribute("href"), node.dataset.key ?? node.textContent].join("|");
}

/** Give the focus to the node with this key, if the container has one. */
export function focusOn(container, key) {
  const nodes = [...container.querySelectorAll("a, button, summary")];
  nodes.find((node) => keyOf(node) === key)?.focus({ preventScroll: true });
}
