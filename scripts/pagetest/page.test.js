// Run by scripts/check-page, which has mounted three nodes. Each test builds on the one before.

const assert = require("node:assert/strict");
const { execFile, execFileSync, spawn } = require("node:child_process");
const fs = require("node:fs");
const { after, afterEach, before, test } = require("node:test");
const { promisify } = require("node:util");
const { chromium } = require("playwright-core");

const { WORK, OUT, CHROMIUM } = process.env;
const manyBlocks = Number(process.env.BLOCKS ?? 100_000);
const origin = "http://127.0.0.1:7750";
const token = fs.readFileSync(`${WORK}/birch.state/http-token`, "utf8");
const MiB = 1 << 20;

// Each name, and how the page must show it if that is not as it is.
const hostile = [
  [`<img src=x onerror="document.title='ran'">`],
  [`"'><script>document.title='ran'`],
  ["&amp; ${x} {{x}} %s  two spaces"],
  ["שלום 123 مرحبا"],
  ["W".repeat(255)],
  ["z" + "\u0301\u0316".repeat(60)],
  ["line\nbreak\t\x1b[31m\x7f", String.raw`line\nbreak\t\x1b[31m\x7f`],
  ["photo\u202egpj.exe", String.raw`photo\u202egpj.exe`],
  [Buffer.from("not\xff\xc3utf8", "latin1"), String.raw`not\xff\xc3utf8`],
];

let browser, page;
const complaints = [];

function put(dir, level, prefix, count, size) {
  fs.mkdirSync(`${WORK}/${dir}`, { recursive: true });
  execFileSync("setfattr", ["-n", "user.blockfs.level", "-v", level, `${WORK}/${dir}`]);
  const data = Buffer.alloc(size, "some text ");
  for (let n = 0; n < count; n++) fs.writeFileSync(`${WORK}/${dir}/${prefix}${n}`, data);
}

const sees = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

const pidOf = (node) => Number(execFileSync("pgrep", ["--oldest", "--full", `blockfs mount ${WORK}/${node} `]));

// freeze returns once a node has taken the signal, which on a busy machine is not at once.
function freeze(node) {
  const pid = pidOf(node);
  process.kill(pid, "SIGSTOP");
  while (!/^State:\sT/m.test(fs.readFileSync(`/proc/${pid}/status`, "utf8")));
}

// setHidden stands in for a switch of tabs, which headless Chromium does not tell a page of.
// It returns what the page shows at that very moment.
const setHidden = (hidden) => page.evaluate((hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
  return { stale: document.querySelector("main").classList.contains("stale"), verdict: document.querySelector("#verdict").textContent };
}, hidden);

// passTime moves the page's clock forward. Its timers then fire once, as they do after a suspend.
const passTime = (seconds) => page.clock.fastForward(1000 * seconds);

// pauseClock stops the page's clock. That takes a time which is still to come when the page hears of it.
async function pauseClock() {
  for (;;) {
    try {
      return await page.clock.pauseAt(await page.evaluate(() => Date.now() + 2000));
    } catch (error) {
      if (!error.message.includes("to the past")) throw error;
    }
  }
}

// seesGapAt waits until the chart has points on both sides of a time, and no line between them.
const seesGapAt = (time) => page.waitForFunction((time) => {
  const steps = [...document.querySelector("#chart .written").getAttribute("d").matchAll(/([ML])([^,]+),/g)];
  const next = steps.findIndex(([, , x]) => Number(x) > 60 - (Date.now() - time) / 1000);
  return next > 0 && steps[next][1] === "M";
}, time);

async function signIn(text) {
  await page.fill("#token", text);
  await Promise.all([page.waitForEvent("load"), page.press("#token", "Enter")]);
}

async function search(text) {
  await page.fill("#query", text);
  await page.press("#query", "Enter");
  await sees("#found small", /found|first/);
  return page.locator("#found .path .name").allTextContents();
}

// shoot takes screenshots, and checks that nothing makes the page wider than its window.
async function shoot(name) {
  for (const [look, colorScheme, width] of [["narrow", "light", 390], ["dark", "dark", 1200], ["light", "light", 1200]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
    if (OUT) await page.screenshot({ path: `${OUT}/${name}-${look}.png`, fullPage: true });
  }
}

before(async () => {
  browser = await chromium.launch({ executablePath: CHROMIUM });
  page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  await page.clock.install();
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.text().startsWith("Failed to load resource") || complaints.push(message.text()));
  page.on("request", (request) => {
    if (!request.url().startsWith(origin + "/") || request.url().includes(token.trim())) complaints.push(request.url());
  });
});
afterEach(() => assert.deepEqual(complaints.splice(0), []));
after(() => browser.close());

test("nothing is shown until the token is right", async () => {
  await page.goto(origin);
  for (const wrong of ["wrong", "не латиница"]) {
    await signIn(wrong);
    await sees("#refused", "not this node's token");
    assert.doesNotMatch(await page.content(), /alder/);
  }
  await shoot("token");
  await signIn(` ${token.trim()} `);
  await sees("#verdict", "Healthy");
  await sees("#groups small", "none");
});

