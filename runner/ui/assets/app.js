// Follows the server, and keeps the page in step with the address.
import { addressOf, readAddress, replaceAddress } from "./address.js";
import { commands, element, note, panel } from "./dom.js";
import { overviewView, summaryView } from "./overview.js";
import { focusOn, keyOf, redraw } from "./redraw.js";
import { CHOICE_FILTERS, roundDetailsView, roundsView } from "./rounds.js";
import { get, post, Refusal, ServerFault } from "./server.js";
import { treeView } from "./tree.js";
import { allRunsView, championView, contractView, morningView } from "./views.js";

const LEAST_PAUSE_MILLISECONDS = 1000;
const LONGEST_PAUSE_MILLISECONDS = 8000;
// The pause after a refresh is this many times what it took, so that the page takes little from a live run's cores.
const PAUSE_FOR_EACH_MILLISECOND = 8;
const MESSAGE_MILLISECONDS = 5000;
// A panel's padding and border, on both sides together.
const PANEL_EDGE_PIXELS = 34;
const SMALL_CHART_PIXELS = 320;

// `request` gives the route and the values of what a tab needs beyond the run's news. `view` is given its answer.
const TABS = {
  overview: {
    title: "Overview",
    request: () => ["chart", { width: byId("top").clientWidth - PANEL_EDGE_PIXELS }],
    view: () => overviewView(run, linkTo, heldRound()),
  },
  morning: { title: "Morning", request: () => ["morning", {}], view: (answer) => morningView(run, answer) },
  rounds: {
    title: "Rounds",
    request: () => place.filters.text && ["search", { text: place.filters.text, heirs: place.filters.heirs ?? "" }],
    view: (found) => roundsView(run, found, place.filters, { pageCount, showMore, heldRound: heldRound(), linkTo }),
  },
  tree: { title: "Tree", view: () => treeView(run, linkTo) },
  champion: { title: "Champion", request: () => ["champion", {}], view: (answer) => championView(run, answer, linkTo) },
  contract: { title: "Contract", view: () => contractView(run) },
  runs: { title: "All runs", request: () => ["runs", { width: SMALL_CHART_PIXELS }], view: allRunsView },
};

// What the address asks for, as `readAddress` gives it.
let place = {};
// The workspace's runs, as the server names them.
let workspace = { names: [], steps: [] };
// All that the server has told of the run that is shown or, if it could not, why not.
let run = null;
let faultOfRun = "";
// What the tab asked for, under a `key` that changes whenever it must ask again: an `answer`, or else a `fault`.
let forTab = {};
// All that the view was last drawn from.
let drawnFrom = "";
let pageCount = 1;
// The `key` and the `round` of the link that opened a round's dialog, which gets the focus back.
let opener = null;
let refreshTimer;
// Refreshes are numbered, so that one whose answer comes late can tell that a newer one has begun.
let latestRefresh = 0;
let messageTimer;
let isSendingNudge = false;

function byId(id) {
  return document.getElementById(id);
}

/** Return the address that opens a round over the present tab. */
function linkTo(round) {
  return addressOf({ ...place, round });
}

/** Return the number of the round whose link in a list has the focus, or will get it back. */
function heldRound() {
  return Number((opener ?? document.activeElement.dataset).round);
}

function showMore() {
  pageCount += 1;
  drawPage();
}

// Drawing

function drawPage() {
  document.title = place.runName ? `${place.runName} · runner` : "runner";
  drawHeader();
  byId("nudge").hidden = !run || place.tab !== "overview";
  byId("filters").hidden = !run || place.tab !== "rounds";
  redraw(byId("top"), run && place.tab === "overview" ? summaryView(run, forTab.answer, linkTo) : []);

  const source = [addressOf({ ...place, round: "" }), run?.version, run?.waiting_nudges, faultOfRun, workspace];
  const nowFrom = JSON.stringify([...source, forTab.key, pageCount]);
  if (nowFrom === drawnFrom) return;
  drawnFrom = nowFrom;
  drawFilters();
  byId("view").className = place.tab;
  redraw(byId("view"), viewOfTab());
}

