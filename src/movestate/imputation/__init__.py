"""An HMM fitted to many paths drawn from a walk, and pooled."""

from movestate.imputation.fitting import impute
from movestate.imputation.pooled import PooledFit, load_pooled

__all__ = ["PooledFit", "impute", "load_pooled"]
