// Draws what the node sends.

import { series } from "./chart.js";
import { $, ago, badge, bar, bytes, count, element, fill, name, note, path, percent, perSecond, update } from "./parts.js";

const hits = (rates) => [rates.memory_hits, rates.disk_hits, rates.remote_hits].map((hit) => count(hit.blocks)).join(" · ");
const some = (shown, total, which) => (shown < total ? `the ${which} ${count(shown)} of ${count(total)}` : total ? `${count(total)} in all` : "none");

// known leaves a cell blank for a node that is away, or whose figures have stopped coming.
const known = (contents) => (n) => (n.away || n.silent ? "–" : contents(n));
const rateColumn = (heading, rate) => [heading, "number rate", known((n) => (n.measured ? perSecond(rate(n.per_second)) : "–"))];

const tierColumn = (heading, tier) => [heading, "gauge", known((n) => [
  bar(tier, n.used[tier], n.capacity[tier], n.cached[tier]),
  note(`${bytes(n.used[tier])} of ${bytes(n.capacity[tier])}`),
])];

const nodeColumns = [
  ["Node", "", (n) => [
    element("b", "", name(n.name)), " ",
    n.role === "node" ? "" : badge(n.away ? "warn" : "", n.role),
    n.silent ? badge("warn", "not answering") : "",
    n.away ? "" : note(name(n.host), " · " + n.address),
  ]],
  tierColumn("Memory", "memory"),
  tierColumn("Disk", "disk"),
  ["Copies", "number wide", known((n) => count(n.copies))],
  ["Failed calls", "number wide", known((n) => count(n.errors))],
  rateColumn("Written", (rates) => rates.written.bytes),
  rateColumn("Opened", (rates) => rates.opened.bytes),
  rateColumn("In", (rates) => rates.received),
  rateColumn("Out", (rates) => rates.sent),
];

const failureColumns = [
  ["Name", "subject", (f) => name(f.name || "–")],
  ["Last", "number", (f) => ago(1000 * f.age)],
  ["Times", "number", (f) => count(f.count)],
  ["User", "number", (f) => String(f.uid)],
  ["Call", "call", (f) => [f.call, " ", badge("bad", f.errno)]],
  ["Cause", "cause", (f) => name(f.cause)],
];

const health = (c) => [
  c.lost ? badge("bad", `${count(c.lost)} lost`) : "",
  c.under_replicated ? badge("warn", `${count(c.under_replicated)} under-replicated`) : "",
];

const collectionColumns = [
  ["Level", "level", (c) => c.level],
  ["Blocks", "number", (c) => count(c.blocks)],
  ["Size", "number", (c) => bytes(c.bytes)],
  ["Cached in memory", "gauge", (c) => [bar("memory", c.cached, c.blocks), note(percent(c.cached, c.blocks) + " of blocks")]],
  ["In memory", "number", (c) => bytes(c.stored.memory)],
  ["On disk", "number", (c) => bytes(c.stored.disk)],
];

const blockColumns = [
  ["Block", "path", (b) => path(b.path)],
  ["Size", "number", (b) => bytes(b.size)],
  ["Level", "level", (b) => b.level],
  ["Copies", "copies", (b) => [
    ...b.copies.map((copy) => badge("", name(copy))),
    b.holders > b.copies.length ? ` and ${count(b.holders - b.copies.length)} more` : "",
    ...(b.holders ? [] : [badge("bad", "none on a live node"), note(...remedy(b))]),
  ]],
];

function remedy(block) {
  const [start, names] = block.kept_by.length ? ["bring back ", block.kept_by] : ["it may be on ", block.maybe_kept_by];
  return names.length ? [start, ...names.flatMap((node, i) => [i ? " or " : "", name(node)])] : ["no node that is away has it"];
}

function showLegend(rates, measured) {
  const figure = (key, label, text) => element("div", key, note(label), element("b", "", measured ? text : "–"));
  update($("#legend"), [
    ...series.map(([key, label, value]) => figure("series " + key, label, perSecond(value(rates)))),
    figure("", "Hits/s: memory · disk · remote", hits(rates)),
    figure("", "Evictions/s", count(rates.evicted.blocks)),
    figure("", "Failed calls/s", count(rates.errors)),
  ]);
}

export function showNodes(cluster, measured) {
  update($("#self"), [new Text("from "), name(cluster.self)]);
  showLegend(cluster.total.per_second, measured);
  fill("nodes", "the paler part of a bar is copies that remote reads left", nodeColumns,
    [...cluster.away.map((n) => ({ ...n, away: true })), ...cluster.nodes.map((n) => ({ ...n, measured }))]);
  $("#failures").hidden = !cluster.failures.length;
  fill("failures", `on the mount of ${cluster.self} in the last hour; blockfs status shows another node's`, failureColumns, cluster.failures);
  const away = cluster.away.length ? [`Away: ${cluster.away.map((n) => n.name).join(", ")}`] : [];
  update($("#warnings"), [...away, ...cluster.warnings].map((warning) => element("p", "notice warn", warning)));
}

export function showStorage(storage) {
  const { groups, directories } = storage;
  fill("groups", some(groups.top.length, groups.total, "largest"),
    [["Group", "path", (c) => [element("b", "", c.group), " ", ...health(c), note(path(c.path))]], ...collectionColumns], groups.top);
  fill("directories", some(directories.top.length, directories.total, "largest") + "; each with the blocks directly in it",
    [["Directory", "path", (c) => [path(c.path), ...health(c)]], ...collectionColumns], directories.top);
  for (const [id, blocks, total] of [["lost", storage.lost_blocks, storage.lost], ["short", storage.under_replicated_blocks, storage.under_replicated]]) {
    $("#" + id).hidden = !total;
    fill(id, some(blocks.length, total, "first"), blockColumns, blocks);
  }
}

// showSummary does without the count of blocks while that has not come, or is out of date.
export function showSummary(cluster, storage, counted) {
  const tile = (label, figure, ...rest) => element("div", "card", note(label), element("b", "", figure), ...rest);
  const { used, capacity } = cluster.total;
  const tier = (label, key) => tile(label, bytes(used[key]), bar(key, used[key], capacity[key]), note(`${percent(used[key], capacity[key])} of ${bytes(capacity[key])}`));
  update($("#tiles"), [
    tile("Live nodes", count(cluster.nodes.length), note(cluster.away.length ? badge("warn", `${count(cluster.away.length)} away`) : "none away")),
    storage ? tile("Blocks", count(storage.blocks), note(bytes(storage.bytes), " ", ...health(storage)), note(counted)) : tile("Blocks", "–", note("counting")),
    tier("Memory", "memory"),
    tier("Disk", "disk"),
  ]);
}

export function showVerdict(kind, text) {
  Object.assign($("#verdict"), { className: "badge " + kind, hidden: false });
  update($("#verdict"), [new Text(text)]);
}

// showFound takes a search's results, or a remark in their place.
export function showFound(found) {
  if (typeof found === "string") return fill("found", found, blockColumns, []);
  const { blocks, more, taken_as: takenAs } = found;
  const remark = more ? `the first ${count(blocks.length)}; type more to narrow them down` : `${count(blocks.length)} found`;
  fill("found", takenAs ? `${remark}, as ${takenAs}` : remark, blockColumns, blocks);
}
