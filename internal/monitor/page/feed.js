// Keeps asking the node for one view, and knows whether the last answer still counts.

// The token lasts as long as the tab. A reload also drops every name that was shown.
export function restart(entries = {}) {
  sessionStorage.clear();
  Object.assign(sessionStorage, entries);
  location.reload();
}

export const noAnswer = "the node does not answer";

async function get(path, signal) {
  const headers = { Authorization: "Bearer " + sessionStorage.token };
  let reply, body;
  try {
    reply = await fetch("api/" + path, { headers, signal });
    body = await reply.text();
  } catch {
    throw new Error(noAnswer);
  }
  if (reply.status === 401) restart({ refused: true });
  if (!reply.ok) throw new Error(body.trim());
  return JSON.parse(body);
}

// Times are in milliseconds, by Date.now(): performance.now() stops while a computer sleeps.
export class Feed {
  view; // the last answer
  askedAt; // when that was asked for
  trouble; // why the last request failed, if it did
  #options;
  #expires = 0;
  #timer;
  #request;

  // The options are:
  //   pause(took)  how long to wait after a request that took so long
  //   grace        how late the next answer may be, before the last is out of date
  //   patience     when to give a request up
  //   changed(answered, wasFresh)  hears of each answer or failure
  constructor(options) {
    this.#options = options;
  }

  // fresh goes by the clock, so it turns false even while a request hangs.
  get fresh() {
    const now = Date.now();
    return now >= this.askedAt && now < this.#expires;
  }

  // stop puts the last answer out of date.
  stop() {
    clearTimeout(this.#timer);
    this.#request?.abort();
    this.#expires = 0;
  }

  async follow(path) {
    const { pause, grace, patience, changed } = this.#options;
    const request = (this.#request = new AbortController()), asked = Date.now();
    const { view, trouble } = await get(path, AbortSignal.any([request.signal, AbortSignal.timeout(patience)]))
      .then((view) => ({ view }), (error) => ({ trouble: error.message }));
    if (request.signal.aborted) return;
    const wait = pause(Date.now() - asked), wasFresh = this.fresh;
    this.#timer = setTimeout(() => this.follow(path), wait);
    this.trouble = trouble;
    this.#expires = view ? asked + wait + grace : 0;
    if (view) Object.assign(this, { view, askedAt: asked });
    changed(Boolean(view), wasFresh);
  }
}