test("groups have their level and cached share, and throughput is live", async () => {
  put("alder/training", "MEMORY_AND_DISK", "rdd_3_", 24, 8 * MiB);
  put("birch/training", "MEMORY_ONLY", "rdd_7_", 16, 6 * MiB);
  put("cedar/etl", "DISK_ONLY", "rdd_12_", 20, 4 * MiB);
  put("alder/models", "MEMORY_AND_DISK_SER", "broadcast_1_piece", 8, 4 * MiB);
  for (let n = 0; n < 5; n++) fs.readFileSync(`${WORK}/birch/etl/rdd_12_${n}`);
  await sees("#groups tr", /rdd 3.*\/training\/MEMORY_AND_DISK24192 MiB100% of blocks192 MiB192 MiB/);
  await sees("#groups tr", /rdd 12.*DISK_ONLY2080 MiB/);
  await sees("#directories tr", /\/training\/mixed40/);

  const script = 'while sleep 0.1; do head -c $((RANDOM * 200)) /dev/zero >alder/scratch; cat birch/scratch cedar/training/rdd_3_$((RANDOM % 24)); done';
  const load = spawn("bash", ["-c", script], { cwd: WORK, stdio: "ignore" });
  try {
    for (const series of ["opened", "written", "sent"]) await sees(`#legend .${series}`, /MiB\/s/);
    await page.waitForFunction(() => document.querySelector("#chart .sent").getAttribute("d").split("L").length >= 5);
    assert.deepEqual(await page.locator("#times span").allTextContents(), ["60 s ago", "30 s ago", "now"]);
    assert.match(await page.locator("#scale").textContent(), /^[\d.]+ [KMG]iB\/s[\d.]+ [KMG]iB\/s0 B\/s$/);
    const [scale, plot] = [await page.locator("#scale").boundingBox(), await page.locator("#chart svg").boundingBox()];
    assert.ok(scale.x + scale.width <= plot.x, "the labels are beside the lines");
    await shoot("busy");
  } finally {
    load.kill();
  }
});

test("a search takes a pattern, and a path as locate prints it", async () => {
  assert.equal((await search("rdd_3_*")).length, 24);
  for (const path of [`${WORK}/cedar/training/rdd_3_7`, "./alder/training/rdd_3_7"]) {
    const [printed] = execFileSync("blockfs", ["locate", path], { cwd: WORK, encoding: "utf8" }).split("\n")[1].split(" ");
    assert.deepEqual(await search(printed), ["/training/rdd_3_7"]);
  }
  await search("later_*");
  put("alder/training", "MEMORY_AND_DISK", "later_", 1, 1);
  await sees("#found tr", "/training/later_0");
  fs.rmSync(`${WORK}/alder/training/later_0`);
});

test("failed calls are counted for each node, and have their causes", async () => {
  for (const node of ["birch", "birch", "cedar"]) {
    assert.throws(() => execFileSync("setfattr", ["-n", "user.blockfs.level", "-v", "FAST", `${WORK}/${node}/etl`], { stdio: "ignore" }));
  }
  await sees("#failures tr", /^etl\d+ s ago20setxattr EINVAL.*"FAST"/);
  await sees('#nodes tr:has-text("cedar") [data-heading="Failed calls"]', /^1$/);
});

test("a tab that was hidden shows nothing as live, and leaves a gap in the chart", async () => {
  await setHidden(true);
  const hiddenAt = await page.evaluate(() => Date.now());
  await passTime(6);
  assert.deepEqual(await setHidden(false), { stale: true, verdict: "Updating" });
  await seesGapAt(hiddenAt + 3000);
  await sees("#verdict", "Healthy");
});

test("at a phone's width, a long path keeps its file name and no cell runs into the next", async () => {
  const dir = `alder/${"a-long-directory-name/".repeat(12)}`;
  put(dir, "MEMORY_AND_DISK_SER_3", "part-", 1, 1);
  await sees("#directories tr", "MEMORY_AND_DISK_SER_3");
  await search("name/part-0");
  for (const width of [320, 390, 1200]) {
    await page.setViewportSize({ width, height: 900 });
    const overflowing = await page.locator("td, .scroll").evaluateAll((cells) => cells.filter((cell) => cell.scrollWidth > cell.clientWidth + 1).map((cell) => cell.textContent));
    assert.deepEqual(overflowing, []);
    assert.ok(await page.locator("#found .path .name").evaluate((name) => {
      const text = name.lastChild.lastChild ?? name.lastChild, range = new Range();
      range.setStart(text, text.length - "part-0".length);
      range.setEnd(text, text.length);
      const [inner, outer] = [range.getBoundingClientRect(), name.getBoundingClientRect()];
      return inner.right <= outer.right + 1 && inner.bottom <= outer.bottom + 1;
    }), "the file's name can be seen");
  }
  await shoot("long");
  fs.rmSync(`${WORK}/alder/a-long-directory-name`, { recursive: true });
});

