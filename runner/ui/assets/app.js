// Follows the server, and keeps the page in step with the address, which has the form #RUN/TAB/ROUND.
import { element, keyFigures } from "./dom.js";
import { treeView } from "./tree.js";
import * as views from "./views.js";

const REFRESH_MILLISECONDS = 1000;
// A panel's padding and border, on both sides together.
const PANEL_EDGE_PIXELS = 34;
const SMALL_CHART_PIXELS = 320;

const TABS = {
  overview: { title: "Overview", view: () => views.overviewView(run, linkTo) },
  rounds: { title: "Rounds", view: () => views.roundsView(run, linkTo, readFilters(), pageCount, showMore) },
  tree: { title: "Tree", view: () => treeView(run, linkTo) },
  champion: { title: "Champion", view: () => views.championView(run, linkTo) },
  contract: { title: "Contract", view: () => views.contractView(run) },
  runs: { title: "All runs", view: () => views.allRunsView(runSummaries) },
};

// What the address asks for: a `runName`, a `tab`, and the `round` whose dialog is open, if any.
let place = {};
// All that the server has told of the run that is shown.
let run = null;
let runSummaries = [];
// How many pages the list of rounds shows.
let pageCount = 1;
let refreshTimer;
// Refreshes are numbered, so that one whose answer comes late can tell that a newer one has begun.
let latestRefresh = 0;

function byId(id) {
  return document.getElementById(id);
}

// Talking to the server

async function get(route, values = {}) {
  return readAnswer(await fetch(`/api/${route}?${new URLSearchParams(values)}`));
}

async function post(route, values) {
  const headers = { "Content-Type": "application/json" };
  return readAnswer(await fetch(`/api/${route}`, { method: "POST", headers, body: JSON.stringify(values) }));
}

