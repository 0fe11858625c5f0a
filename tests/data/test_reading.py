"""Labels, categories, ids and missing values."""

import pytest

from ramp_models.data import read


def rows(header, *columns):
    lines = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
    return "\n".join([header, *lines] if header else lines)


SIZES = [0.5, 1.5, 0.25, 3.5, 2.5, 1.25]
CLASSES = [0, 1, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("labels", "options", "y"),
    [
        (["b", "a", "b"], {}, [1, -1, 1]),
        (["Yes", "no", "YES"], {}, [1, -1, 1]),
        (["10", "9", "10.0"], {}, [1, -1, 1]),
        (["+1", "-1", "1"], {}, [1, -1, 1]),
        (["b", "a", "b"], {"positive": " A"}, [-1, 1, -1]),
        (["2.0", "4.0", "2.0"], {"positive": 2}, [1, -1, 1]),
        (["a", "b", "c"], {"positive": "b"}, [-1, 1, -1]),
        (["20", "21", "21.5"], {"threshold": 21}, [-1, -1, 1]),
    ],
)
def test_the_positive_class(write, labels, options, y):
    assert read(write(rows("x,outcome", SIZES[:3], labels)), **options).y.tolist() == y


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("aaa", {}, "one class only"),
        ("abc", {}, "3 values .*--positive"),
        ("123", {}, "--threshold"),
        ("aba", {"positive": "c"}, "no label is 'c'"),
        ("123", {"threshold": 3}, "one side of the threshold"),
        ("aba", {"threshold": 1}, "line 2 has 'a'"),
        ("121", {"threshold": 1, "positive": 1}, "not both"),
        ("aba", {"label": "z"}, "no column 'z'.*'x', 'outcome'"),
        ("aba", {"label": 0}, "no column 0"),
        ("aba", {"missing": "fill"}, "'error' or 'drop'"),
    ],
)
def test_faulty_labels_and_options(write, labels, options, message):
    with pytest.raises(ValueError, match=message):
        read(write(rows("x,outcome", SIZES[:3], labels)), **options)


@pytest.mark.parametrize("label", ["sick", "SICK", 1, "1"])
def test_columns_go_by_name_or_number(write, label):
    dataset = read(write(rows("sick,a,b", CLASSES, SIZES, SIZES)), label=label, drop="a")
    assert dataset.feature_names == ["b"]
    assert dataset.y.tolist() == [-1, 1, -1, 1, 1, -1]


def test_a_column_called_label_is_not_passed_over_for_the_last(write):
    with pytest.raises(ValueError, match="--label label or --label smoker"):
        read(write(rows("label,size,smoker", CLASSES, SIZES, "ynynyn")))


@pytest.mark.parametrize(("header", "gap"), [("size,smoker,outcome", ""), (None, "?")])
def test_an_empty_label_column_is_not_replaced_by_its_neighbour(write, header, gap):
    with pytest.raises(ValueError, match="No row is complete"):
        read(write(rows(header, SIZES, CLASSES, [gap] * 6)))


def test_text_is_one_hot_coded(write):
    dataset = read(write(rows("colour,size,label", ["red", "blue", " red"], SIZES[:3], "aba")))
    assert dataset.feature_names == ["colour=blue", "colour=red", "size"]
    assert dataset.X.tolist() == [[0, 1, 0.5], [1, 0, 1.5], [0, 1, 0.25]]


@pytest.mark.parametrize("cells", [["1", "2", "oops"], ["$1", "$2", "$1"], ["5%", "5%", "7%"], ["8 kg"] * 3, "1-1"])
def test_numbers_in_text_are_never_coded_unasked(write, cells):
    path = write(rows("a,label", cells, "aba"))
    with pytest.raises(ValueError, match=r"line \d has .* in column 'a'.*--categorical a"):
        read(path)
    assert read(path, categorical="a").X.shape == (3, len(set(cells)))


@pytest.mark.parametrize("cells", [["A11", "A12", "A11"], ["10-19", "20-29", "10-19"], ["1st", "2nd", "1st"]])
def test_codes_with_digits_are_categories(write, cells):
    assert read(write(rows("a,label", cells, "aba"))).X.tolist() == [[1, 0], [0, 1], [1, 0]]


def test_text_that_never_repeats_is_not_coded_unasked(write):
    with pytest.raises(ValueError, match="--drop name"):
        read(write(rows("name,size,label", "uvwxyz", SIZES, CLASSES)))


@pytest.mark.parametrize("cell", ["inf", "1e999"])
def test_infinite_values_are_refused(write, cell):
    with pytest.raises(ValueError, match=r"line 3 .* column 'a', which is not finite"):
        read(write(rows("a,label", [1, cell, 2], "aba")))


@pytest.mark.parametrize("gap", ["?", "NA", "", " ?", "nan"])
def test_missing_values_are_named_and_dropped_only_on_request(write, gap):
    path = write(f"a,b,label\n1,u,x\n\n{gap},u,x\n2,{gap},y\n3,u,{gap}\n4,u,y\n")
    with pytest.raises(ValueError, match=r"lines 4, 5, 6.*--missing drop"):
        read(path)
    dataset = read(path, missing="drop")
    assert dataset.X.tolist() == [[1, 1], [4, 1]]
    assert "lines 4, 5, 6" in dataset.description


def test_a_row_with_every_value_missing_is_not_taken_for_a_blank_one(write):
    with pytest.raises(ValueError, match="line 3"):
        read(write("a,label\n1,x\nNA,NA\n2,y\n"))


@pytest.mark.parametrize(
    ("header", "ids"), [(None, [1000025, 1002945, 63375, 1015425, 1016277, 1017023]), ("No,size,label", range(1, 7))]
)
def test_a_column_that_looks_like_an_id_needs_a_decision(write, header, ids):
    path = write(rows(header, ids, SIZES, CLASSES))
    with pytest.raises(ValueError, match=r"looks like an id.*--drop .*--keep"):
        read(path)
    assert read(path, drop=1).X.ravel().tolist() == SIZES
    assert read(path, keep=1).X[:, 0].tolist() == list(ids)


def test_a_measurement_called_id_stays(write):
    assert read(write(rows("id,od,label", SIZES, SIZES, CLASSES))).feature_names == ["id", "od"]


def test_the_description_says_what_was_read(write):
    dataset = read(write("Trial\n" + rows("id,size,sex,outcome", range(6), SIZES, "fmfmff", CLASSES)))
    assert dataset.description.splitlines() == [
        "read       points.csv (separated by commas): 6 rows, 3 features",
        "label      'outcome': positive class '1' (3 rows), negative class '0' (3 rows)",
        "one-hot    'sex'",
        "left out   line 1, a title: 'Trial'",
        "left out   'id', which names the rows (--keep id uses it)",
    ]


def test_a_column_of_gaps_is_blamed_rather_than_the_rows_or_the_label(write):
    notes = ["?", 1.5, "?", 2.5, "?", "?", "?", "?"]
    path = write("size,note,label\n" + "".join(f"{k}.5,{note},{'xy'[k % 2]}\n" for k, note in enumerate(notes)))
    for missing in ("error", "drop"):
        with pytest.raises(ValueError, match=r"\. Use --drop note, which keeps all 8 rows$"):
            read(path, missing=missing)
    assert read(path, drop="note").lines.tolist() == list(range(2, 10))


def test_categories_that_look_alike_are_pointed_out(write):
    rows = "".join(f"{colour},{k % 2}\n" for k, colour in enumerate(["red", "Red", "red.", "blue"] * 3))
    assert "'Red', 'red', 'red.' look alike" in read(write("colour,ripe\n" + rows)).description
