// This tab's game on the server. The tab keeps its games' records, and can always bring them back.

const MAX_FILE_BYTES = 2 ** 20; // the server's limit
const MAX_KEPT = 8; // as many as the server sets aside
const GIVE_UP_MS = 10_000;

/** No answer came, so the command may or may not have been carried out. */
export class Silence extends Error {}

export class Connection {
  #queue = Promise.resolve();
  #id = null;
  #records = storedRecords(); // the game in play is last
  #revision = null;
  #renamed = new Map(); // a position that was brought back has a new revision

  constructor() {
    // The id is stored only while the page is away, so a duplicated tab gets a game of its own.
    const takeId = () => {
      this.#id = load("sessionStorage", "gaps-id") ?? this.#id;
      store("sessionStorage", "gaps-id", null);
    };
    takeId();
    addEventListener("pageshow", takeId);
    addEventListener("pagehide", () => {
      if (this.#id) store("sessionStorage", "gaps-id", this.#id);
      keepAgain(this.#records.at(-1));
    });
  }

  /**
   * Resolves to the view after the command. Requests go one at a time, in order.
   * One that points at a cell is meant for the position that the player saw. Any other is for the
   * position after the last answer. So the server can tell one that would be a surprise.
   */
  command(command) {
    const seen = this.#revision;
    return this.#enqueue("", () => {
      const at = "cell" in command ? seen : this.#revision;
      return JSON.stringify({ ...command, at: this.#renamed.get(at) ?? at });
    });
  }

  async open(file) {
    if (file.size > MAX_FILE_BYTES) throw new Error("it is larger than the limit of 1 MiB");
    const bytes = await file.arrayBuffer();
    return this.#enqueue("/open", () => bytes);
  }

  #enqueue(path, makeBody) {
    const answer = this.#queue.then(() => this.#send(path, makeBody));
    this.#queue = answer.catch(() => {});
    return answer;
  }

  async #send(path, makeBody) {
    const ask = () => post(`games/${this.#id}${path}`, makeBody());
    let reply = this.#id && (await ask());
    if (!reply || reply.status === 404) {
      await this.#start();
      reply = await ask();
    }
    const view = read(reply);
    this.#revision = view.revision;
    const before = this.#records.at(-1);
    this.#records = [...view.setAside, view.record];
    storeRecords(view);
    if (view.record !== before) keep(view.record, view.setAside.includes(before) ? null : before);
    return view;
  }

  /** Opens each record in turn. One that is refused is left out, as it would be refused for ever. */
  async #start() {
    if (!this.#records.length && keptGames().length) {
      this.#records = [...keptGames(), read(await post("games")).record];
    }
    let view = null;
    for (const record of this.#records) {
      const reply = await post(view ? `games/${view.id}/open` : "games", record);
      if (reply.status !== 400) view = read(reply);
    }
    view ??= read(await post("games"));
    if (view.record === this.#records.at(-1)) this.#renamed.set(this.#revision, view.revision);
    this.#id = view.id;
  }
}

const keptGames = () => JSON.parse(load("localStorage", "gaps-games")) ?? [];

/**
 * Games with moves outlive their tab, and are offered to the next one. A tab writes only the game
 * that it has just changed, in place of its position `before`. So the oldest of all tabs' games goes.
 */
function keep(record, before = null) {
  const others = keptGames().filter((other) => other !== record && other !== before);
  const own = JSON.parse(record).actions.length ? [record] : [];
  store("localStorage", "gaps-games", JSON.stringify([...others, ...own].slice(-MAX_KEPT)));
}

/** Another tab may have taken this position up. If it went another way, this one is kept too. */
function keepAgain(record) {
  if (!record) return;
  const lineOf = (text) => {
    const { actions, final_board, ...start } = JSON.parse(text);
    return JSON.stringify(start) + actions.map((action) => `${action},`).join("");
  };
  if (!keptGames().some((other) => lineOf(other).startsWith(lineOf(record)))) keep(record);
}

function storedRecords() {
  const setAside = JSON.parse(load("sessionStorage", "gaps-set-aside")) ?? [];
  return [...setAside, load("sessionStorage", "gaps-record")].filter(Boolean);
}

function storeRecords({ record, setAside }) {
  store("sessionStorage", "gaps-set-aside", null); // which leaves room for the game in play
  store("sessionStorage", "gaps-record", record);
  store("sessionStorage", "gaps-set-aside", JSON.stringify(setAside));
}

// A storage may be blocked, or too small. The page and the server then still have the games.

function load(storage, key) {
  try {
    return window[storage].getItem(key);
  } catch {
    return null;
  }
}

function store(storage, key, text) {
  try {
    if (text === null) window[storage].removeItem(key);
    else window[storage].setItem(key, text);
  } catch {}
}

async function post(url, body) {
  try {
    const response = await fetch(url, { method: "POST", body, signal: AbortSignal.timeout(GIVE_UP_MS) });
    return { status: response.status, text: await response.text() };
  } catch {
    throw new Silence();
  }
}

function read({ status, text }) {
  if (status > 500) throw new Silence(); // from a proxy, whose server is away
  if (status !== 200) throw new Error(text);
  return JSON.parse(text);
}
