"""The Bayes-optimal theory by brute force, sharing no formula and no quadrature with glmsim.

Every average is over the variables that generate the data, on a uniform grid.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logsumexp, ndtr

from glmsim.model.channels import Abs, Door, Linear, Logistic, ReLU


def normal_grid(points):
    t = np.linspace(-8, 8, points)
    weights = np.exp(-t * t / 2)
    return t, weights / weights.sum()


def log_normal(x, mean, variance):
    return -0.5 * ((x - mean) ** 2 / variance + np.log(2 * np.pi * variance))


def components(prior):
    """The prior as a mixture: weights, means and variances."""
    parts = [(p, x, 0.0) for x, p in prior.atoms.items()]
    if not prior.discrete:
        parts.append((getattr(prior, "density", 1.0), prior.mean, prior.variance))
    return np.array(parts).T[..., None]


def second_moment(prior):
    weight, mean, variance = components(prior)
    return np.sum(weight * (mean**2 + variance))


def prior_side(prior, A):
    """Return the MMSE and the mutual information, for r = x + noise/√A."""
    weight, mean, variance = components(prior)
    t, dt = normal_grid(8001)
    r = (mean + np.sqrt(variance + 1 / A) * t).ravel()
    joint = np.log(weight) + log_normal(r, mean, variance + 1 / A)
    log_density = logsumexp(joint, axis=0)
    share = np.exp(joint - log_density)
    means = (mean + A * variance * r) / (1 + A * variance)
    spread = variance / (1 + A * variance) + (means - np.sum(share * means, axis=0)) ** 2
    dr = (weight * dt).ravel()
    return np.sum(share * spread, axis=0) @ dr, -log_density @ dr + log_normal(0, 0, 1 / A) - 0.5


def plus_probability(channel, omega, V):
    if isinstance(channel, Door):
        return ndtr((omega - channel.width) / V**0.5) + ndtr((-omega - channel.width) / V**0.5)
    if isinstance(channel, Logistic):
        w, dw = normal_grid(161)
        return expit(channel.gain * (omega[:, None] + V**0.5 * w)) @ dw
    flip = getattr(channel, "flip", 0)
    return flip + (1 - 2 * flip) * ndtr(omega / np.sqrt(V + getattr(channel, "noise", 0)))


def channel_side(channel, m, V):
    """Return E g² and E ln Z."""
    t, dt = normal_grid(4001 if channel.binary else 801)
    omega, h = np.sqrt(m) * t, 1e-4 * np.sqrt(V)
    if isinstance(channel, Linear):
        return 1 / (V + channel.noise), log_normal(0, 0, V + channel.noise) - 0.5
    if isinstance(channel, Abs):
        y = np.abs(omega + np.sqrt(V) * t[:, None])
        low, log_z, high = (
            np.logaddexp(log_normal(y, omega + k * h, V), log_normal(-y, omega + k * h, V))
            for k in (-1, 0, 1)
        )
        return dt @ ((high - low) / (2 * h)) ** 2 @ dt, dt @ log_z @ dt
    if isinstance(channel, ReLU):
        u = omega / np.sqrt(V)
        zero, density = np.maximum(ndtr(-u), 1e-300), np.exp(log_normal(u, 0, 1))
        square = ndtr(u) - u * density  # E w² over the w that make z positive
        log_z = zero * np.log(zero) + ndtr(u) * log_normal(0, 0, V) - square / 2
        return (density**2 / zero + square) @ dt / V, log_z @ dt
    low, p, high = (plus_probability(channel, omega + k * h, V) for k in (-1, 0, 1))
    p = np.clip(p, 1e-15, 1 - 1e-15)
    gain = ((high - low) / (2 * h)) ** 2 / (p * (1 - p))
    return gain @ dt, (p * np.log(p) + (1 - p) * np.log1p(-p)) @ dt


def point(model, A):
    """Return the α at which the precision A is a fixed point, its overlap and free entropy."""
    mmse, information = prior_side(model.prior, A)
    overlap = second_moment(model.prior) - mmse
    gain, log_z = channel_side(model.channel, overlap, mmse)
    return A / gain, overlap, A * mmse / 2 - information + A / gain * log_z


def spinodal(model, low, high):
    """Return the largest α over a range of precisions, and the overlap there."""
    peak = minimize_scalar(lambda A: -point(model, A)[0], bounds=(low, high), method="bounded")
    return point(model, peak.x)[:2]


def error_rates(model, overlap):
    t, dt = normal_grid(8001)
    p = plus_probability(model.channel, np.sqrt(overlap) * t, second_moment(model.prior) - overlap)
    return np.minimum(p, 1 - p) @ dt, 2 * p * (1 - p) @ dt
