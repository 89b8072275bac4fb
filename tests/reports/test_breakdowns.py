"""What differs between groups, what is rising, and the stars."""

from random import Random

import openpyxl
import pandas
import pytest
from scipy.stats import fisher_exact

from hier_hf import InputError, predict
from hier_hf.reports.differences import find_differences
from hier_hf.reports.page import Breakdown, Tally
from hier_hf.runs.breakdowns import RatingColumn, stars_in

BY = [Breakdown("product", list("abcd")), Breakdown("date", list("123456"), is_trend=True)]
ISSUES = [f"fault {number}" for number in range(10)]


def tally_of(seed, chance):
    generator, tally = Random(seed), Tally()
    for _ in range(1200):
        groups = tuple(generator.choice(column.groups) for column in BY)
        tally.add(groups, [issue for issue in ISSUES if generator.random() < chance(issue, *groups)])
    return tally


def test_chance_alone_is_seldom_told_though_hundreds_of_comparisons_are_made():
    found = [find_differences(tally_of(seed, lambda *_: 0.1), BY, ISSUES) for seed in range(20)]
    assert {comparisons for _, comparisons in found} == {10 * (4 + 5 + 4 * 5)}
    assert sum(bool(differences) for differences, _ in found) <= 2


def test_rise_in_one_product_is_found_with_its_start():
    tally = tally_of(
        0, lambda issue, product, date: 0.5 if (issue, product) == ("fault 3", "b") and date > "4" else 0.05
    )
    [surest, *others], _ = find_differences(tally, BY, ISSUES)
    assert (surest.label, surest.within, surest.group) == ("fault 3", "b", "5")
    assert {one.label for one in others} == {"fault 3"}
    table = [[side.part, side.whole - side.part] for side in (surest.high, surest.low)]
    assert surest.p_value == pytest.approx(fisher_exact(table, alternative="greater").pvalue)


def test_stars_are_read_as_stores_write_them():
    cells = [4, "4.0", "4,5", "4/5", "4.0 out of 5 stars", "1 Star", "★★☆☆☆", "", "good", None]
    assert list(map(stars_in, cells)) == [4, 4, 4.5, 4, 4, 1, 2, None, None, None]


def rating_of(columns, name=None):
    rating = RatingColumn(name)
    for row in pandas.DataFrame(columns).to_dict("records"):
        rating.see(row)
    return rating.settle(columns)


def test_rating_is_found_only_where_a_column_is_plainly_stars():
    assert rating_of({"Star rating": ["5", "", "1"], "quantity": [1, 2, 3]}) == ("Star rating", 5)
    for unclear in (
        {"rating": [9, 2]},
        {"stars": [1, 5], "rating": [2, 3]},
        {"start": [1, 2]},
        {"rating": ["PG", "5"]},
    ):
        assert rating_of(unclear) is None
    assert rating_of({"nps": [9, 2]}, "nps") == ("nps", 10)
    with pytest.raises(InputError, match='"nps", which holds "high"'):
        rating_of({"nps": [9, "high"]}, "nps")


def test_workbook_has_a_summary_whose_counts_are_those_of_its_results(run, tmp_path):
    reviews = pandas.DataFrame(
        {"text": ["=Fine soup.", "Cold soup.", "Rude staff."], "aspect": ["soup", "soup", "staff"]}
    )
    reviews = reviews.assign(stars=[5, 1, 3], shop=["a", "a", "b"])
    table = predict(run, reviews, tmp_path / "out.xlsx", by=["shop"])
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert book.sheetnames == ["results", "summary"]
    rows = list(book["summary"].values)
    header = next(row for row in rows if row[0] == "kind")
    lines = [dict(zip(header, row, strict=True)) for row in rows[rows.index(header) + 1 :]]
    groups = table.groupby(["kind", "category"])
    assert lines and {
        (one["kind"], one["category"]): (one["reviews"], one["stars with"], one["shop: a"]) for one in lines
    } == {key: (len(own), own["stars"].mean(), sum(own["shop"] == "a")) for key, own in groups}
    assert all(cell.data_type != "f" for row in book["summary"].iter_rows() for cell in row)
