// Shows which round built on which. `linkTo(number)` is the address that opens a round.
import { element, note, panel, pill, suspectPill } from "./dom.js";

const MOST_LEAVES_SHOWN = 40;
const INDENT_PIXELS = 22;
const DEEPEST_INDENT = 4;

/** Return the tree as a list with a line for each round that was promoted or built on. The others are leaves. */
export function treeView(run, linkTo) {
  if (run.rounds.length === 0) return [panel("", note(run.situation))];
  const champion = run.champion;
  const items = treeLines(run.rounds, champion).map((line) => treeItem(line, champion, linkTo));
  const legend = note(
    "The green line leads to the champion. Under each round are the attempts that built on it and led no further. ",
    `An ensemble stands under its heaviest member. Scores are CV ${run.metric}.`,
  );
  return [panel("", legend, element("ol.tree", {}, items))];
}

/** Return the rounds that built on each round, by its number. */
function childrenByRound(rounds) {
  const children = rounds.map(() => []);
  for (const round of rounds.slice(1)) {
    children[round.parent].push(round);
  }
  return children;
}

/** Return the numbers of the champion's round and its ancestors, without the baseline. */
function trunkOf(rounds, champion) {
  const trunk = new Set();
  let number = champion;
  while (number > 0) {
    trunk.add(number);
    number = rounds[number].parent;
  }
  return trunk;
}

/** Return the lines in the order in which they are drawn. A line's `depth` is its number of steps off the trunk. */
function treeLines(rounds, champion) {
  const children = childrenByRound(rounds);
  const trunk = trunkOf(rounds, champion);
  const hasLine = (round) => children[round.round].length > 0 || round.verdict === "promoted";

  const lines = [];
  const stack = [{ round: rounds[0], parent: null, depth: 0 }];
  while (stack.length > 0) {
    const { round, parent, depth } = stack.pop();
    const leaves = children[round.round].filter((child) => !hasLine(child));
    lines.push({ round, parent, depth, leaves });

    // The trunk goes on the stack first, so that the side branches are drawn before it goes on.
    const branches = children[round.round].filter(hasLine).reverse();
    for (const child of branches.filter((branch) => trunk.has(branch.round))) {
      stack.push({ round: child, parent: round.round, depth });
    }
    for (const child of branches.filter((branch) => !trunk.has(branch.round))) {
      stack.push({ round: child, parent: round.round, depth: depth + 1 });
    }
  }
  return lines;
}

function treeItem({ round, parent, depth, leaves }, champion, linkTo) {
  const isSideBranch = depth > 0;
  const item = element(
    isSideBranch ? "li.side" : "li.trunk",
    {},
    element("a", { href: linkTo(round.round) }, `${round.round} · ${round.name}`),
    " ",
    round.round === champion ? pill("champion") : pill(round.verdict),
    " ",
    element("span.note", {}, round.score, suspectPill(round.is_suspect), isSideBranch && ` · on round ${parent}`),
    leafLinks(leaves, linkTo),
  );
  item.style.marginLeft = `${Math.min(depth, DEEPEST_INDENT) * INDENT_PIXELS}px`;
  return item;
}

function leafLinks(leaves, linkTo) {
  const box = element("div.leaves", {});
  if (leaves.length > MOST_LEAVES_SHOWN) {
    box.append(element("span.note", {}, `${leaves.length - MOST_LEAVES_SHOWN} earlier, and`));
  }
  for (const leaf of leaves.slice(-MOST_LEAVES_SHOWN)) {
    const properties = { href: linkTo(leaf.round), title: `${leaf.name}: ${leaf.verdict}` };
    box.append(element(`a.pill.${leaf.verdict}`, properties, leaf.round));
  }
  return box;
}
