// Asks for the token, and keeps the page up to date.

import { addPoint, drawChart } from "./chart.js";
import { Feed, noAnswer, restart } from "./feed.js";
import { $, ago, update } from "./parts.js";
import { showFound, showNodes, showStorage, showSummary, showVerdict } from "./views.js";

// These are in milliseconds. The node gives up on the master within longPatience.
const nodesEvery = 1000, storageEvery = 3000, longestPause = 60_000, redrawEvery = 500;
const nodesGrace = 2500, surveyGrace = 5000, shortPatience = 5000, longPatience = 35_000;
// A search reads every name, so repeating it takes at most a twentieth of the master's time.
const searchShare = 20;

let watchedSince; // when the tab was last shown
let searchPath; // of the search that is on show
let liveNames;
let measured = false; // the last rates are of a time that this page was watching

const nodes = new Feed({
  pause: () => nodesEvery, grace: nodesGrace, patience: shortPatience,
  changed(answered, wasFresh) {
    const followsPoint = measured;
    // After a gap, the first answer's rates are an average over some of the gap.
    measured = answered && wasFresh && nodes.view.live;
    if (measured) addPoint(Date.now(), nodes.view.total.per_second, followsPoint);
    if (answered) {
      showNodes(nodes.view, measured);
      searchAgainIfNodesChanged();
    }
    redraw();
  },
});

const storage = new Feed({
  pause: () => storageEvery, grace: surveyGrace, patience: longPatience,
  changed(answered) {
    if (answered) showStorage(storage.view);
    redraw();
  },
});

const found = new Feed({
  pause: (took) => Math.min(Math.max(storageEvery, searchShare * took), longestPause), grace: surveyGrace, patience: longPatience,
  changed(answered) {
    showFound(answered ? found.view : found.trouble);
    redraw();
  },
});

// redraw shows what depends on the time: above all, whether the figures are still live.
function redraw() {
  const now = Date.now(), cluster = nodes.view;
  const overdue = now - watchedSince > nodesGrace ? noAnswer : "";
  const trouble = nodes.fresh ? storage.trouble : (nodes.trouble ?? overdue);
  const since = cluster && !nodes.fresh ? ` These figures are from ${ago(now - nodes.askedAt)}.` : "";
  $("#trouble").hidden = !trouble;
  update($("#trouble-cause"), [new Text(`Not up to date: ${trouble}. Trying again.`)]);
  $("#trouble-age").textContent = since;
  $("main").hidden = !cluster;
  $("main").classList.toggle("stale", !nodes.fresh);
  for (const section of document.querySelectorAll(".counted")) section.classList.toggle("stale", nodes.fresh && !storage.fresh);
  $("#found .scroll").classList.toggle("stale", nodes.fresh && !found.fresh);
  drawChart(now);

  const counted = storage.view && `counted ${ago(now - storage.askedAt + 1000 * storage.view.age)}`;
  $("#age").textContent = counted ? `Blocks were ${counted}.` : "";
  if (cluster) showSummary(cluster, storage.fresh ? storage.view : undefined, counted);
  if (nodes.fresh) showVerdict(...verdictOf(cluster));
  else showVerdict(...(trouble ? ["bad", "No contact"] : ["muted", "Updating"]));
}

function verdictOf(cluster) {
  const blocks = storage.fresh ? storage.view : undefined;
  if (blocks?.lost) return ["bad", "Blocks are lost"];
  if (blocks?.under_replicated || cluster.away.length || cluster.nodes.some((node) => node.silent)) return ["warn", "Degraded"];
  if (cluster.warnings.length) return ["warn", "Warnings"];
  return blocks ? ["good", "Healthy"] : ["muted", "Counting blocks"];
}

function search() {
  found.stop();
  if (searchPath) found.follow(searchPath);
}

// searchAgainIfNodesChanged keeps the results from naming a node that has gone.
function searchAgainIfNodesChanged() {
  const names = JSON.stringify(nodes.view.nodes.map((node) => node.name));
  if (liveNames && names !== liveNames) search();
  liveNames = names;
}

// followIfVisible asks nothing while the tab is hidden, and so has nothing live when it is shown again.
function followIfVisible() {
  watchedSince = Date.now();
  for (const feed of [nodes, storage, found]) feed.stop();
  if (!document.hidden) {
    nodes.follow("nodes");
    storage.follow("storage");
    search();
  }
  redraw();
}

function watch() {
  $("#sign-out").hidden = false;
  $("#sign-out").addEventListener("click", () => restart());
  $("#search").addEventListener("submit", (event) => {
    event.preventDefault();
    searchPath = "search?" + new URLSearchParams({ q: $("#query").value.trim() });
    showFound("searching…");
    search();
  });
  document.addEventListener("visibilitychange", followIfVisible);
  followIfVisible();
  setInterval(() => document.hidden || redraw(), redrawEvery);
}

function askForToken() {
  $("#sign-in").hidden = false;
  $("#refused").hidden = !sessionStorage.refused;
  $("#token").focus();
  $("#sign-in").addEventListener("submit", (event) => {
    event.preventDefault();
    const token = $("#token").value.trim();
    restart(/^[!-~]{1,256}$/.test(token) ? { token } : { refused: true }); // a header could not carry the rest
  });
}

if (sessionStorage.token) watch();
else askForToken();
