import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import movestate as ms
from movestate.formula import Design, Formula

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.normal(1e5, 100, 200),
        "dist.water": RNG.random(200),
        "air temp:C": RNG.normal(size=200),
        "class": RNG.choice(["a", "b", "c"], 200),
        "year": RNG.choice([2019, 2020], 200),
        "hour": RNG.uniform(0, 24, 200),
    }
)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("~ 1", []),
        ("x + x", ["x"]),
        ("~ x * class", ["x", "class[b]", "class[c]", "x:class[b]", "x:class[c]"]),
        ("~ x:class", ["x:class[a]", "x:class[b]", "x:class[c]"]),
        ("~ (x + dist.water) * C(year) - x:C(year)", ["x", "dist.water", "C(year)[2020]", "dist.water:C(year)[2020]"]),
        ("~ `air temp:C` + I(x^2 / 2) + log(x)", ["air temp:C", "I(x^2 / 2)", "log(x)"]),
        ("~ poly(x, 2) + I(hour > 12)", ["poly(x, 2)[1]", "poly(x, 2)[2]", "I(hour > 12)"]),
        ("~ (1 | year)", ["re(year)[2019]", "re(year)[2020]"]),
    ],
)
def test_columns_are_those_that_r_would_give(formula, names):
    assert Design.learn(formula, TABLE).names == ["intercept", *names]


def test_coefficients_come_back_in_the_users_units():
    design = Design.learn("~ x + I(-dist.water^2) + class + cycle(hour, period=24)", TABLE)
    y = (
        3
        + 0.02 * TABLE["x"]
        - 5 * TABLE["dist.water"] ** 2
        + 7 * (TABLE["class"] == "c")
        + np.sin(np.pi * TABLE["hour"] / 12)
    )
    working = np.linalg.lstsq(design.matrix(TABLE), y)[0]
    assert_allclose(design.to_user_units @ working, [3, 0.02, 5, 0, 7, 0, 1], atol=1e-7)


def test_a_saved_design_gives_the_same_rows_on_any_subset():
    design = Design.learn("~ scale(x) * class + s(dist.water) + s(hour, period=24) + (1 | year)", TABLE)
    loaded = Design.from_json(json.loads(json.dumps(design.to_json())))
    assert_allclose(loaded.matrix(TABLE[:2].astype({"year": float})), design.matrix(TABLE)[:2], atol=1e-12)


def test_a_cyclic_smooth_joins_up_and_can_follow_a_wave():
    design = Design.learn("~ s(hour, period=24, k=10)", TABLE)
    assert_allclose(*design.matrix(pd.DataFrame({"hour": [0, 24 - 1e-9]})), atol=1e-8)
    wave, matrix = np.sin(np.pi * TABLE["hour"] / 12 + 1), design.matrix(TABLE)
    assert_allclose(matrix @ np.linalg.lstsq(matrix, wave)[0], wave, atol=1e-3)


@pytest.mark.parametrize(
    "formula",
    [
        "~ print(x)",
        "~ I(x.sum())",
        "~ I([x for x in x])",
        "~ I((lambda: 1)())",
        "~ I('text')",
        "~ x^2",
        "~ x - 1",
        "~ 0 + x",
        "y ~ x",
        "~ (s(x) | year)",
        "~ toward(x) + hour",
        "~ lag(x, 0)",
        "~ I(3)",
        "~ s(x, bs=2)",
        "~ poly(x, 1000)",
        "~ x +",
        "~ " + "(" * 400 + "x" + ")" * 400,
        "~ " + "*".join("abcdefghijklmnopqrstuvwxyz"),
    ],
)
def test_anything_outside_the_vocabulary_is_refused(formula):
    with pytest.raises(ms.ModelError):
        Formula(formula)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ x + I(2 * x)", r"I\(2 \* x\) cannot be estimated"),
        ("~ log(-x)", "not a finite number at row 0"),
        ("~ log(class)", "must be numeric"),
        ("~ cycle(hour)", "needs its period"),
        ("~ s(x):class", "interaction"),
        ("~ depth", "'depth'"),
    ],
)
def test_terms_that_the_data_cannot_support_are_named(formula, message):
    with pytest.raises(ms.MovestateError, match=message):
        Design.learn(formula, TABLE)


def test_a_colon_inside_a_function_is_refused_but_a_saved_one_keeps_its_meaning():
    with pytest.raises(ms.ModelError, match=r"I\(a \* b\)"):
        Design.learn("~ I(hour:dist.water)", TABLE)
    power = Design.learn("~ I(hour^dist.water)", TABLE)
    saved = Design.from_json(power.to_json() | {"formula": "~ I(hour:dist.water)"})
    assert_allclose(saved.matrix(TABLE), power.matrix(TABLE))


@pytest.mark.parametrize(
    ("formula", "free", "penalised"),
    [
        ("~ (x | year)", ["x"], ["re(year)", "re(x | year)"]),
        ("~ x + (0 + x || year)", ["x"], ["re(x | year)"]),
        ("~ s(x, by=hour)", ["hour", "s(x, by=hour)[linear]"], ["s(x, by=hour)"]),
        (
            "~ x + s(x, by=C(year))",
            ["x", "C(year)[2020]", "s(x, by=C(year))[2020][linear]"],
            ["s(x, by=C(year))[2019]", "s(x, by=C(year))[2020]"],
        ),
        (
            "~ s(hour, x, period=24)",
            ["s(hour, x, period=24)[x][linear]"],
            [f"s(hour, x, period=24)[{part}]" for part in ("hour", "x", "interaction")],
        ),
    ],
)
def test_the_parts_of_smooths_and_random_slopes(formula, free, penalised):
    design = Design.learn(formula, TABLE)
    assert (design.names[1 : design.n_free], [penalty.label for penalty in design.penalties]) == (free, penalised)
    loaded = Design.from_json(json.loads(json.dumps(design.to_json())))
    assert_allclose(
        loaded.matrix({name: values.to_numpy()[:3] for name, values in TABLE.items()}), design.matrix(TABLE)[:3]
    )


@pytest.mark.parametrize(
    ("formula", "shape"),
    [
        ("~ s(dist.water, by=class)", lambda u, _: np.where(TABLE["class"] == "a", np.sin(5 * u), 3 - u**2)),
        ("~ s(dist.water, hour)", lambda u, v: np.sin(3 * u) * np.cos(v / 8) + u * v),
    ],
)
def test_smooths_can_follow_curves_by_group_and_surfaces(formula, shape):
    truth, matrix = shape(TABLE["dist.water"], TABLE["hour"]), Design.learn(formula, TABLE).matrix(TABLE)
    assert_allclose(matrix @ np.linalg.lstsq(matrix, truth)[0], truth, atol=0.02)
