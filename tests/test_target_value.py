import pytest
import torch

import ddpg_continuous as ddpg
import ddpg_mme_continuous as mme
import td3_continuous as td3

MU = 3


def errors(critics):
    return MU * (2 * torch.rand(critics, 10**6, generator=torch.Generator().manual_seed(0)) - 1)


@pytest.mark.parametrize(
    ("rule", "q", "expected"),
    [
        (ddpg, [[1, -2]], [1, -2]),
        (td3, [[1, 5], [3, -2]], [1, -2]),
        (mme, [[1, 5], [3, -2], [7, 0]], [4, -1]),
        (mme, [[4, 9], [2, 10], [0, 1], [10, 3]], [3.5, 5.5]),
        (mme, [[6], [6], [6], [6], [6]], [6]),
    ],
)
def test_worked_cases(rule, q, expected):
    assert rule.target_value(torch.tensor(q, dtype=torch.float32)).tolist() == expected


def test_theorem_3():
    value = td3.target_value(errors(2))
    assert value.mean() == pytest.approx(-MU / 3, rel=0.01)
    assert value.var() == pytest.approx(2 * MU**2 / 9, rel=0.01)


@pytest.mark.parametrize("k", [3, 4, 5, 10])
def test_theorems_1_and_2(k):
    value = mme.target_value(errors(k))
    assert value.mean() == pytest.approx(-MU / 6, rel=0.01)
    assert value.var() == pytest.approx(MU**2 / 18 + MU**2 / (12 * (k - 2)), rel=0.01)
