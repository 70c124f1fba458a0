// Lists of rounds, and one round's dialog. `linkTo(number)` is the address that opens a round.
import {
  concernList, counted, element, folded, keyFigures, meter, note, panel, pill, suspectPill, table,
} from "./dom.js";

const ROUNDS_PER_PAGE = 100;
export const CHOICE_FILTERS = ["verdict", "action", "author"];

/** Return the last rounds, the latest first. The round that holds the focus stays, however many follow it. */
export function latestRounds(rounds, count, heldRound) {
  const held = rounds.slice(0, -count).filter((round) => round.round === heldRound);
  return [...held, ...rounds.slice(-count)].reverse();
}

export function roundsTable(rounds, metric, linkTo) {
  const columns = [
    { title: "Round and idea", classes: "idea" },
    { title: "Verdict" },
    { title: `CV ${metric}`, classes: "number" },
    { title: "Gain over the champion", classes: "number" },
  ];
  const rows = rounds.map(({ round, name, hypothesis, verdict, score, is_suspect, gain }) => [
    [`${round} · `, element("a", { href: linkTo(round), dataset: { round } }, name), element("small", {}, hypothesis)],
    pill(verdict),
    [score, suspectPill(is_suspect)],
    gain,
  ]);
  return table(columns, rows);
}

/** Return the latest rounds that pass the filters. `found` has the numbers that the search gave, or is null. */
export function roundsView(run, found, filters, { pageCount, showMore, heldRound, linkTo }) {
  const numbers = found && new Set(found);
  const matching = run.rounds
    .filter((round) => !numbers || numbers.has(round.round))
    .filter((round) => CHOICE_FILTERS.every((field) => !filters[field] || round[field] === filters[field]));
  const shown = latestRounds(matching, pageCount * ROUNDS_PER_PAGE, heldRound);
  return [
    panel(
      "",
      note(`${matching.length.toLocaleString("en")} of ${counted(run.rounds.length, "round")}`),
      shown.length > 0 && roundsTable(shown, run.metric, linkTo),
      shown.length < matching.length && element("button", { onclick: showMore }, "Show earlier rounds"),
    ),
  ];
}

/** Return the content of a round's dialog, whose button calls `close`. */
export function roundDetailsView(round, linkTo, close) {
  const heading = element("h2", {}, `Round ${round.round} · ${round.name}`);
  return [
    element("div.bar", {}, heading, element("button", { onclick: close }, "Close")),
    element("p", {}, pill(round.verdict), " ", element("span.note", {}, round.effort)),
    element("p.quote", {}, round.hypothesis || "No hypothesis was given."),
    round.figures.length > 0 && keyFigures(round.figures),
    round.suspect && concernList([`Suspect: ${round.suspect}`]),
    element("p", {}, round.story, element("small", {}, `Decided by ${round.rule}`)),
    note(relatives(round, linkTo)),
    round.amended.length > 0 && element("p", {}, "The contract was amended just before it. ", round.amended.join("; ")),
    round.folds.length > 0 && foldsTable(round.folds),
    ...round.changes.map(([title, names]) => folded(title, title, note(names.join(", ")))),
    ...titledCode("Log", round.log),
    ...titledCode("Code", round.code),
    ...titledCode("Settings", round.settings),
  ].filter(Boolean);
}

/** Return links to the champion that a round faced, and to the rounds that it was made from. */
function relatives({ faced, parent, members }, linkTo) {
  const link = (number) => element("a", { href: linkTo(number) }, `round ${number}`);
  const parts = faced === null ? [] : ["It faced the champion of ", link(faced), ". "];
  if (members.length > 0) {
    parts.push("Its models come from ", members.map((number, place) => [place > 0 && ", ", link(number)]), ".");
  } else if (parent !== null) {
    parts.push("Its parent is ", link(parent), ".");
  }
  return parts;
}

function titledCode(title, text) {
  return text ? [element("h3", {}, title), element("pre", {}, text)] : [];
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
