"""Formulas such as "~ temperature * sex + s(solar_hour, period=24)", and the design matrices they give.

A formula is parsed and then interpreted from a fixed vocabulary. It is never evaluated as Python.
"""

from movestate.formula.covariates import covariate_table
from movestate.formula.design import Design
from movestate.formula.parsing import Formula
from movestate.formula.typical import typical_values

__all__ = ["Design", "Formula", "covariate_table", "typical_values"]
