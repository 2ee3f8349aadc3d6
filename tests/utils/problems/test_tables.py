"""Tables and labels are converted correctly, or rejected with the invalid entry's location."""

import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lecture_utils as lu
from lecture_utils.datasets import standardize

CSV = """name,age,dose,city,outcome
ann,30,0.5,Oslo,low
bob,40,1.5,Rome,high
cy,50,1.0,Oslo,high
di,80,3.0,Bern,low
"""
FRAME = pd.read_csv(io.StringIO(CSV), index_col="name")
X, Y = FRAME[["age", "dose"]], FRAME["outcome"]
DATES = pd.to_datetime(["2020-01-01", "2020-01-02", None, "2020-01-01"])
MODELS = lu.Logistic, lu.Network
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "y",
    [
        *(
            container(["a", "b", missing, "a"])
            for missing in (np.nan, np.float32("nan"), None, pd.NA, pd.NaT)
            for container in (list, pd.Series, lambda y: np.array(y, dtype=object))
        ),
        ["a", "b", np.ma.masked, "a"],
        [["a"], ["b"], [np.nan], ["a"]],
        np.ma.masked_equal([0, 1, -1, 1], -1),
        np.ma.masked_equal(["a", "b", "?", "a"], "?"),
        pd.Series(["a", "b", None, "a"], dtype="string"),
        pd.Series(["a", "b", None, "a"], dtype="category"),
        pd.Series([0, 1, None, 0], dtype="Int64"),
        pd.Series([True, False, None, True], dtype="boolean"),
        DATES.to_numpy(),
        pd.Series(DATES.tz_localize("UTC")),
    ],
)
def test_a_missing_label_is_reported_with_its_index(model, y):
    with pytest.raises(ValueError, match=r"^y must hold a label .* at index \[2"):
        model(np.eye(4), y)
    with pytest.raises(ValueError, match=r"^y must hold a label .* at index \[2"):
        model(np.eye(2), ["a", "b"]).on(np.ones((4, 2)), y)


def test_an_invalid_label_in_a_series_is_reported_with_its_row_name():
    with pytest.raises(ValueError, match=r"missing .*\(row 'bob', column 'outcome'\)"):
        lu.Logistic(X, Y.where(Y == "low"))
    with pytest.raises(ValueError, match=r"has 'mid' .*\(row 'bob', column 'outcome'\)"):
        lu.Logistic(X, Y).on(X, Y.replace("high", "mid"))
    with pytest.raises(ValueError, match="^y must hold labels of one type, but has int, str"):
        lu.Logistic(X, np.array([1, "a", 1, "a"], dtype=object))


@pytest.mark.parametrize("read", [standardize, lambda X: lu.Network(X, Y)])
@pytest.mark.parametrize(
    ("column", "row"),
    [
        ([1, 2, np.nan, 4], "cy"),
        ([1, 2, np.inf, 4], "cy"),
        (pd.array([1, 2, None, 4], dtype="Int64"), "cy"),
        (pd.array([True, False, None, True], dtype="boolean"), "cy"),
        (["1", "2", "1,5", "4"], "cy"),
        ([1, 2, pd.NA, 4], "cy"),
        ([1, 2, 10**400, 4], "cy"),
        (pd.Categorical(["a", "b", "a", "b"]), "ann"),
        (DATES, "ann"),
        (DATES.tz_localize("UTC"), "ann"),
        (DATES - DATES[0], "ann"),
        (DATES.to_period("D"), "ann"),
    ],
)
def test_an_invalid_data_frame_cell_is_reported_with_its_row_and_column_names(read, column, row):
    frame = X.assign(other=pd.Series(column, X.index, getattr(column, "dtype", object)))
    for table in frame, frame[["other"]]:
        with pytest.raises(ValueError, match=rf"^X must .*\(row '{row}', column 'other'\)"):
            read(table)


@SEEDED
@given(
    shape=st.tuples(st.integers(1, 4), st.integers(1, 4)),
    flat_index=st.integers(0, 15),
    entry=st.sampled_from(
        [None, np.nan, -np.inf, "n/a", "", pd.NA, pd.NaT, np.timedelta64(1, "ns"), np.complex64(1j)]
        + [np.datetime64("NaT", "ns"), np.datetime64(1, "ns"), 1j]
    ),
    container=st.sampled_from([list, lambda rows: np.array(rows, dtype=object)]),
)
def test_an_invalid_entry_is_reported_with_its_row_and_column(shape, flat_index, entry, container):
    row, column = divmod(flat_index % np.prod(shape).item(), shape[1])
    rows = np.full(shape, 0.5).tolist()
    rows[row][column] = entry
    with pytest.raises(ValueError, match=rf"^X must .*\(row {row}, column {column}\)"):
        lu.LeastSquares(container(rows), np.zeros(shape[0]))


