// Each view turns what is known of a run into an array of nodes. `linkTo(number)` is the address that opens a round.
import { chart, duration, element, keyFigures, meter, note, panel, pill, table, verdictPill } from "./dom.js";

const ROUNDS_PER_PAGE = 100;
const LATEST_ROUNDS_SHOWN = 6;
const LATEST_NUDGES_SHOWN = 3;

/** Return the key figures of a run, followed by those of its time and its spending. */
export function figuresOf(run) {
  return [...(run.figures ?? []), timeFigure(run.status), spendingFigure(run.status)];
}

function timeFigure(status) {
  const limit = `of ${duration(status.max_time)}`;
  if (status.state === "finished") return ["Time taken", duration(status.elapsed), limit];
  return ["Time left", duration(status.max_time - status.elapsed), limit];
}

function spendingFigure(status) {
  const remark = status.agent === "claude" ? `of $${status.max_cost_usd}` : `agent: ${status.agent}`;
  return ["Spent", `$${status.cost_usd.toFixed(2)}`, remark];
}

/** Return the part of the overview that stands above the nudge box: the conclusion, the figures and the chart. */
export function summaryView(run, linkTo) {
  const svg = chart(run.chart);
  if (!svg) return [panel("", note("The baseline is being measured."))];
  svg.addEventListener("click", (event) => {
    location.hash = linkTo(nearestRound(svg, event.clientX, run.rounds.length));
  });
  const legend = note("Green: promotions and the champion. Grey: other rounds. Bars: 95% interval of the gain.");
  return [
    element("p.lead", {}, run.verdict),
    element("div", { id: "figures" }, keyFigures(figuresOf(run))),
    panel(`CV ${run.metric} by round`, svg, legend),
  ];
}

/** Return the number of the round that the chart draws nearest to a place in the window. */
function nearestRound(svg, clientX, roundCount) {
  const x = clientX - svg.getBoundingClientRect().left;
  const number = Math.round((x - Number(svg.dataset.first)) / Number(svg.dataset.step));
  return Math.min(Math.max(number, 0), roundCount - 1);
}

/** Return the part of the overview that stands below the nudge box. */
export function overviewView(run, linkTo) {
  const panels = [];
  if (run.concerns.length > 0) {
    panels.push(panel("Needs a person", concernList(run.concerns)));
  }
  if (run.nudges.length > 0) {
    const nudges = latestFirst(run.nudges, LATEST_NUDGES_SHOWN);
    const quotes = nudges.map((nudge) => element("p.quote", {}, nudge.text, element("small", {}, nudge.reply)));
    panels.push(panel("Nudges", quotes));
  }
  if (run.rounds.length > 0) {
    panels.push(panel("Latest rounds", roundsTable(latestFirst(run.rounds, LATEST_ROUNDS_SHOWN), linkTo)));
  }
  return panels;
}

function latestFirst(items, count) {
  return items.slice(-count).reverse();
}

function concernList(concerns) {
  return element("ul.concerns", {}, concerns.map((text) => element("li", {}, text)));
}

function roundsTable(rounds, linkTo) {
  const columns = [
    { title: "#", classes: "number" },
    { title: "Idea", classes: "idea" },
    { title: "Verdict" },
    { title: "Score", classes: "number wide" },
    { title: "Gain", classes: "number wide" },
  ];
  const rows = rounds.map((round) => [
    round.round,
    [element("a", { href: linkTo(round.round) }, round.name), element("small", {}, round.hypothesis)],
    [verdictPill(round), element("small.narrow", {}, round.score)],
    round.score,
    round.gain,
  ]);
  return table(columns, rows);
}

/** Return the latest rounds that pass the filters, with a button that calls `showMore` if there are others. */
export function roundsView(run, linkTo, filters, pageCount, showMore) {
  const matching = run.rounds.filter((round) => passesFilters(round, filters));
  const shown = latestFirst(matching, pageCount * ROUNDS_PER_PAGE);
  const nodes = [note(`${matching.length.toLocaleString()} of ${run.rounds.length.toLocaleString()} rounds`)];
  if (shown.length > 0) {
    nodes.push(roundsTable(shown, linkTo));
  }
  if (shown.length < matching.length) {
    nodes.push(element("button", { onclick: showMore }, "Show earlier rounds"));
  }
  return [panel("", nodes)];
}

/** Return whether a round's idea holds the filters' `text`, and its fields equal the other filters that are set. */
function passesFilters(round, { text, ...choices }) {
  for (const [field, chosen] of Object.entries(choices)) {
    if (chosen && round[field] !== chosen) return false;
  }
  return `${round.name} ${round.hypothesis}`.toLowerCase().includes(text.toLowerCase());
}