function viewOfTab() {
  if (workspace.starting && workspace.starting === place.runName && !run) {
    return [panel("", element("p", {}, `Run "${place.runName}" is reading its data.`))];
  }
  if (workspace.names.length === 0) {
    const words = element("p", {}, "There is no run in this workspace yet. One that starts will show here.");
    return [panel("", words, commands(workspace.steps))];
  }
  if (!run && place.tab !== "runs") return [panel("", element("p.fault", {}, faultOfRun))];
  if (forTab.fault) return [panel("", element("p.fault", {}, forTab.fault), run && note(run.situation))];
  return TABS[place.tab].view(forTab.answer);
}

function drawHeader() {
  const state = run?.status.state;
  const isLive = state === "running" || state === "paused";
  offer(byId("run"), workspace.names.map((name) => [name, name]), place.runName);
  byId("run").hidden = workspace.names.length === 0;
  Object.assign(byId("state"), { hidden: !run, className: `pill ${state}`, textContent: state ?? "" });
  Object.assign(byId("pause"), { hidden: !isLive, textContent: state === "paused" ? "Resume" : "Pause" });
  byId("stop").hidden = !isLive;
  byId("activity").textContent = run?.status.activity ?? "";

  const links = Object.entries(TABS).map(([tab, { title }]) => {
    const href = addressOf({ ...place, tab, round: "" });
    return element("a", { href, ariaCurrent: tab === place.tab ? "page" : null }, title);
  });
  if (run?.rounds.length > 0) {
    const query = new URLSearchParams({ run: place.runName });
    links.push(element("a", { href: `/report?${query}`, target: "_blank" }, "Report"));
    links.push(element("a", { href: `/card?${query}`, target: "_blank" }, "Model card"));
  }
  redraw(byId("tabs"), workspace.names.length > 0 ? links : []);
}

/** Set the filters to what the address says, and offer the values that this run's rounds have. */
function drawFilters() {
  const fields = byId("filters").elements;
  for (const field of CHOICE_FILTERS) {
    const chosen = place.filters[field] ?? "";
    const values = new Set([...(run?.rounds ?? []).map((round) => round[field]), chosen].filter(Boolean));
    offer(fields[field], [["", `Any ${field}`], ...[...values].map((value) => [value, value])], chosen);
  }
  if (fields.text.value !== (place.filters.text ?? "")) fields.text.value = place.filters.text ?? "";
  fields.heirs.checked = Boolean(place.filters.heirs);
}

/** Give a select these options, each an array of a value and a text. One that is open stays so unless they change. */
function offer(select, options, chosen) {
  redraw(select, options.map(([value, text]) => element("option", { value }, text)));
  if (select.value !== chosen) select.value = chosen;
}

function showProblem(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: !text });
}

/** Show a message in one of the two places for them, for a few seconds. An empty one clears both. */
function say(id, text) {
  clearTimeout(messageTimer);
  byId("sent").textContent = "";
  byId("asked").textContent = "";
  byId(id).textContent = text;
  if (text) messageTimer = setTimeout(() => say(id, ""), MESSAGE_MILLISECONDS);
}

// Following the server and the address

/** Ask the server for news and draw it, then do so again after a pause. */
async function refresh() {
  clearTimeout(refreshTimer);
  latestRefresh += 1;
  const thisRefresh = latestRefresh;
  const began = performance.now();
  try {
    await catchUp(() => thisRefresh !== latestRefresh);
  } catch (error) {
    if (!(error instanceof ServerFault)) throw error;
    showProblem(error.message);
    byId("state").hidden = true;
  } finally {
    const pause = Math.min(PAUSE_FOR_EACH_MILLISECOND * (performance.now() - began), LONGEST_PAUSE_MILLISECONDS);
    if (thisRefresh === latestRefresh) refreshTimer = setTimeout(refresh, Math.max(pause, LEAST_PAUSE_MILLISECONDS));
  }
}

/** Fetch all that the place needs and draw it, unless a newer refresh has begun meanwhile. */
async function catchUp(isOvertaken) {
  const names = await get("names");
  if (isOvertaken()) return;
  if (!place.runName && names.first) {
    place.runName = names.first;
    replaceAddress(place);
  }
  const known = run?.status.name === place.runName ? run : null;
  const values = { run: place.runName, version: known?.version ?? "", rounds: known?.rounds.length ?? 0 };
  const news = names.names.length > 0 ? await ask("run", values) : {};
  if (isOvertaken()) return;
  const nowKnown = news.answer ? withNews(known, news.answer) : null;
  const nowForTab = await fetchForTab(nowKnown);
  if (isOvertaken()) return;
  [workspace, run, faultOfRun, forTab] = [names, nowKnown, news.fault ?? "", nowForTab];
  showProblem("");
  drawPage();
}