/** Return a response's JSON, or throw the error that it reports. */
async function readAnswer(response) {
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Send a nudge or a command to the run that is shown, say how that went, and return whether it was taken. */
async function sendToRun(route, values = {}) {
  try {
    const answer = await post(route, { run: place.runName, ...values });
    byId("sent").textContent = answer.message;
    return true;
  } catch (error) {
    byId("sent").textContent = error.message;
    showProblem(error);
    return false;
  }
}

// Drawing

function showProblem(error) {
  // `fetch` throws a TypeError when it gets no response at all.
  const isUnanswered = error instanceof TypeError;
  const problem = byId("problem");
  problem.textContent = isUnanswered ? "The server does not answer. Is `runner ui` still running?" : error.message;
  problem.hidden = false;
}

function clearProblem() {
  byId("problem").textContent = "";
  byId("problem").hidden = true;
}

function addressOf(tab, round = "") {
  return `#${encodeURIComponent(place.runName)}/${tab}/${round}`;
}

/** Return the address that opens a round over the present tab. */
function linkTo(round) {
  return addressOf(place.tab, round);
}

/** Give a select an option for each value that it lacks. Its other options and its choice stay as they are. */
function addOptions(select, values) {
  const offered = new Set([...select.options].map((option) => option.value));
  for (const value of new Set(values)) {
    if (!offered.has(value)) select.append(element("option", { value }, value));
  }
}

function readFilters() {
  return Object.fromEntries(new FormData(byId("filters")));
}

function showMore() {
  pageCount += 1;
  drawPage();
}

/** Draw all that changes only with the journal or the address. */
function drawPage() {
  const isOverview = place.tab === "overview";
  document.title = `${place.runName} · runner`;
  drawTabs();
  byId("nudge").hidden = !isOverview;
  byId("filters").hidden = place.tab !== "rounds";
  for (const field of ["verdict", "action", "author"]) {
    addOptions(byId("filters").elements[field], run.rounds.map((round) => round[field]));
  }
  const summary = isOverview ? views.summaryView(run, linkTo) : [];
  byId("top").replaceChildren(...summary);
  byId("view").replaceChildren(...TABS[place.tab].view());
}

function drawTabs() {
  const links = Object.entries(TABS).map(([tab, { title }]) => {
    const ariaCurrent = tab === place.tab ? "page" : null;
    return element("a", { href: addressOf(tab), ariaCurrent }, title);
  });
  if (run.has_report) {
    links.push(element("a", { href: `/report?run=${encodeURIComponent(place.runName)}`, target: "_blank" }, "Report"));
  }
  byId("tabs").replaceChildren(...links);
}

/** Draw what may change at any moment: the run's state, its activity, its time and its spending. */
function drawStatus() {
  const { state, activity } = run.status;
  const isLive = state === "running" || state === "paused";
  byId("state").hidden = false;
  byId("state").className = `pill ${state}`;
  byId("state").textContent = state;
  byId("pause").hidden = !isLive;
  byId("pause").textContent = state === "paused" ? "Resume" : "Pause";
  byId("stop").hidden = !isLive;
  byId("activity").textContent = activity ?? "";
  byId("figures")?.replaceChildren(keyFigures(views.figuresOf(run)));
}

// Following the server and the address

/** Ask the server for news and draw it, then do so again after a pause. */
async function refresh({ mustDraw = false } = {}) {
  clearTimeout(refreshTimer);
  latestRefresh += 1;
  const thisRefresh = latestRefresh;
  try {
    await chooseRun();
    const known = run?.status.name === place.runName ? run : null;
    const width = byId("view").clientWidth - PANEL_EDGE_PIXELS;
    const news = await fetchNews(known, width);
    // The server sends a version only if it differs from the page's.
    const needsDrawing = mustDraw || Boolean(news.version);
    if (place.tab === "runs" && needsDrawing) {
      runSummaries = await get("runs", { width: Math.min(width, SMALL_CHART_PIXELS) });
    }
    if (thisRefresh !== latestRefresh) return;
    run = withNews(known, news);
    if (needsDrawing) drawPage();
    drawStatus();
    clearProblem();
  } catch (error) {
    showProblem(error);
  }
  if (thisRefresh === latestRefresh) {
    refreshTimer = setTimeout(refresh, REFRESH_MILLISECONDS);
  }
}

/** Offer the workspace's runs. If the address names none, show the one that is live, or else the first. */
async function chooseRun() {
  const { names, live } = await get("names");
  addOptions(byId("run"), names);
  if (!place.runName) {
    place.runName = live ?? names[0] ?? "";
  }
  byId("run").value = place.runName;
  if (!place.runName) throw new Error("There is no run in this workspace yet. One that starts will show here.");
}

/** Ask for what has happened to the run beyond `known`, which is null if the page has nothing of it yet. */
function fetchNews(known, width) {
  return get("run", { run: place.runName, version: known?.version ?? "", rounds: known?.rounds.length ?? 0, width });
}

/** Return what is known of a run once the news is added. News holds only the rounds from its `start` on. */
function withNews(known, news) {
  if (!news.version) return { ...known, ...news };
  const earlierRounds = known ? known.rounds.slice(0, news.start) : [];
  return { ...known, ...news, rounds: [...earlierRounds, ...news.rounds] };
}

/** Show what the address asks for. */
async function navigate() {
  const [runName, askedTab, round] = location.hash.slice(1).split("/").map(decodeURIComponent);
  const previous = place;
  place = { runName, tab: Object.hasOwn(TABS, askedTab) ? askedTab : "overview", round };
  if (!round) closeRound();
  if (!run || runName !== previous.runName || place.tab !== previous.tab) {
    await refresh({ mustDraw: true });
  }
  if (round) await openRound(runName, round);
}

async function openRound(runName, round) {
  const dialog = byId("round");
  try {
    const details = await get("round", { run: runName, round });
    dialog.replaceChildren(...views.roundDetailsView(details, linkTo, closeRound));
    if (!dialog.open) dialog.showModal();
  } catch (error) {
    showProblem(error);
  }
}

function closeRound() {
  byId("round").close();
}

// What a person can do

byId("run").onchange = (event) => {
  location.hash = `#${encodeURIComponent(event.target.value)}/${place.tab}`;
};

byId("pause").onclick = () => {
  sendToRun(run.status.state === "paused" ? "resume" : "pause");
};

byId("stop").onclick = () => {
  if (confirm("Finish the run? It opens the holdout and writes the final model.")) sendToRun("stop");
};

byId("filters").oninput = () => {
  pageCount = 1;
  drawPage();
};

byId("filters").onsubmit = (event) => {
  event.preventDefault();
};

byId("nudge").onsubmit = async (event) => {
  event.preventDefault();
  const form = event.target;
  const isTaken = await sendToRun("nudge", { text: form.elements.text.value });
  if (isTaken) form.reset();
};

byId("round").onclose = () => {
  if (place.round && !byId("round").open) location.hash = addressOf(place.tab);
};

// A click on the backdrop has the dialog itself as its target, and lies to the left of it.
byId("round").onclick = (event) => {
  const dialog = byId("round");
  if (event.target === dialog && event.clientX < dialog.getBoundingClientRect().left) closeRound();
};

addEventListener("hashchange", navigate);
navigate();
