// Builds the page from nodes. Text is only ever added as text, so no name or nudge can become markup.

/**
 * Return a new element. `selector` is its tag and classes, as in "p.note".
 * Children may be nodes, text, numbers or arrays of them. Those that are null, undefined or empty are left out.
 */
export function element(selector, { dataset = {}, ...properties }, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  Object.assign(node, { className: classes.join(" ") }, properties);
  Object.assign(node.dataset, dataset);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** Return the nodes of markup that the server made with the report's templates, which escape all of users' text. */
export function fromServer(markup) {
  return [...new DOMParser().parseFromString(markup, "text/html").body.children];
}

/** Return a box around some content, with a heading unless the title is empty. */
export function panel(title, ...children) {
  const heading = title ? element("h2", {}, title) : null;
  return element("section.panel", {}, heading, children);
}

/** Return a badge for a verdict or a state. The word is also the class that colours it. */
export function pill(word) {
  return element(`span.pill.${word}`, {}, word);
}

/** Return the badge that stands beside a score that is too good to believe, or else nothing. */
export function suspectPill(isSuspect) {
  return isSuspect ? [" ", pill("suspect")] : null;
}

/** Return a paragraph in small, grey type. */
export function note(...children) {
  return element("p.note", {}, children);
}

/** Return a list of things that a person should look at. */
export function concernList(concerns) {
  return element("ul.concerns", {}, concerns.map((text) => element("li", {}, text)));
}

/** Return content that is folded away under a title. It stays open while its `key` stays the same. */
export function folded(key, title, ...children) {
  return element("details", {}, element("summary", { dataset: { key } }, title), children);
}

/** Return commands to paste. Each step is an array of its purpose and its command. */
export function commands(steps) {
  return steps.map(([purpose, command]) => element("p.step", {}, `${purpose}: `, element("code", {}, command)));
}

/** Return a table. Each column has a `title`, and may have `classes` for its cells. A row is an array of cells. */
export function table(columns, rows) {
  function tableRow(cellTag, cells) {
    const cellNodes = cells.map((cell, index) => {
      const { title, classes = "" } = columns[index];
      return element(cellTag, { className: classes, dataset: { title } }, cell);
    });
    return element("tr", {}, cellNodes);
  }
  const head = element("thead", {}, tableRow("th", columns.map((column) => column.title)));
  const body = element("tbody", {}, rows.map((row) => tableRow("td", row)));
  const box = columns.length > 3 ? "div.table.many-columns" : "div.table";
  return element(box, {}, element("div.scroll", {}, element("table", {}, head, body)));
}

/** Return a bar that fills a share of its width, from 0 to 1. */
export function meter(share, className = "") {
  const bar = element("span", { className });
  bar.style.width = `${Math.min(100, Math.max(0, 100 * share))}%`;
  return element("span.meter", {}, bar);
}

/** Return figures that stand side by side. Each is an array of a title, a value, a remark and whether it is suspect. */
export function keyFigures(figures) {
  const boxes = figures.map(([title, value, remark, isSuspect]) => {
    const term = element("dt", {}, title);
    const definition = element("dd", {}, value, suspectPill(isSuspect), element("small", {}, remark));
    return element("div", {}, term, definition);
  });
  return element("dl.figures", {}, boxes);
}

/** Return a number with its noun, as in "1 round" or "2,000 rounds". */
export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
