"""Gumbel AlphaZero (Danihelka and others, 2022) with mctx, on the puzzle of 5 ranks.

Usage: jax_alphazero.py [STEPS] [TEST_GAMES]

Play, search and learning are one compiled function. docs/results.md has its win rate.
"""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import optax
from jax import Array

import gaps_agents
from gaps_env import Rules
from gaps_env.jax import Gaps, State

total_steps = int(sys.argv[1]) if sys.argv[1:] else 360_000
test_games = int(sys.argv[2]) if sys.argv[2:] else 1000
GAMES, HORIZON, BATCH, EPOCHS, LAMBDA, RATE = 128, 16, 128, 2, 0.7, 3e-3
TRAINING_SIMULATIONS, TEST_SIMULATIONS = 8, 32
RANKS, WIDTH, LAYERS = 5, 32, 3

env = Gaps(Rules(ranks=RANKS, redeals=0, twos_move=False), reward="sparse")
COLUMNS = np.tile(np.eye(RANKS, dtype=np.float32), (4, 1))  # of each cell
LEFT = np.eye(4 * RANKS, k=-1, dtype=np.float32) * (1 - COLUMNS[:, :1])  # from each cell
Weights = dict[str, Array]


def new_weights(key: Array) -> Weights:
    shapes = {f"layer {layer}": (5 * WIDTH, WIDTH) for layer in range(LAYERS)}
    shapes |= {"cells": (2 * RANKS + 1, WIDTH), "moves": (WIDTH, WIDTH)}
    shapes |= {"board": (WIDTH, 2 * WIDTH), "value": (2 * WIDTH, 1)}
    draw, keys = jax.nn.initializers.lecun_normal(), jax.random.split(key, len(shapes))
    return {name: draw(key, shapes[name]) for name, key in zip(shapes, keys, strict=True)}


@partial(jax.vmap, in_axes=(None, 0))
def network(weights: Weights, state: State) -> tuple[Array, Array]:
    """Masked logits, and the log-odds of a win. No weight belongs to a row or a suit."""
    cards, planes = state.cards[:-1], state.observation.reshape(19, -1).T
    # A cell reads its neighbours, the cards that would fit it, and the cells that its card fits.
    twos = cards == 12 * np.arange(4)[:, None]
    next_cards = (jnp.roll(cards, 1)[:, None] + 1 == cards) & (cards % 12 > 0)
    fits = jnp.where(COLUMNS[:, :1], twos.any(0), next_cards).astype(jnp.float32)
    cells = jnp.hstack([planes[:, : RANKS - 1], planes[:, 16:18], COLUMNS]) @ weights["cells"]
    for layer in range(LAYERS):
        read = jnp.hstack([cells, *(wire @ cells for wire in (LEFT, LEFT.T, fits, fits.T))])
        cells += jax.nn.relu(read @ weights[f"layer {layer}"])

    # A move's logit comes from its gap and its card. Each row has four 2s, and then its columns.
    gaps = (cells @ weights["moves"] / WIDTH).reshape(4, RANKS, WIDTH)
    fills = (gaps * (fits @ cells).reshape(gaps.shape)).sum(2)
    logits = jnp.append(jnp.hstack([gaps[:, 0] @ (twos @ cells).T, fills[:, 1:]]), 0)
    value = jax.nn.relu(cells.mean(0) @ weights["board"]) @ weights["value"]
    # mctx masks only the root, so the logits carry the mask.
    return jnp.where(state.legal_action_mask, logits, -1e9), value[0]


def search(weights: Weights, states: State, key: Array, simulations: int, noise: float) -> Any:
    def expand(weights: Weights, key: Array, actions: Array, states: State) -> tuple[Any, State]:
        states = jax.vmap(env.step)(states, actions)  # a puzzle has no redeal, and so needs no key
        logits, odds = network(weights, states)
        goes_on = 1.0 - states.terminated
        output = mctx.RecurrentFnOutput(
            reward=states.rewards[:, 0],
            discount=goes_on,
            prior_logits=logits,
            value=goes_on * jax.nn.sigmoid(odds),
        )
        return output, states

    logits, odds = network(weights, states)
    return mctx.gumbel_muzero_policy(
        weights,
        key,
        mctx.RootFnOutput(prior_logits=logits, value=jax.nn.sigmoid(odds), embedding=states),
        expand,
        simulations,
        invalid_actions=~states.legal_action_mask,
        # Values are chances already, and rescaling would blow up the noise among lost moves.
        qtransform=partial(
            mctx.qtransform_completed_by_mix_value, value_scale=0.3, rescale_values=False
        ),
        max_num_considered_actions=4,
        gumbel_scale=noise,
    )


