"""The distributions that a stream can have in each state. Each is one class."""

from movestate.families.base import ExponentialFamily, Family
from movestate.families.circular import VonMises, WrappedCauchy
from movestate.families.discrete import Bernoulli, Categorical, NegativeBinomial, Poisson
from movestate.families.links import ANGLE, CORRELATION, IDENTITY, LOCATION, LOG, LOGIT, Link
from movestate.families.multivariate import MultivariateNormal
from movestate.families.positive import Beta, Exponential, Gamma, LogNormal, Weibull
from movestate.families.real import Normal, StudentT

__all__ = [
    "ANGLE",
    "CORRELATION",
    "IDENTITY",
    "LOCATION",
    "LOG",
    "LOGIT",
    "Bernoulli",
    "Beta",
    "Categorical",
    "Exponential",
    "ExponentialFamily",
    "Family",
    "Gamma",
    "Link",
    "LogNormal",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "Poisson",
    "StudentT",
    "VonMises",
    "Weibull",
    "WrappedCauchy",
]
