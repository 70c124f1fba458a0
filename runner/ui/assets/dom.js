// Builds the page from nodes. Text is only ever added as text, so no name or nudge can become markup.

/**
 * Return a new element. `selector` is its tag and classes, as in "p.note".
 * Children may be nodes, text, numbers or arrays of them. Those that are null, undefined or empty are left out.
 */
export function element(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  Object.assign(node, { className: classes.join(" ") }, properties);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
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

/** Return a paragraph in small, grey type. */
export function note(text) {
  return element("p.note", {}, text);
}

/** Return a table. Each column has a `title`, and may have `classes` for its cells. A row is an array of cells. */
export function table(columns, rows) {
  function tableRow(cellTag, cells) {
    const cellNodes = cells.map((cell, index) => element(cellTag, { className: columns[index].classes ?? "" }, cell));
    return element("tr", {}, cellNodes);
  }
  const header = tableRow("th", columns.map((column) => column.title));
  const body = rows.map((row) => tableRow("td", row));
  return element("div.scroll", {}, element("table", {}, header, body));
}

/** Return a bar that fills a share of its width, from 0 to 1. */
export function meter(share, className = "") {
  const bar = element("span", { className });
  bar.style.width = `${Math.min(100, Math.max(0, 100 * share))}%`;
  return element("span.meter", {}, bar);
}

/** Return figures that stand side by side. Each is an array of a title, a value and a remark. */
export function keyFigures(figures) {
  const boxes = figures.map(([title, value, remark]) => {
    const term = element("dt", {}, title);
    const definition = element("dd", {}, value, element("small", {}, remark));
    return element("div", {}, term, definition);
  });
  return element("dl.figures", {}, boxes);
}

/** Return the server's SVG as a node, or null if it sent none. Its charts hold numbers and fixed words only. */
export function chart(svg) {
  if (!svg) return null;
  const parsed = new DOMParser().parseFromString(svg, "image/svg+xml");
  return document.adoptNode(parsed.documentElement);
}

/** Return a length of time in its two largest units, as in "2h 5m". */
export function duration(seconds) {
  const wholeSeconds = Math.max(0, Math.round(seconds));
  const minutes = Math.floor(wholeSeconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours > 0) return `${hours}h ${minutes % 60}m`;
  if (minutes > 0) return `${minutes}m ${wholeSeconds % 60}s`;
  return `${wholeSeconds}s`;
}

/** Return the badge for a round's verdict. Round 0 is promoted with no contest, so it is called the baseline. */
export function verdictPill(round) {
  return pill(round.round === 0 ? "baseline" : round.verdict);
}
