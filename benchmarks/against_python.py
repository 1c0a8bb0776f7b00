"""Gaussian and Poisson models beside hmmlearn and dynamax, on 100,000 rows, from one start, in double precision."""

import numpy as np
import pandas as pd
from timing import Skipped, likelihood_gap, markov_path, report, sticky_matrix, timed

import movestate as ms

N_ROWS = 100_000


class Case:
    def __init__(self, kind, n_states, rng, apart):
        self.kind, self.n_states = kind, n_states
        self.name = f"{kind}, {n_states} states {apart} sd apart"
        states, path = np.arange(n_states), markov_path(n_states, N_ROWS, rng)
        self.matrix = sticky_matrix(n_states, 0.8)
        # Neighbouring states lie about `apart` standard deviations apart, and each start is a little off.
        if kind == "Gaussian":
            self.y, family = rng.normal(apart * path), ms.Normal()
            self.start = {"mean": apart * (states + rng.normal(0, 0.2, n_states)), "sd": np.full(n_states, 1.5)}
        else:
            self.y, family = rng.poisson((1 + apart / 2 * path) ** 2), ms.Poisson()
            self.start = {"rate": (1 + apart / 2 * (states + rng.normal(0, 0.2, n_states))) ** 2}
        model, table = ms.HMM({"y": family}, n_states, initial="free"), pd.DataFrame({"y": self.y})
        self.fitting = timed(lambda: model.fit(table, init={"y": self.start, "transition_matrix": self.matrix}))
        self.decoding = timed(lambda: self.fitting.result.decode(table))
        self.iterations = 20

    def report(self, peer, fitting, log_likelihood, decoding):
        gap = likelihood_gap(self.fitting.result.log_likelihood, log_likelihood, 0.5)
        report(f"Fit: {self.name}", peer, fitting.seconds, self.fitting.seconds, gap)
        agreement = np.mean(np.asarray(decoding.result[0]) + 1 == self.decoding.result["state"])
        report(f"Decode: {self.name}", peer, decoding.seconds, self.decoding.seconds, f"{agreement:.2%} of path")


def hmmlearn(case):
    try:
        from hmmlearn import hmm
    except ImportError as error:
        raise Skipped("hmmlearn") from error
    y, options = case.y[:, None], {"n_iter": 1000, "init_params": "", "implementation": "scaling"}

    def fit():
        model = (hmm.GaussianHMM if case.kind == "Gaussian" else hmm.PoissonHMM)(case.n_states, **options)
        model.startprob_, model.transmat_ = np.full(case.n_states, 1 / case.n_states), case.matrix
        if case.kind == "Gaussian":
            model.means_, model.covars_ = case.start["mean"][:, None], case.start["sd"][:, None] ** 2
        else:
            model.lambdas_ = case.start["rate"][:, None]
        return model.fit(y)

    fitting = timed(fit, 1)
    model = fitting.result
    case.iterations = model.monitor_.iter
    case.report("hmmlearn", fitting, model.score(y), timed(lambda: (model.predict(y), model.predict_proba(y))))


def dynamax(case):
    try:
        import jax
        from dynamax import hidden_markov_model as hmm
    except ImportError as error:
        raise Skipped("dynamax") from error
    jax.config.update("jax_enable_x64", True)
    y, array = jax.numpy.asarray(case.y[:, None], dtype=float), jax.numpy.asarray
    if case.kind == "Gaussian":
        model = hmm.DiagonalGaussianHMM(case.n_states, 1)
        given = {"emission_means": case.start["mean"], "emission_scale_diags": case.start["sd"]}
    else:
        model, given = hmm.PoissonHMM(case.n_states, 1), {"emission_rates": case.start["rate"]}
    start, properties = model.initialize(
        initial_probs=array(np.full(case.n_states, 1 / case.n_states)),
        transition_matrix=array(case.matrix),
        **{name: array(values[:, None]) for name, values in given.items()},
    )

    # Its own fit_em compiles on every call, and has no stopping rule: it gets as many steps as hmmlearn took.
    @jax.jit
    def step(parameters, state, y):
        statistics, _ = jax.vmap(lambda series: model.e_step(parameters, series))(y[None])
        return model.m_step(parameters, properties, statistics, state)

    def fit():
        parameters, state = start, model.initialize_m_step_state(start, properties)
        for _ in range(case.iterations):
            parameters, state = step(parameters, state, y)
        return jax.block_until_ready(parameters)

    fitting = timed(fit, 1)
    decode = jax.jit(lambda p, y: (model.most_likely_states(p, y), model.smoother(p, y).smoothed_probs))
    decoding = timed(lambda: jax.block_until_ready(decode(fitting.result, y)))
    case.report("dynamax", fitting, float(model.marginal_log_prob(fitting.result, y)), decoding)
    if case.kind == "Gaussian":
        terms = case.fitting.result.solution.fitted.terms(case.fitting.result.solution.theta)
        inputs = array(terms.initial[0]), array(terms.matrices[0]), array(terms.log_density.T)
        theirs = timed(lambda: jax.block_until_ready(hmm.hmm_smoother(*inputs)))
        ours = timed(terms.smoothed)
        gap = np.abs(ours.result.T - theirs.result.smoothed_probs).max()
        work = f"Forward-backward: {case.name}"
        report(work, "dynamax", theirs.seconds, ours.seconds, f"probabilities {gap:.0e}")


def comparisons(options):
    rng = np.random.default_rng(options.seed)
    # EM, which both peers use, is at its best on states that lie well apart, and slows as they overlap.
    for kind, sizes, apart in (("Gaussian", (2, 3, 4, 8), 2.5), ("Poisson", (2, 4, 8), 2.5), ("Gaussian", (2, 4), 1.5)):
        for n_states in sizes:
            case = Case(kind, n_states, rng, apart)
            yield from (lambda peer=peer, case=case: peer(case) for peer in (hmmlearn, dynamax))
