// This tab's game on the server. The tab keeps the game's record, and can always bring it back.

const MAX_FILE_BYTES = 2 ** 20; // the server's limit

export class Connection {
  #queue = Promise.resolve();
  #id = null;

  constructor() {
    // The id is stored only while the page is away, so a duplicated tab gets a game of its own.
    const takeId = () => {
      this.#id = sessionStorage.getItem("gaps-id") ?? this.#id;
      sessionStorage.removeItem("gaps-id");
    };
    takeId();
    addEventListener("pageshow", takeId);
    addEventListener("pagehide", () => this.#id && sessionStorage.setItem("gaps-id", this.#id));
  }

  /** Resolves to the view after the command. Requests go one at a time, in order. */
  command(command) {
    return this.#enqueue("", JSON.stringify(command));
  }

  async open(file) {
    if (file.size > MAX_FILE_BYTES) throw new Error("it is larger than the limit of 1 MiB");
    return this.#enqueue("/open", file);
  }

  #enqueue(path, body) {
    const answer = this.#queue.then(() => this.#send(path, body));
    this.#queue = answer.catch(() => {});
    return answer;
  }

  async #send(path, body) {
    let response = this.#id && (await post(`games/${this.#id}${path}`, body));
    if (!response || response.status === 404) {
      await this.#start();
      response = await post(`games/${this.#id}${path}`, body);
    }
    const view = await read(response);
    sessionStorage.setItem("gaps-record", view.record);
    return view;
  }

  async #start() {
    const response = await post("games", sessionStorage.getItem("gaps-record"));
    // A record that is refused once would be refused at every reload.
    if (response.status === 400) sessionStorage.removeItem("gaps-record");
    this.#id = (await read(response)).id;
  }
}

function post(url, body) {
  return fetch(url, { method: "POST", body }).catch(() => {
    throw new Error("the server does not answer. Start it again, and this game goes on");
  });
}

async function read(response) {
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
