// The overview of one run. `linkTo(number)` is the address that opens a round.
import { commands, concernList, counted, element, folded, fromServer, keyFigures, note, panel, pill } from "./dom.js";
import { latestRounds, roundsTable } from "./rounds.js";

const LATEST_ROUNDS_SHOWN = 6;
const LATEST_NUDGES_SHOWN = 3;
const LATEST_ANSWERS_SHOWN = 5;

/** Return what stands above the nudge box: the conclusion, the run's state, its figures, its concerns and its chart. */
export function summaryView(run, chart, linkTo) {
  const isAtWork = run.status.state === "running" && run.rounds.length > 0;
  return [
    run.conclusion && element("p.lead", {}, run.conclusion),
    !isAtWork && element("section.panel", { id: "situation" }, element("p", {}, run.situation), commands(run.steps)),
    element("div", { id: "figures" }, keyFigures([...run.figures, ...run.running_figures])),
    run.concerns.length > 0 && panel("Needs a person", concernList(run.concerns)),
    chart?.svg && panel(chart.title, clickableChart(chart, run.rounds.length, linkTo)),
  ];
}

/** Return the chart of scores, in which a click opens the nearest round. */
function clickableChart({ svg, x_range: [first, last] }, roundCount, linkTo) {
  const box = element("div.chart", {}, fromServer(svg));
  box.onclick = (event) => {
    const plot = box.querySelector("#plot-area").getBoundingClientRect();
    const number = Math.round(first + ((event.clientX - plot.left) / plot.width) * (last - first));
    location.hash = linkTo(Math.min(Math.max(number, 0), roundCount - 1));
  };
  return box;
}

/** Return what stands below the nudge box. */
export function overviewView(run, linkTo, heldRound) {
  const { title, texts } = run.commentary;
  const latest = latestRounds(run.rounds, LATEST_ROUNDS_SHOWN, heldRound);
  return [
    nudgesPanel(run, linkTo),
    latest.length > 0 && panel("Latest rounds", roundsTable(latest, run.metric, linkTo)),
    texts.length > 0 && panel(title, texts.map((text) => element("p.quote", {}, text))),
  ];
}

function nudgesPanel(run, linkTo) {
  const waiting = run.waiting_nudges.map(({ text, when }) => nudgeBox(text, note(pill("waiting"), " ", when)));
  const read = run.nudges.map((nudge) => nudgeBox(nudge.text, note(nudge.reply), answers(nudge, run, linkTo)));
  if (waiting.length + read.length === 0) return null;
  const latest = latestAndEarlier(read, LATEST_NUDGES_SHOWN, "nudges", "earlier nudge");
  return panel("Nudges", waiting.reverse(), latest);
}

function nudgeBox(text, ...outcome) {
  return element("div.nudge", {}, element("p.quote", {}, text), outcome);
}

/** Return the rounds that answer a nudge, each with its verdict. */
function answers(nudge, run, linkTo) {
  const lines = nudge.rounds.map((number) => {
    const { name, verdict, gain } = run.rounds[number];
    const link = element("a", { href: linkTo(number), dataset: { key: nudge.number } }, `Round ${number} · ${name}`);
    return note(link, " ", pill(verdict), " ", gain);
  });
  const shown = latestAndEarlier(lines, LATEST_ANSWERS_SHOWN, `answers to ${nudge.number}`, "earlier round");
  if (nudge.screened > 0) {
    shown.push(note(`${counted(nudge.screened, "candidate")} went through the screen, and won no round.`));
  }
  return shown.length > 0 ? shown : note("No round has answered it.");
}

/** Return the last few nodes, the latest first, and a fold with the others. */
function latestAndEarlier(nodes, count, key, noun) {
  const earlier = nodes.slice(0, -count).reverse();
  const latest = nodes.slice(-count).reverse();
  return earlier.length > 0 ? [...latest, folded(key, counted(earlier.length, noun), earlier)] : latest;
}