@pytest.mark.parametrize(
    "table",
    [
        np.ma.masked_equal([[1, 2], [3, 4]], 3),
        list(np.ma.masked_equal([[1, 2], [3, 4]], 3)),
        sparse.csc_array([[0, 2], [np.nan, 4]]),
    ],
)
def test_an_invalid_masked_or_sparse_entry_is_reported_with_its_index(table):
    with pytest.raises(ValueError, match=re.escape("at index [1, 0] (row 1, column 0)")):
        lu.LeastSquares(table, [0, 1])


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "timedelta64[D]", complex])
def test_dates_durations_and_complex_numbers_are_not_real_numbers(dtype):
    values = np.array([1, 2]).astype(dtype)
    with pytest.raises(ValueError, match="^X must be real"):
        lu.LeastSquares(values[:, None], [0, 1])
    with pytest.raises(ValueError, match="^y must be real"):
        lu.LeastSquares(np.eye(2), values)


def test_numbers_written_as_text_are_parsed():
    assert_array_equal(lu.LeastSquares([["1.5", True]], ["2"]).X, [[1.5, 1]])


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pd.DataFrame.to_numpy, pd.DataFrame.convert_dtypes]
)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_dummy_columns_are_converted_to_floats(convert, is_sparse):
    table = convert(pd.get_dummies(FRAME[["age", "city"]], sparse=is_sparse))
    expected = np.array([[30, 0, 1, 0], [40, 0, 0, 1], [50, 0, 1, 0], [80, 1, 0, 0]])
    for model in MODELS:
        assert_array_equal(model(table, Y).X[:, :4], expected)
    assert_allclose(standardize(table), (expected - expected.mean(axis=0)) / expected.std(axis=0))


def test_standardize_zeroes_a_constant_column_of_a_list_or_a_sparse_table():
    rows = [[1, 0.1], [3, 0.1]]
    for table in rows, sparse.csr_array(rows):
        assert_array_equal(standardize(table), [[-1, 0], [1, 0]])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("prepare", [pd.DataFrame, standardize])
def test_held_out_columns_are_aligned_by_name(model, prepare):
    frame = X.assign(other=[1, 0, 0, 2])
    problem, rotated = model(prepare(frame), Y), prepare(frame[["dose", "other", "age"]])
    w = np.linspace(-0.1, 0.2, problem.dim)
    expected = model(np.asarray(prepare(frame)), list(Y)).value(w)
    for parent in problem, problem.on(rotated, Y), pickle.loads(pickle.dumps(problem)):
        assert_allclose(parent.on(rotated, Y).value(w), expected, rtol=1e-14)
    assert_allclose(problem.on(np.asarray(prepare(frame)), Y).value(w), expected, rtol=1e-14)
    assert b"pandas" not in pickle.dumps(problem)


def test_held_out_columns_that_cannot_be_aligned_raise_value_error():
    with pytest.raises(ValueError, match=re.escape("Missing: ['dose']. Extra: ['mg']")):
        lu.Logistic(X, Y).on(X.rename(columns={"dose": "mg"}), Y)
    problem = lu.Logistic(X[["age", "dose", "age"]], Y)
    assert_array_equal(problem.on(X[["age", "dose", "age"]], Y).X, problem.X)
    with pytest.raises(ValueError, match="duplicate names"):
        problem.on(X[["age", "age", "dose"]], Y)


def test_indexes_that_contradict_the_row_order_are_rejected():
    numbered = FRAME.reset_index()
    for features, targets in (
        (X, X["age"][::-1]),
        (X[:3], X["age"][1:]),
        (numbered[["dose"]], numbered["age"][::-1]),
        (standardize(numbered[["dose"]][::-1]), numbered["age"]),
    ):
        with pytest.raises(ValueError, match="^y must have the same index as X"):
            lu.LeastSquares(features, targets)


def test_rows_are_paired_by_position_after_one_index_is_reset():
    assert_array_equal(lu.LeastSquares(X.reset_index(drop=True), X["age"]).y, [30, 40, 50, 80])


@pytest.mark.parametrize("container", [pd.Categorical, pd.Series, pd.DataFrame])
def test_an_ordered_categorical_keeps_its_order(container):
    y = container(pd.Categorical(Y, ["low", "unused", "high"], ordered=True))
    problem = lu.Logistic(X, y)
    assert problem.labels.tolist() == ["low", "high"]
    assert_array_equal(problem.y, [-1, 1, 1, -1])
    assert_array_equal(problem.on(X[:2], ["high", "low"]).y, [1, -1])
    unordered = container(pd.Categorical(Y, ["low", "high"]))
    assert lu.Logistic(X, unordered).labels.tolist() == ["high", "low"]


@SEEDED
@given(order=st.permutations("abcde"), y=st.lists(st.sampled_from("abcde")))
def test_label_codes_index_the_labels(order, y):
    y = [*y, "a", "b"]
    network = lu.Network(np.ones((len(y), 1)), pd.Categorical(y, order, ordered=True))
    assert network.labels.tolist() == [label for label in order if label in y]
    assert network.labels[network.y].tolist() == y


def test_regression_targets_in_an_object_array_are_rejected():
    with pytest.raises(ValueError, match="^y must hold class labels"):
        lu.Network(X, FRAME.to_numpy()[:, 1])
