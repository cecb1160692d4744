"""Distributions by brute force, from the oracle's energies."""

import dataclasses

import numpy as np
from scipy.special import logsumexp

from oracle import energies, tuples


class Truth:
    """A problem's distribution, by brute force."""

    def __init__(self, problem, ceiling=np.inf):
        self.labellings = tuples(problem.labels, problem.present.size)
        self.energies = energies(problem)
        # A masked node has only label 0.
        is_out = self.labellings[:, ~problem.present].any(1) | (self.energies >= ceiling)
        self.energies = np.where(is_out, np.inf, self.energies)
        self.is_feasible = np.isfinite(self.energies).any()
        if self.is_feasible:
            self.log_z = logsumexp(-self.energies)
            self.joint = np.exp(-self.energies - self.log_z)
            rows = [np.bincount(x, self.joint, problem.labels) for x in self.labellings.T]
            self.probabilities = np.reshape(rows, problem.unary.shape)


def shares(problem, labellings=None):
    """The energy of the unary costs alone, and of each term alone."""
    bare = dataclasses.replace(problem, unary=np.zeros_like(problem.unary), fixed=None)
    parts = [dataclasses.replace(bare, terms=[term]) for term in problem.terms]
    alone = [dataclasses.replace(problem, terms=[]), *parts]
    return np.array([energies(part, labellings) for part in alone])


def rescaled(problem, unary, terms):
    weighted = [dataclasses.replace(term, weights=term.weights * terms) for term in problem.terms]
    return dataclasses.replace(problem, unary=problem.unary.astype(float) * unary, terms=weighted)


def hellinger(a, b):
    return np.sqrt(((np.sqrt(a) - np.sqrt(b)) ** 2).sum(-1) / 2).mean()