test("hostile names stay text", async () => {
  const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
  fs.mkdirSync(`${WORK}/alder/odd`);
  for (const [name] of hostile) {
    fs.mkdirSync(join(WORK, "/alder/odd/", name));
    fs.writeFileSync(join(WORK, "/alder/odd/", name, "/", name), "x");
    fs.writeFileSync(join(WORK, "/alder/odd/", name, "/rdd_1_1"), "x");
  }
  await sees("#groups small", `${4 + hostile.length} in all`);
  const directories = await page.locator("#directories .name").allTextContents();
  const found = await search("/ODD/");
  for (const [name, escaped] of hostile) {
    const [dir, file] = escaped ? [`"/odd/${escaped}/"`, `"/odd/${escaped}/${escaped}"`] : [`/odd/${name}/`, `/odd/${name}/${name}`];
    assert.ok(directories.includes(dir) && found.includes(file), file);
  }
  await shoot("hostile");
  for (const file of found) assert.deepEqual(await search(file), [file]);
  assert.equal(await page.locator("main img, main script").count(), 0);
  assert.equal(await page.title(), "blockfs");
});

test("many blocks make short lists", async (t) => {
  const groups = 200, writers = 10, each = manyBlocks / writers;
  const script = "for ((n = 0; n < $1; n++)); do echo >rdd_$((n % $2))_$((n / $2)); done";
  await Promise.all(Array.from({ length: writers }, (_, writer) => {
    put(`alder/many/${writer}`, "MEMORY_ONLY", "", 0, 0);
    return promisify(execFile)("bash", ["-ec", script, "bash", each, groups / writers], { cwd: `${WORK}/alder/many/${writer}` });
  }));
  for (let writer = 0; writer < writers; writer++) await sees("#directories tr", `/many/${writer}/MEMORY_ONLY${each.toLocaleString("en")}`);
  await sees("#groups small", `the largest 100 of ${groups + 4 + hostile.length}`);
  assert.equal((await search("many/")).length, 100);
  const start = performance.now();
  assert.deepEqual(await search("many/7/rdd_19_0"), ["/many/7/rdd_19_0"]);
  t.diagnostic(`a search of all blocks took ${Math.round(performance.now() - start)} ms`);
});

// The page's clock stands still but for the four seconds, so this does not depend on the machine's speed.
// A node that hangs can lose its memory-only blocks, so no later test counts those.
for (const [whose, node] of [["its node", "birch"], ["the master", "alder"]]) {
  test(`figures are marked as old four seconds after ${whose} hangs`, async () => {
    await sees("#verdict", "Healthy");
    await pauseClock();
    freeze(node);
    try {
      // The node shares each answer of the master's for a moment, by a clock that is not the page's.
      const headers = { Authorization: `Bearer ${token.trim()}` };
      while (node === "alder" && (await page.request.get(`${origin}/api/nodes`, { headers })).ok());
      await page.clock.runFor(4000);
      assert.equal(await page.textContent("#verdict"), "No contact");
      assert.match(await page.innerText("#trouble"), /Not up to date: .* These figures are from \d+ s ago/);
      assert.equal(await page.locator("main.stale").count(), 1);
      await page.clock.resume();
      if (node === "alder") await sees("#trouble", "master");
      await shoot(`hung-${node}`);
    } finally {
      process.kill(pidOf(node), "SIGCONT");
      await page.clock.resume();
    }
    await sees("#verdict", "Healthy");
    assert.ok(await page.isHidden("#trouble"));
  });
}

test("a node that has stopped reporting has no figures", async () => {
  freeze("cedar");
  try {
    await sees("#nodes tr", /^cedar (not answering.*|away)–{8}$/);
  } finally {
    process.kill(pidOf("cedar"), "SIGCONT");
  }
  await sees("#verdict", "Healthy");
});

test("a node's death shows as lost and under-replicated blocks", async () => {
  put("alder/safe", "DISK_ONLY_3", "part-", 3, MiB);
  await search("safe/part-0");
  await sees("#found .copies", "cedar");
  execFileSync("umount", [`${WORK}/cedar`]);
  await sees("#verdict", "Blocks are lost");
  await sees("#lost tr", /\/etl\/rdd_12_10.*none on a live nodebring back cedar$/);
  await sees("#nodes tr", /^cedar away/);
  await sees("#found .copies", /^alder disk replicabirch disk replica$|^birch disk replicaalder disk replica$/);
  await sees("#short tr", "/safe/part-0");
  await sees("#warnings", /Away: cedar.*depend on one master/);
  await shoot("degraded");
});

test("the page says when it is out of date, and forgets all at sign-out", async () => {
  execFileSync("umount", [`${WORK}/alder`]);
  await sees("#trouble", "cannot reach a master");
  await sees("#verdict", "No contact");
  await page.click("#sign-out");
  await page.waitForSelector("#token");
  assert.doesNotMatch(await page.content(), /alder|rdd_19/);
});