def play(weights: Weights, states: State, key: Array) -> tuple[State, tuple[Any, ...]]:
    """One move in each game, and a new deal for those that end."""
    search_key, deal_key = jax.random.split(key)
    found = search(weights, states, search_key, TRAINING_SIMULATIONS, noise=1.0)
    values = found.search_tree.summary().qvalues[np.arange(GAMES), found.action]
    after = jax.vmap(env.step)(states, found.action)
    dealt = jax.vmap(env.init)(jax.random.split(deal_key, GAMES))
    choose = jax.vmap(lambda ended, new, old: jax.lax.cond(ended, lambda: new, lambda: old))
    step = states, found.action_weights, values, after.terminated
    return choose(after.terminated, dealt, after), step


def look_back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
    """The value's target mixes what this search and later ones expected. The last one knew."""
    values, ended = step
    target = jnp.where(ended, values, LAMBDA * later + (1 - LAMBDA) * values)
    return target, target


def loss(weights: Weights, states: State, policies: Array, targets: Array) -> Array:
    logits, odds = network(weights, states)
    value_loss = optax.sigmoid_binary_cross_entropy(odds, targets)
    return (optax.softmax_cross_entropy(logits, policies) + value_loss).mean()


rounds, batches = max(1, total_steps // (GAMES * HORIZON)), EPOCHS * GAMES * HORIZON // BATCH
optimizer = optax.adam(optax.linear_schedule(RATE, 0, rounds * batches))


def play_and_learn(carry: tuple[Weights, Any, State], key: Array) -> tuple[Any, None]:
    (weights, moments, states), (play_key, order_key) = carry, jax.random.split(key)
    states, (seen, policies, values, ended) = jax.lax.scan(
        partial(play, weights), states, jax.random.split(play_key, HORIZON)
    )
    targets = jax.lax.scan(look_back, values[-1], (values, ended), reverse=True)[1]

    def learn(carry: tuple[Weights, Any], picks: Array) -> tuple[Any, None]:
        batch = jax.tree.map(lambda part: part[divmod(picks, GAMES)], (seen, policies, targets))
        updates, moments = optimizer.update(jax.grad(loss)(carry[0], *batch), carry[1])
        return (optax.apply_updates(carry[0], updates), moments), None

    order = jax.random.permutation(order_key, batches * BATCH) % (GAMES * HORIZON)
    weights, moments = jax.lax.scan(learn, (weights, moments), order.reshape(batches, BATCH))[0]
    return (weights, moments, states), None


@jax.jit
def train(weights: Weights, key: Array) -> Weights:
    deal_key, key = jax.random.split(key)
    first = weights, optimizer.init(weights), jax.vmap(env.init)(jax.random.split(deal_key, GAMES))
    return jax.lax.scan(play_and_learn, first, jax.random.split(key, rounds))[0][0]


@partial(jax.jit, static_argnums=2)
def best_actions(weights: Weights, cards: Array, simulations: int) -> Array:
    states = jax.vmap(env.from_cards)(cards)
    if not simulations:
        return network(weights, states)[0].argmax(1)
    return search(weights, states, jax.random.key(0), simulations, noise=0.0).action


class Player(gaps_agents.BatchedAgent):
    def __init__(self, weights: Weights, simulations: int) -> None:
        self.weights, self.simulations = weights, simulations

    def reset_batch(self, seeds: Sequence[int]) -> None:
        pass

    def act_batch(self, turns: gaps_agents.Turns) -> np.ndarray:
        actions, choosing = turns.masks.argmax(1), np.flatnonzero(turns.masks.sum(1) > 1)
        for start in range(0, len(choosing), 32):
            some = np.resize(choosing[start : start + 32], 32)  # each new shape would compile again
            actions[some] = best_actions(self.weights, turns.cards[some], self.simulations)
        return actions


def report(title: str, player: Player) -> None:
    results = gaps_agents.evaluate(player, test_games, env="GapsPuzzle-5-v0", batch_size=test_games)
    low, high = results.interval
    print(f"{title}: won {results.wins} of {test_games} ({low:.1%} to {high:.1%})", flush=True)


untrained = new_weights(jax.random.key(0))
report("the search with an untrained network", Player(untrained, TEST_SIMULATIONS))
trained = train(untrained, jax.random.key(1))
report("the search with the trained network", Player(trained, TEST_SIMULATIONS))
report("that network with no search", Player(trained, 0))
