import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import OPEN_STARTS, SAMPLES, any_deal, any_rules, play_randomly

from gaps_env import Game, load_record, save_record
from gaps_env.records import read_record, record_text

SAMPLE = json.loads((SAMPLES / "record-v1-board.json").read_text())


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("records") / "game.json"


@given(rules=any_rules, deal=any_deal, from_board=st.booleans(), stop_loops=st.booleans())
@settings(max_examples=40)
def test_a_record_replays_to_the_same_end(path, rules, deal, from_board, stop_loops):
    game = Game.deal(deal, rules, stop_loops=stop_loops)
    if from_board:
        game = play_randomly(game, moves=30).copy(seed=deal)
    save_record(play_randomly(game, moves=200), path)
    loaded = load_record(path)
    assert (str(loaded), loaded.history, loaded.rules) == (str(game), game.history, rules)
    assert (loaded.shuffle_key, loaded.stop_loops) == (game.shuffle_key, stop_loops)


@pytest.mark.parametrize("kind", ["deal", "board"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_stored_records_still_open(path, kind, encoding):
    text = (SAMPLES / f"record-v1-{kind}.json").read_text()
    path.write_text(text, encoding, newline="\r\n")
    game = load_record(path)
    assert (game.over, game.to_text()) == (True, json.loads(text)["final_board"])
    assert not game.stop_loops


@pytest.mark.parametrize(("kind", "stop_loops"), [("deal", False), ("board", True)])
def test_version_2_keeps_its_mask_whatever_the_reader_prefers(kind, stop_loops):
    text = (SAMPLES / f"record-v2-{kind}.json").read_text()
    game = read_record(text.encode(), not stop_loops)
    assert (game.stop_loops, record_text(game)) == (stop_loops, text)
    unmasked = Game.from_cards(game.cards, game.rules)
    assert (game.legal_actions() != unmasked.legal_actions()) == stop_loops


@pytest.mark.parametrize(("shuttles", "is_masked"), [(2, True), (3, False)])
def test_version_1_takes_the_readers_mask_if_its_moves_allow(shuttles, is_masked):
    game = Game.from_text(OPEN_STARTS, stop_loops=False)
    for move in range(shuttles):
        game.play(game.rules.fill_action(2 * (move % 2), 0, 2))
    old = json.loads(record_text(game)) | {"version": 1}
    del old["stop_loops"]
    opened = read_record(json.dumps(old).encode(), stop_loops=True)
    assert (opened.stop_loops, opened.history) == (is_masked, game.history)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (json.dumps(SAMPLE | {"version": 3}), "upgrade gaps-env"),
        (json.dumps(SAMPLE | {"version": 2}), "lacks 'stop_loops'"),
        (json.dumps(SAMPLE | {"version": 2, "stop_loops": []}), "True or False"),
        (json.dumps(SAMPLE | {"version": 2, "stop_loops": True}), "not of Gaps-v1"),
        (json.dumps(SAMPLE | {"actions": [0]}), "move 1: .* row 1, column 1 is not a gap"),
        (json.dumps(SAMPLE | {"actions": [999]}), "move 1: an action"),
        (json.dumps(SAMPLE | {"actions": []}), "final_board"),
        (json.dumps(SAMPLE | {"actions": [0] * 100_001}), "100000"),
        ("{}", "not a gaps-record"),
        ('{"a":' * 10_000, "nested"),
        (" " * 2**21, "limit of 1,048,576"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_wrong_record_is_explained(path, content, reason):
    path.write_text(content)
    with pytest.raises(ValueError, match=reason):
        load_record(path)


any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(list(SAMPLE["rules"])), inner),
    max_leaves=4,
)
changed_samples = st.builds(
    lambda key, value: json.dumps(SAMPLE | {key: value}).encode(),
    st.sampled_from([*SAMPLE, "deal"]),
    any_json,
)


@pytest.mark.slow
@given(content=st.binary() | changed_samples)
@settings(max_examples=400)
def test_any_input_gives_the_game_or_a_clean_error(path, content):
    path.write_bytes(content)
    try:
        outcome = load_record(path).to_text()
    except ValueError as error:
        outcome = str(error)
    assert outcome == SAMPLE["final_board"] or outcome.startswith(str(path))
