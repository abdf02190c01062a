// Draws the last minute's throughput, with gaps where nothing was measured.

import { $, element, perSecond, update } from "./parts.js";

export const series = [
  ["opened", "Opened", (rates) => rates.opened.bytes],
  ["written", "Written", (rates) => rates.written.bytes],
  ["sent", "Between nodes", (rates) => rates.sent],
];
const chartSeconds = 60, height = 100;

// Each point is {at, rates, follows}: follows says that a line joins it to the one before.
let points = [];

export function addPoint(at, rates, follows) {
  points.push({ at, rates, follows });
}

export function drawChart(now) {
  const age = (point) => (now - point.at) / 1000;
  points = points.filter((point) => age(point) >= 0 && age(point) <= chartSeconds);
  const highest = Math.max(1 << 20, ...points.flatMap((point) => series.map(([, , value]) => value(point.rates))));
  const top = 2 ** Math.ceil(Math.log2(highest));
  update($("#scale"), [top, top / 2, 0].map((value) => element("span", "", perSecond(value))));
  for (const [key, , value] of series) {
    const step = (point, i) => {
      const place = `${chartSeconds - age(point)},${height - (height * value(point.rates)) / top}`;
      return i > 0 && point.follows ? `L${place}` : `M${place}h0`; // h0 draws a lone point as a dot
    };
    $(`#chart .${key}`).setAttribute("d", points.map(step).join(""));
  }
}
