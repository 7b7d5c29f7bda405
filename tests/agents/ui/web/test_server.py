"""The server of `gaps play --web`, over real connections on loopback."""

import http.client
import json
import mimetypes
import queue
import socket
import threading
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support import BOARD, OPEN_STARTS, SAMPLES

from gaps_agents import as_agent, load
from gaps_agents.ui.session import Session
from gaps_agents.ui.web import app
from gaps_agents.ui.web.server import Server
from gaps_env import Game, Rules
from gaps_env.puzzles import puzzle_deals, puzzle_rules
from gaps_env.records import read_record


class Client:
    def __init__(self, server):
        self.server, self.port = server, urlsplit(server.address).port

    def request(self, path, body=b"", method="POST", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def view(self, path, body=b""):
        status, text = self.request(path, body)
        assert status == 200, text
        return json.loads(text)

    def do(self, game, name, **more):
        return self.view(f"/games/{game['id']}", json.dumps({"do": name, **more}))

    def settle(self, game):
        deadline = time.monotonic() + 300
        while (view := self.do(game, "look"))["busy"]:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return view


@pytest.fixture
def serve(monkeypatch):
    """Runs a server on a thread. So does `gaps play --web`, which then adds to `serve.clients`."""
    run, threads = Server.run, []

    def start(server):
        threads.append(threading.Thread(target=run, args=(server,)))
        threads[-1].start()
        start.clients.append(Client(server))
        return start.clients[-1]

    start.clients = []
    monkeypatch.setattr(Server, "run", start)
    yield start
    for client, thread in zip(start.clients, threads, strict=True):
        client.server.stop()
        thread.join()


def server_of(make_agent=lambda: load("greedy"), **options):
    return Server(lambda: Session(Game.from_text(BOARD), make_agent), "agent", port=0, **options)


@pytest.fixture
def client(serve):
    return serve(server_of())


@pytest.fixture
def play(gaps, serve):
    def start(flags):
        finished = gaps(f"play --web --port 0 {flags}")
        assert finished.out.startswith("Play at http://127.0.0.1:"), finished.err
        return serve.clients[-1]

    return start


def test_each_tab_has_its_own_game(client):
    one, other = client.view("/games"), client.view("/games")
    assert client.do(one, "click", cell=12)["position"]["last"] == [48, 12]
    assert client.do(other, "look")["position"]["board"] == BOARD


def test_the_longest_idle_game_is_dropped_and_its_record_brings_it_back(client, monkeypatch):
    monkeypatch.setattr(app, "MAX_GAMES", 2)
    busy, idle = client.view("/games"), client.view("/games")
    idle = client.do(idle, "click", cell=12)
    client.do(busy, "look")
    client.view("/games")
    assert client.do(busy, "look")["movesPlayed"] == 0
    assert client.request(f"/games/{idle['id']}", '{"do": "look"}')[0] == 404
    assert client.view("/games", idle["record"])["position"] == idle["position"]


def test_it_answers_while_an_agent_thinks(serve):
    agent, may_answer = load("greedy"), threading.Event()
    agent.act = lambda game: may_answer.wait(300) and game.legal_actions()[0]
    client = serve(server_of(lambda: agent))
    game = client.view("/games")
    assert client.do(game, "hint")["status"] == "Thinking..."
    assert client.do(game, "look")["busy"]
    may_answer.set()
    assert client.settle(game)["hint"] == [48, 12]


def test_any_policy_gives_hints(serve):
    def last_slot(observations, masks):
        return masks.sum(1) - 1

    client = serve(server_of(lambda: as_agent(last_slot, "GapsFeatures-v0")))
    game, position = client.view("/games"), Game.from_text(BOARD)
    client.do(game, "hint")
    move = position.move(position.slot_actions[2])
    assert client.settle(game)["hint"] == [13 * row + column for row, column in move[1:]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_records_and_boards_open(client, encoding):
    path = f"/games/{client.view('/games')['id']}/open"
    record = (SAMPLES / "record-v1-board.json").read_text()
    view = client.view(path, record.encode(encoding))
    assert (view["position"]["ending"], view["movesPlayed"]) == ("won", 38)
    view = client.view(path, OPEN_STARTS.replace(" ", ";").encode(encoding))
    assert view["position"]["board"] == OPEN_STARTS


def test_a_deal_number_is_never_rounded(client):
    view = client.do(client.view("/games"), "deal", number=str(2**63 - 1))
    assert (view["deal"], view["position"]["board"]) == (
        str(2**63 - 1),
        Game.deal(2**63 - 1).to_text(),
    )


@pytest.mark.parametrize(
    ("path", "body", "status", "reason"),
    [
        ("", "undo", 400, "not valid JSON"),
        ("", "[]", 400, "must be a JSON object"),
        ("", "[" * 500, 400, "nested deeper"),
        ("", '{"do": "fly"}', 400, "do must be one of"),
        ("", '{"do": "hint", "agent": "mine.py:Agent"}', 400, "unknown key 'agent'"),
        ("", '{"do": "click", "cell": 52}', 400, "from 0 to 51"),
        ("", '{"do": "deal", "number": "-1"}', 400, "digits"),
        ("", r'{"do": "deal", "number": "\u001c1"}', 400, "digits"),
        ("", r'{"do": "look", "\ud800": 1}', 400, ""),
        ("", '{"do": "move", "cell": 48}', 400, "to must be"),
        ("", '{"do": "deal", "number": "9999999999999999999"}', 400, "a deal number"),
        ("", " " * 1025, 413, "Too Large"),
        ("/open", "", 400, "4 rows"),
        ("/open", "record.json", 400, "contents of the file, not its name"),
        ("/open", '{"format": "gaps-record", "version": 1}', 400, "lacks 'env'"),
        ("/open", f"[[{'1' * 5000}]]", 400, "digits"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_explained_and_changes_nothing(client, path, body, status, reason):
    game = client.view("/games")
    answer = client.request(f"/games/{game['id']}{path}", body)
    assert (answer[0], reason in answer[1]) == (status, True), answer
    assert client.do(game, "look") == game


def test_an_oversized_upload_is_refused_before_it_is_sent(client):
    assert client.request("/games", **{"Content-Length": str(2**20 + 1)})[0] == 413


def test_other_hosts_and_origins_are_refused(serve):
    client = serve(server_of(other_names=["lab.test"]))
    own = f"localhost:{client.port}"
    assert client.request("/games", Host=own, Origin=f"http://{own}")[0] == 200
    assert client.request("/games", Host="lab.test", Origin="https://lab.test")[0] == 200
    assert client.request("/", method="GET", Host="other.test")[0] == 400
    for origin in ("http://other.test", "http://localhost:1", "null"):
        assert client.request("/games", Host=own, Origin=origin)[0] == 403


def test_only_the_pages_own_files_are_served(client):
    assert client.request("/static/board.js", method="GET")[0] == 200
    assert client.request("/static/../app.py", method="GET")[0] == 404


def test_scripts_keep_their_type_whatever_the_system_says(client, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    with closing(http.client.HTTPConnection("127.0.0.1", client.port)) as connection:
        connection.request("GET", "/static/play.js")
        assert connection.getresponse().headers.get_content_type() == "text/javascript"


def test_replies_are_not_held_back_for_an_acknowledgement():
    with (
        server_of()._socket as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as connection,
    ):
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.mark.parametrize("command", ["undo", "new", "restart", "step", "autoplay", "pause"])
def test_a_command_that_comes_twice_is_done_once(client, command):
    game = client.do(client.view("/games"), "click", cell=12)
    game = client.do(
        game, "move", cell=game["position"]["moves"][0][0], to=game["position"]["moves"][0][1]
    )
    once, twice = (client.do(game, command, at=game["revision"]) for _ in range(2))
    assert (twice["deal"], twice["setAside"], twice["autoplays"]) == (
        once["deal"],
        once["setAside"],
        command == "autoplay",
    )
    if command != "autoplay":
        assert client.settle(game)["movesPlayed"] == {"undo": 1, "step": 3, "pause": 2}.get(
            command, 0
        )


def test_a_deal_that_is_no_puzzle_is_said_to_be_none(play):
    client, puzzles = play("--env GapsPuzzle-7-v0 --deals test"), puzzle_deals(7, "test")
    game, others = client.view("/games"), sorted(set(range(99)) - set(puzzles))
    open_question = next(deal for deal in others if not Game.deal(deal, puzzle_rules(7)).over)
    for deal in (puzzles[0], open_question):
        view = client.do(game, "deal", number=str(deal))
        assert ["no win" in view[key] for key in ("status", "rules")] == [deal not in puzzles] * 2


def test_the_command_takes_rule_flags_and_a_deal(play):
    client = play("--ranks 6 --redeals 1 --deal 17")
    game = client.view("/games")
    assert game["position"]["board"] == Game.deal(17, Rules(ranks=6)).to_text()
    assert (game["position"]["redealsLeft"], game["agent"]) == (1, "search")


@pytest.mark.parametrize(
    ("flags", "deals", "rules"),
    [
        ("--deals 5:7", range(5, 7), Rules()),
        (
            "--env GapsPuzzle-5-v0 --deals test --redeals 1",
            puzzle_deals(5, "test"),
            Rules(ranks=5, redeals=1, twos_move=False),
        ),
    ],
    ids=["range", "puzzle"],
)
def test_new_deals_are_drawn_from_the_given_ones(play, flags, deals, rules):
    client = play(flags)
    game = client.view("/games")
    for view in [game, *(client.do(game, "new") for _ in range(20))]:
        assert (int(view["deal"]) in deals, read_record(view["record"].encode()).rules) == (
            True,
            rules,
        )


@pytest.mark.parametrize(("env", "may_shuttle"), [("Gaps-v0", True), ("Gaps-v1", False)])
def test_the_envs_mask_holds_even_in_a_game_that_is_brought_back(play, tmp_path, env, may_shuttle):
    (tmp_path / "board.txt").write_text(OPEN_STARTS)
    client = play(f"board.txt --env {env}")
    game = client.view("/games")
    for cell in (8, 0, 0, 8):  # the 2 of hearts goes to the top row, and back
        game = client.do(game, "click", cell=cell)
    for view in (game, client.view("/games", game["record"])):
        assert view["movesPlayed"] == 2
        assert ([8, 0, None] in view["position"]["moves"]) == may_shuttle


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--web --port 70000", "0 to 65535"),
        ("--web --allow-host *.test", "no *"),
        ("--web --deals nowhere", "--deals takes"),
    ],
)
def test_wrong_flags_are_explained(gaps, flags, reason):
    assert gaps(f"play {flags}").fails_with(reason)


def test_a_taken_port_is_named(gaps):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert gaps("play --web --port", port).fails_with(f"port {port}: Address already in use")


@pytest.mark.parametrize("flag", ["", "--web"])
def test_the_command_opens_a_browser_unless_it_only_serves(gaps, serve, monkeypatch, flag):
    opened = queue.SimpleQueue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    shown = gaps(f"play --port 0 {flag}").out
    if flag:
        with pytest.raises(queue.Empty):
            opened.get(timeout=0.2)
    else:
        assert f"Play at {opened.get(timeout=60)} " in shown


def test_the_command_deals_from_a_survey_in_the_given_env(play):
    survey = (SAMPLES / "survey-v1.jsonl").read_text()
    Path("survey.jsonl").write_text(survey.replace('"unwinnable"', '"winnable"'))
    client = play("--env Gaps-v1 --fixed-suits --deals survey.jsonl")
    records = [json.loads(client.view("/games")["record"]) for _ in range(60)]
    assert {(record["deal"], record["stop_loops"]) for record in records} == {(0, True), (2, True)}
