// The morning view, the champion, the contract, and all runs. `linkTo(number)` is the address that opens a round.
import { addressOf } from "./address.js";
import {
  concernList, counted, element, folded, fromServer, meter, note, panel, pill, suspectPill, table,
} from "./dom.js";

const LEADING_FEATURES = 15;

/** Return the morning view, which the server lays out as it does for the report. */
export function morningView(run, { html }) {
  return [element("p.lead", {}, run.conclusion), panel("", fromServer(html))];
}

/** Return the champion's models, a table of its features, and its pictures. */
export function championView(run, { summary, features, pictures }, linkTo) {
  const columns = [
    { title: "Feature", classes: "idea" },
    { title: "Source columns", classes: "long" },
    { title: "Defined in round", classes: "number" },
    { title: "Share", classes: "number" },
  ];
  // The floor keeps the meters from dividing by zero.
  const largestShare = Math.max(1e-9, ...features.map((feature) => feature.share));
  const rows = features.map((feature) => [
    [element("a", { href: linkTo(feature.round) }, feature.name), element("small", {}, describeFeature(feature))],
    feature.sources.join(", "),
    feature.round,
    [`${(100 * feature.share).toFixed(1)}%`, meter(feature.share / largestShare)],
  ]);
  const folds = rows.length > 2 * LEADING_FEATURES;
  const leading = table(columns, folds ? rows.slice(0, LEADING_FEATURES) : rows);
  const rest = rows.slice(LEADING_FEATURES);
  const others = folded("features", counted(rest.length, "more feature"), table(columns, rest));
  const { score, is_suspect } = run.rounds[run.champion];
  const origin = element("a", { href: linkTo(run.champion) }, `round ${run.champion}`);
  const scored = [`CV ${run.metric} ${score}`, suspectPill(is_suspect || run.status.suspect)];
  return [
    element("p.lead", {}, "The champion is ", origin, ", with ", scored, "."),
    panel(counted(features.length, "feature"), note(summary), leading, folds && others),
    panel("", pictures ? fromServer(pictures) : note("Pictures are drawn when the run finishes with this champion.")),
  ];
}

/** Return what a feature means or, where its name says no more than itself, why it was proposed. */
function describeFeature({ name, meaning, hypothesis, direction }) {
  const isOnlyItsName = meaning === name.replaceAll("_", " ");
  return [isOnlyItsName ? hypothesis : meaning, direction].filter(Boolean).join(" · ");
}

/** Return any refusal of the contract's file, the amendments, and the contract as it stands. */
export function contractView({ contract }) {
  return [
    contract.refusal && panel("The file is refused", concernList([contract.refusal])),
    panel("Amendments", amendmentsTable(contract)),
    panel("In force", element("pre", {}, contract.text)),
  ];
}

function amendmentsTable({ amendments }) {
  if (amendments.length === 0) return note("None. A live run takes an edit of its contract's file at its next round.");
  const columns = [
    { title: "Key" },
    { title: "From", classes: "long" },
    { title: "To", classes: "long" },
    { title: "Before round", classes: "number" },
  ];
  return table(columns, amendments.map((amendment) => [amendment.key, amendment.old, amendment.new, amendment.round]));
}

/** Return a card for each of the workspace's runs. */
export function allRunsView(summaries) {
  return summaries.map(runPanel);
}

function runPanel(summary) {
  const link = element("a", { href: addressOf({ runName: summary.name }) }, summary.name);
  if (summary.error) return panel([link, " "], note(summary.error));
  const columns = [{ title: "" }, { title: "", classes: "number" }];
  const rows = [...summary.figures, ...summary.running_figures].map(([title, value, remark, isSuspect]) => [
    [title, element("small", {}, remark)],
    [value, suspectPill(isSuspect)],
  ]);
  return panel(
    [link, " ", pill(summary.status.state)],
    note(summary.situation),
    summary.chart && element("div.chart", {}, fromServer(summary.chart)),
    table(columns, rows),
    summary.conclusion && note(summary.conclusion),
  );
}
