import numpy as np
import pytest

from ttmlir_py.numerics.comparison import Expectation, compare

X = np.random.default_rng(0).standard_normal(1 << 20)


def changed(index, value):
    array = X.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("actual", "problem"),
    [
        (X * 1.005, ""),
        (X * 1.02, "error 0.02 exceeds 0.01"),
        (X + 0.05, "exceeds"),
        (changed(700_000, X[700_000] + 3), "one element is far out: [700000]"),
        (changed(5, np.nan), "huge value differs: [5] is nan"),
        (changed(5, np.inf), "huge value differs: [5] is inf"),
        (X[1:], "shape is"),
    ],
)
def test_floats(actual, problem):
    comparison = compare(actual, X, 1e-2)
    assert comparison.passed == (not problem)
    assert problem in comparison.problem


def test_special_values_must_match_by_position_and_sign():
    special = np.array([np.nan, np.inf, -np.inf, 1.0])
    assert compare(special, special, 1e-2).passed
    assert not compare(special[[0, 2, 1, 3]], special, 1e-2).passed


def test_a_pass_says_how_many_nans_it_rests_on():
    assert str(compare(np.full(3, np.nan), np.full(3, np.nan), 1e-2)).endswith("; 3 NaN in both")


def test_a_mask_value_does_not_hide_errors_beside_it():
    expected = np.array([-3e38, 1.0])
    assert compare(expected * 1.001, expected, 1e-2).passed
    for wrong in ([-3e38, 2.0], [-1e38, 1.0], [-np.inf, 1.0]):
        assert not compare(np.array(wrong), expected, 1e-2).passed


def test_integers_are_exact_beyond_what_a_float_holds():
    expected = np.array([2**53, 7])
    assert compare(expected, expected, 0.5).passed
    assert compare(expected + np.array([1, 0]), expected, 0.5).problem.startswith("1 of 2 differ")


def test_the_tolerance_follows_the_effect_of_rounding_but_not_without_end():
    assert compare(X * 1.05, Expectation(X, rounded=X * 1.02), 1e-2).passed
    assert not compare(X * 1.1, Expectation(X, rounded=X * 1.02), 1e-2).passed
    assert not compare(X * 0, Expectation(X, rounded=X * 2), 1e-2).passed


def test_near_ties_free_only_their_own_elements():
    expected = Expectation(np.array([4, 9]), extremes=(np.array([2, 9]), np.array([4, 9])))
    assert compare(np.array([2, 9]), expected, 0).near_ties == 1
    assert not compare(np.array([5, 9]), expected, 0).passed
    assert not compare(np.array([4, 8]), expected, 0).passed


def test_random_values_are_compared_by_their_distribution():
    one, other = np.random.default_rng(1).random((2, 4096))
    expected = Expectation(one, samples=4096)
    assert compare(other, expected, 1e-2).passed
    assert not compare(other * 0.8, expected, 1e-2).passed
    assert not compare(np.full(4096, 0.5), expected, 1e-2).passed
    assert not compare(np.append(other[1:], np.nan), expected, 1e-2).passed
