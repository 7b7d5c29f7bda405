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
  #kept = []; // this tab's own among the `keptGames`
  #renamed = new Map(); // a position that was brought back has a new revision

  constructor() {
    // The id is stored only while the page is away, so a duplicated tab gets a game of its own.
    const takeId = () => {
      this.#id = sessionStorage.getItem("gaps-id") ?? this.#id;
      sessionStorage.removeItem("gaps-id");
    };
    takeId();
    addEventListener("pageshow", takeId);
    addEventListener("pagehide", () => {
      if (this.#id) sessionStorage.setItem("gaps-id", this.#id);
      this.#keep(this.#kept); // another tab may have played on from the same position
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
    this.#records = [...view.setAside, view.record];
    storeRecords(view);
    this.#keep((view.position.ending ? view.setAside : this.#records).filter(hasBegun));
    return view;
  }

  /** Games with moves outlive their tab, and are offered to the next one. */
  #keep(records) {
    const others = keptGames().filter((record) => !this.#kept.includes(record) && !records.includes(record));
    this.#kept = records;
    store(localStorage, "gaps-games", [...others, ...records].slice(-MAX_KEPT));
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

const hasBegun = (record) => JSON.parse(record).actions.length > 0;
const keptGames = () => JSON.parse(localStorage.getItem("gaps-games")) ?? [];

function storedRecords() {
  const setAside = JSON.parse(sessionStorage.getItem("gaps-set-aside")) ?? [];
  return [...setAside, sessionStorage.getItem("gaps-record")].filter(Boolean);
}

function storeRecords({ record, setAside }) {
  sessionStorage.removeItem("gaps-set-aside");
  sessionStorage.setItem("gaps-record", record);
  store(sessionStorage, "gaps-set-aside", setAside);
}

function store(storage, key, records) {
  try {
    storage.setItem(key, JSON.stringify(records));
  } catch {
    // They are too long for the storage. The page and the server still have them.
  }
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