/** Return the server's `answer` or, if it refuses, the `fault`. */
async function ask(route, values) {
  try {
    return { answer: await get(route, values) };
  } catch (error) {
    if (error instanceof Refusal) return { fault: error.message };
    throw error;
  }
}

/** Return what the tab needs. The list of all runs, and anything that failed, is asked for every time. */
async function fetchForTab(known) {
  const request = TABS[place.tab].request?.();
  if (!request || (!known && place.tab !== "runs")) return {};
  const [route, values] = request;
  const key = JSON.stringify([request, known?.version]);
  if (key === forTab.key) return forTab;
  const asked = await ask(route, { run: place.runName, ...values });
  return { ...asked, key: asked.fault || place.tab === "runs" ? JSON.stringify(asked) : key };
}

/** Return what is known of a run once the news is added. News holds only the rounds from its `start` on. */
function withNews(known, news) {
  if (!news.version) return { ...known, ...news };
  const earlierRounds = known ? known.rounds.slice(0, news.start) : [];
  return { ...news, rounds: [...earlierRounds, ...news.rounds] };
}

/** Show what the address asks for. */
async function navigate() {
  const previous = place;
  place = readAddress();
  if (!Object.hasOwn(TABS, place.tab)) place.tab = "overview";
  if (!place.round) byId("round").close();
  if (addressOf({ ...place, round: "" }) !== addressOf({ ...previous, round: "" })) {
    pageCount = 1;
    say("sent", "");
    await refresh();
  }
  if (place.round && run) await openRound(place.round);
}

async function openRound(round) {
  const dialog = byId("round");
  try {
    const details = await get("round", { run: place.runName, round });
    if (round !== place.round) return;
    dialog.replaceChildren(...roundDetailsView(details, linkTo, () => dialog.close()));
    dialog.scrollTop = 0;
    opener ??= { key: keyOf(document.activeElement), round: document.activeElement.dataset.round };
    if (!dialog.open) dialog.showModal();
    dialog.querySelector("button").focus();
  } catch (error) {
    say("asked", error.message);
    place.round = "";
    replaceAddress(place);
  }
}

// What a person can do

/** Send a nudge or a command to the run that is shown, say how that went, and return whether it was taken. */
async function sendToRun(messageId, route, values = {}) {
  try {
    say(messageId, (await post(route, { run: place.runName, ...values })).message);
    refresh();
    return true;
  } catch (error) {
    say(messageId, error.message);
    return false;
  }
}

byId("run").onchange = (event) => {
  location.hash = addressOf({ runName: event.target.value, tab: place.tab });
};

byId("pause").onclick = () => {
  sendToRun("asked", run.status.state === "paused" ? "resume" : "pause");
};

byId("stop").onclick = () => {
  if (confirm("Finish the run? It opens any holdout and writes the final model.")) sendToRun("asked", "stop");
};

byId("filters").oninput = () => {
  place.filters = Object.fromEntries(new FormData(byId("filters")));
  pageCount = 1;
  replaceAddress(place);
  refresh();
};

byId("filters").onsubmit = (event) => {
  event.preventDefault();
};

byId("nudge").onsubmit = async (event) => {
  event.preventDefault();
  if (isSendingNudge) return;
  isSendingNudge = true;
  const form = event.target;
  if (await sendToRun("sent", "nudge", { text: form.elements.text.value })) form.reset();
  isSendingNudge = false;
};

// The round is taken out of the history's present step, so that Back never opens it again.
byId("round").onclose = () => {
  if (byId("round").open) return;
  byId("round").replaceChildren();
  place.round = "";
  replaceAddress(place);
  if (opener) focusOn(document.body, opener.key);
  opener = null;
};

byId("round").onclick = (event) => {
  const dialog = byId("round");
  if (event.target.matches("a")) {
    event.preventDefault();
    location.replace(event.target.href);
  }
  // A click on the backdrop has the dialog itself as its target, and lies to the left of it.
  if (event.target === dialog && event.clientX < dialog.getBoundingClientRect().left) dialog.close();
};

addEventListener("hashchange", navigate);
navigate();
