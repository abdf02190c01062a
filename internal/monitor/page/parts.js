// The page's building blocks. Text only ever becomes text nodes, never markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export const count = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });
export const percent = (part, whole) => (whole ? Math.floor((100 * part) / whole) + "%" : "–");
export const perSecond = (n) => bytes(n) + "/s";

export function ago(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  return seconds < 120 ? `${seconds} s ago` : `${count(Math.floor(seconds / 60))} min ago`;
}

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = n < 1024 ? 0 : Math.floor(Math.log2(n) / 10);
  return count(power ? n / 1024 ** power : Math.round(n)) + " " + units[power];
}

// name keeps right-to-left text from reordering its neighbours.
export function name(text) {
  const made = element("span", "name", text);
  made.title = text;
  return made;
}

// path cuts long directories short, and never the last name.
export function path(text) {
  const [, directories, last] = text.match(/^(.*\/(?!"?$))?(.*)$/s);
  const made = element("span", "name", element("span", "directories", directories ?? ""), element("span", "last", last));
  made.title = text;
  return made;
}

export const badge = (kind, text) => element("span", "badge " + kind, text);
export const note = (...text) => element("div", "note", ...text);

// bar shows how much of a whole is taken. The last `pale` of that is drawn paler.
export function bar(tier, taken, whole, pale = 0) {
  const part = (className, size) => {
    const made = element("i", className);
    made.style.width = (whole ? (100 * size) / whole : 0) + "%";
    return made;
  };
  return element("div", "bar " + tier, part("", taken - pale), part("pale", pale));
}

// fill gives a section a remark, and a table. A column is [heading, class, row => contents].
export function fill(id, remark, columns, rows) {
  $(`#${id} small`).textContent = remark;
  const cell = (row, [heading, className, contents]) => {
    const made = element("td", className, ...[contents(row)].flat());
    made.dataset.heading = heading; // for a narrow window
    return made;
  };
  const head = element("thead", "", element("tr", "", ...columns.map(([heading, className]) => element("th", className, heading))));
  const body = element("tbody", "", ...rows.map((row) => element("tr", "", ...columns.map((column) => cell(row, column)))));
  update($(`#${id} .scroll`), rows.length ? [element("table", "", head, body)] : []);
}

// update leaves alone what has not changed, so that a selection survives.
export function update(parent, children) {
  const old = [...parent.childNodes];
  if (old.length !== children.length) return parent.replaceChildren(...children);
  children.forEach((child, i) => {
    if (old[i].isEqualNode(child)) return;
    if (child.hasChildNodes() && old[i].cloneNode().isEqualNode(child.cloneNode())) update(old[i], [...child.childNodes]);
    else old[i].replaceWith(child);
  });
}
