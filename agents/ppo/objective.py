"""PPO's arithmetic on logits. About three of 65 actions are legal, so loops beat torch."""

import numpy as np

from gaps_env.compiled import inline, kernel

# The sums that `differentiate` keeps, under SB3's names.
LOSSES = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")
_POLICY, _VALUE, _ENTROPY, _KL, _CLIPPED = range(len(LOSSES))


@inline
def _softmax(
    logits: np.ndarray, mask: np.ndarray, legal: np.ndarray, chances: np.ndarray
) -> tuple[int, float]:
    """List the legal actions and their chances. Return their count, and the log of the divisor."""
    count = 0
    for action in range(len(mask)):
        legal[count] = action
        count += mask[action] != 0
    if count == 0:  # a game that was over at the deal takes any action
        legal[0], count = 0, 1
    highest, total = -np.inf, 0.0
    for index in range(count):
        highest = max(highest, logits[legal[index]])
    for index in range(count):
        chances[index] = np.exp(logits[legal[index]] - highest)
        total += chances[index]
    for index in range(count):
        chances[index] /= total
    return count, highest + np.log(total)


@kernel
def sample(
    logits: np.ndarray,
    masks: np.ndarray,
    fractions: np.ndarray,
    actions: np.ndarray,
    log_chances: np.ndarray,
) -> None:
    """Draw a legal action for each row, with one random fraction."""
    legal, chances = np.empty(masks.shape[1], np.int64), np.empty(masks.shape[1])
    for row in range(len(logits)):
        count, divisor = _softmax(logits[row], masks[row], legal, chances)
        index, left = 0, 1.0 - fractions[row]
        while index < count - 1 and chances[index] < left:
            index, left = index + 1, left - chances[index]
        actions[row], log_chances[row] = legal[index], logits[row, legal[index]] - divisor


@kernel
def differentiate(
    outputs: tuple[np.ndarray, np.ndarray],
    steps: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    weights: tuple[float, float, float, float],
    gradients: tuple[np.ndarray, np.ndarray],
    losses: np.ndarray,
) -> None:
    """Write the gradients of the loss, over zeros, and add each row's share to `losses`."""
    (logits, values), (of_logits, of_values) = outputs, gradients
    masks, actions, old_log_chances, advantages, returns = steps
    clip, entropy_weight, value_weight, share = weights
    legal, chances = np.empty(masks.shape[1], np.int64), np.empty(masks.shape[1])
    for row in range(len(logits)):
        count, divisor = _softmax(logits[row], masks[row], legal, chances)
        log_ratio = logits[row, actions[row]] - divisor - old_log_chances[row]
        ratio, entropy, error = np.exp(log_ratio), 0.0, values[row] - returns[row]
        gain, clipped = (
            advantages[row] * ratio,
            advantages[row] * min(max(ratio, 1 - clip), 1 + clip),
        )
        pull = 0.0 if gain > clipped else gain
        for index in range(count):
            if chances[index] != 0:
                entropy -= chances[index] * (logits[row, legal[index]] - divisor)
        for index in range(count):
            action, chance = legal[index], chances[index]
            surprise = 0.0 if chance == 0 else divisor - logits[row, action]
            of_policy = pull * (chance - (action == actions[row]))
            of_entropy = entropy_weight * chance * (entropy - surprise)
            of_logits[row, action] = share * (of_policy + of_entropy)
        of_values[row] = share * 2 * value_weight * error
        losses[_POLICY] -= share * min(gain, clipped)
        losses[_VALUE] += share * error * error
        losses[_ENTROPY] -= share * entropy
        losses[_KL] += share * (ratio - 1 - log_ratio)
        losses[_CLIPPED] += share * (abs(ratio - 1) > clip)
