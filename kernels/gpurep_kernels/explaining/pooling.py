"""Multiple-instance logistic regression, for many fits at once.

A bag's score is `log(sum(share * exp(factors @ w)))` over its instances: a smooth maximum, in
which an instance counts by its share of the bag. It is all products of matrices.
"""

from typing import Any

import numpy as np

from gpurep_kernels.device import Device
from gpurep_kernels.learning import HELD_OUT

STEPS = 30
FIRST_STEP = 0.3  # the length of a step in w; it shrinks to nothing
MOMENTUM = 0.6
SLOPE = 2.0  # log-odds for one deviation of the score, while training


def descend(
    device: Device, shares: Any, factors: Any, roles: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lower each fit's class-balanced logistic loss, from its own start.

    Parameters
    ----------
    shares, factors
        On the device: bags x instances, whose rows add up to 1, and instances x factors.
    roles, starts
        Fits x bags, and fits x factors.

    Returns
    -------
    Each fit's weights, its score for every bag, and its training loss.
    """
    xp = device.xp
    signs = np.where(roles == HELD_OUT, 0, 2 * roles - 1).T
    sizes = np.where(signs > 0, (signs > 0).sum(axis=0), (signs < 0).sum(axis=0))
    signs, parts = device.put(signs.astype(float)), device.put(np.abs(signs) / (2 * sizes))
    weights = device.put(starts.T)
    velocity = xp.zeros_like(weights)
    for step in range(STEPS + 1):
        odds = xp.exp(factors @ weights)
        pooled = xp.maximum(shares @ odds, 1e-300)
        scores = xp.log(pooled)
        centred = scores - (parts * scores).sum(axis=0)
        standard = centred / xp.sqrt((parts * centred * centred).sum(axis=0) + 1e-18)
        against = xp.exp(xp.clip(-SLOPE * signs * standard, -50, 50))
        if step == STEPS:
            break
        # Steps have a set length, so factors that are common to a fit's gradient are left out.
        pull = parts * signs * against / (1 + against)
        pull = pull - parts * (pull.sum(axis=0) + standard * (pull * standard).sum(axis=0))
        odds *= shares.T @ (pull / pooled)
        downhill = factors.T @ odds
        downhill /= xp.sqrt((downhill * downhill).sum(axis=0)) + 1e-12
        velocity = MOMENTUM * velocity + (1 - MOMENTUM) * downhill
        weights = weights + FIRST_STEP * (1 - step / STEPS) * velocity
    losses = (parts * xp.log1p(against)).sum(axis=0)
    return device.get(weights).T, device.get(scores).T, device.get(losses)