/** Return the champion's models, and a table of its features. */
export function championView(run, linkTo) {
  const columns = [
    { title: "Feature", classes: "idea" },
    { title: "Source columns", classes: "wide" },
    { title: "Round", classes: "number" },
    { title: "Share", classes: "number" },
  ];
  // The floor keeps the meters from dividing by zero.
  const largestShare = Math.max(1e-9, ...run.features.map((feature) => feature.share));
  const rows = run.features.map((feature) => [
    [feature.name, element("small", {}, describeFeature(feature))],
    feature.sources.join(", "),
    element("a", { href: linkTo(feature.round) }, feature.round),
    [`${(100 * feature.share).toFixed(1)}%`, meter(feature.share / largestShare)],
  ]);
  const legend = note(`Models: ${describeModels(run.models)}. Shares are of a LightGBM's gain on discovery rows.`);
  return [panel(`${run.features.length} features`, legend, table(columns, rows))];
}

function describeFeature(feature) {
  const parts = [];
  if (feature.meaning && feature.meaning !== feature.name) parts.push(feature.meaning);
  if (feature.direction) parts.push(feature.direction);
  return parts.join(" · ");
}

function describeModels(models) {
  const isEnsemble = models.length > 1;
  return models.map(([family, weight]) => (isEnsemble ? `${family} ${weight.toFixed(2)}` : family)).join(", ");
}

/** Return the contract's amendments, and its text as it stands. */
export function contractView(run) {
  return [
    panel("Amendments", amendmentsTable(run.amendments)),
    panel("In force, with every default", element("pre.tall", {}, run.contract)),
  ];
}

function amendmentsTable(amendments) {
  if (amendments.length === 0) return note("None. Edit the contract's file, and the run takes it at its next round.");
  const columns = [{ title: "Before round", classes: "number" }, { title: "Key" }, { title: "From" }, { title: "To" }];
  const rows = amendments.map((amendment) => [amendment.round, amendment.key, amendment.old, amendment.new]);
  return table(columns, rows);
}

/** Return the workspace's runs side by side. */
export function allRunsView(summaries) {
  return [element("div.runs", {}, summaries.map(runPanel))];
}

function runPanel(summary) {
  const link = element("a", { href: `#${encodeURIComponent(summary.name)}` }, summary.name);
  if (summary.error) return panel([link, " "], note(summary.error));
  const columns = [{ title: "" }, { title: "", classes: "number" }];
  const rows = figuresOf(summary).map(([title, value, remark]) => [
    [title, " ", element("span.note", {}, remark)],
    value,
  ]);
  return panel([link, " ", pill(summary.status.state)], chart(summary.chart), table(columns, rows));
}

/** Return the content of a round's dialog, whose button calls `close`. */
export function roundDetailsView(round, linkTo, close) {
  const heading = element("h2", {}, `Round ${round.round} · ${round.name}`);
  const nodes = [
    element("div.bar", {}, heading, element("button", { onclick: close }, "Close")),
    element("p", {}, pill(round.verdict), " ", byline(round, linkTo)),
    element("p.quote", {}, round.hypothesis || "No hypothesis was given."),
  ];
  if (round.score) nodes.push(scoreAndGain(round));
  const account = [round.reason, ...round.notes].join(" ");
  nodes.push(element("p", {}, account, element("small", {}, `Decided by ${round.rule}`)));
  if (round.suspect) nodes.push(concernList([`Suspect: ${round.suspect}`]));
  if (round.folds.length > 0) nodes.push(foldsTable(round.folds));
  if (round.added.length > 0) nodes.push(foldedNames("Features added:", round.added));
  if (round.dropped.length > 0) nodes.push(foldedNames("Features dropped:", round.dropped));
  nodes.push(element("pre", {}, round.settings));
  if (round.code) nodes.push(element("pre", {}, round.code));
  return nodes;
}

/** Return who brought a round, what it took, and what it built on. */
function byline(round, linkTo) {
  const line = element("span.note", {}, `by ${round.author} in ${duration(round.seconds)}`);
  if (round.cost_usd > 0) {
    line.append(` for $${round.cost_usd.toFixed(2)}`);
  }
  if (round.parent !== null) {
    line.append(", on ", element("a", { href: linkTo(round.parent) }, `round ${round.parent}`));
  }
  return line;
}

function scoreAndGain(round) {
  const figures = [["CV score", round.score, ""]];
  if (round.gain) {
    const [gain, stderr] = round.gain.split(" ± ");
    figures.push(["Gain", gain, `± ${stderr}`]);
  }
  return keyFigures(figures);
}

/** Return a table of the gain in each fold. A fold is an array of its gain and that gain as text. */
function foldsTable(folds) {
  const columns = [{ title: "Fold" }, { title: "", classes: "half" }, { title: "Gain", classes: "number" }];
  // The floor keeps the meters from dividing by zero.
  const largestSize = Math.max(1e-12, ...folds.map(([gain]) => Math.abs(gain)));
  const rows = folds.map(([gain, gainText], index) => [
    index + 1,
    meter(Math.abs(gain) / largestSize, gain < 0 ? "loss" : ""),
    gainText,
  ]);
  return table(columns, rows);
}

function foldedNames(title, names) {
  return element("details", {}, element("summary", {}, `${title} ${names.length}`), note(names.join(", ")));
}
