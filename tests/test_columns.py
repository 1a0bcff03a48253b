"""Mixed tables: the kinds of column, the roles of columns, and the files about classes."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from support import write, write_images
from wmmd_caffe_compat import InputError
from wmmd_caffe_compat.adapting.backbones import choose_backbone, load_backbone, read_new
from wmmd_caffe_compat.data.samples import (
    ColumnRoles,
    as_samples,
    read_domains,
    read_labelled,
    read_proportions,
    read_samples,
)
from wmmd_caffe_compat.data.tables import delimited, limits
from wmmd_caffe_compat.formats.tables import write_csv

ROWS = 60


def patients(seed=0):
    rng = np.random.default_rng(seed)
    days = pd.to_timedelta(rng.integers(0, 800, ROWS), "D")
    table = pd.DataFrame(
        {
            "patient_id": 5000 + 7 * rng.permutation(ROWS),
            "income": (9000 * rng.random(ROWS)).round(2),
            "city": rng.choice(["Zürich", "Paris, TX", "NA2"], ROWS),
            "smoker": rng.random(ROWS) < 0.4,
            "seen": pd.Timestamp("2022-01-01") + days,
            "label": rng.choice(["sick", "well"], ROWS),
        }
    )
    table.loc[[3, 9], "income"] = np.nan
    return table


def encoded(source, target=None, new=None):
    samples = as_samples(pd.DataFrame(source)), target and as_samples(pd.DataFrame(target))
    description = json.loads(json.dumps(choose_backbone(*samples).describe(), allow_nan=False))
    return load_backbone(description, Path()).encode(
        as_samples(pd.DataFrame(new or target or source))
    )


def save_with_title(table, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["Ward 3"]]).to_excel(book, header=False, index=False)
        table.to_excel(book, startrow=2, startcol=1, index=False)


SAVERS = {
    "plain.csv": lambda x, path: x.to_csv(path, index=False),
    "packed.csv.gz": lambda x, path: x.to_csv(path, index=False),
    "indexed.tsv": lambda x, path: x.to_csv(path, sep="\t"),
    "tabs.txt": lambda x, path: x.to_csv(path, sep="\t", index=False, na_rep="#N/A"),
    "german.csv": lambda x, path: x.to_csv(
        path, sep=";", decimal=",", date_format="%d.%m.%Y", index=False, encoding="utf-8-sig"
    ),
    "american.csv": lambda x, path: x.to_csv(
        path, date_format="%m/%d/%y", float_format="${:,.2f}".format, index=False
    ),
    "shouted.csv": lambda x, path: x.assign(
        city=x.city.str.upper(), smoker=x.smoker.map({True: "YES", False: "no"})
    ).to_csv(path, date_format="%d %B %Y", index=False, lineterminator="\r\n"),
    "book.xlsx": save_with_title,
    "columns.parquet": lambda x, path: x.to_parquet(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_rows_as_source_target_and_new_input(name):
    table = patients()
    SAVERS["plain.csv"](table, "clean.csv")
    SAVERS[name](table, name)
    days = (table.seen - pd.Timestamp(0)).dt.days
    waves = [wave(2 * np.pi * days / x) for x in (7, 365.2425) for wave in (np.sin, np.cos)]
    income = table.income.fillna(table.income.median()), table.income.isna()
    expected = np.column_stack([*income, pd.get_dummies(table.city), table.smoker, *waves, days])
    for source, target in ((name, "clean.csv"), ("clean.csv", name)):
        task = read_domains(source, target)
        backbone = choose_backbone(task.source, task.target)
        for samples in (task.source, task.target, *read_new([target], backbone)):
            np.testing.assert_allclose(backbone.encode(samples), expected.astype(float), atol=1e-3)
        assert task.class_names[task.target_classes].tolist() == table.label.tolist()
        assert task.target.labels is None
        assert "Left out, as it only numbers the rows: patient_id." in backbone.notes()


def test_new_rows_are_matched_by_name_and_need_only_the_columns_in_use():
    patients().to_csv("s.csv", index=False)
    source = read_domains("s.csv", None).source
    backbone = choose_backbone(source, None)
    new = patients()[["seen", "smoker", "city", "income"]].rename(columns=str.title).assign(more=1)
    new[:1].to_csv("new.csv", index=False)
    (samples,) = read_new(["new.csv"], backbone)
    np.testing.assert_array_equal(backbone.encode(samples), backbone.encode(source.take([0])))
    with pytest.raises(InputError, match="lacks the source's column 'city'.*'Cityy'"):
        backbone.encode(as_samples(new.rename(columns={"City": "Cityy"})))
    assert source.shown([3, 0]).city.tolist() == patients().city[[3, 0]].tolist()


def test_unseen_categories_and_gaps():
    source = {"a": ["u"] * 6 + ["v"] * 2, "b": [*"uuuvvvxy"], "c": [1.0, 2, 3, 4, 5, 6, 7, 9]}
    rows = encoded(source, {"a": ["w", None], "b": ["w", "V"], "c": [None, 2]})
    assert rows.tolist() == [[0.75, 0.25, 0, 0, 1, 4.5], [0.75, 0.25, 0, 1, 0, 2]]


def test_later_dates_keep_only_what_comes_round_again():
    days = pd.date_range("2024-01-01", periods=28, tz="Asia/Tokyo")
    source, later = {"day": days}, {"day": days + pd.Timedelta(weeks=30)}
    np.testing.assert_allclose(encoded(source, later), encoded(source, later, source), atol=1e-5)
    assert encoded(source, later).shape == (28, 2)
    for counts in (45292 + np.arange(28), 1704067200 + 86400 * np.arange(28)):
        np.testing.assert_array_equal(encoded({"date": counts}), encoded(source))
        np.testing.assert_array_equal(encoded(source, new={"day": counts}), encoded(source))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "2,000", "(3)"], [1234.5, 2000, -3]),
        (["1.234,5", "2.000", "3-"], [1234.5, 2000, -3]),
        (["1 234,5", "−2", "３"], [1234.5, -2, 3]),
        (["12%", "0.5 %", "1e2"], [0.12, 0.005, 100]),
        ([f"{x},5 kg" for x in range(12)], np.arange(12) + 0.5),
        (pd.to_timedelta([1, 2], "min"), [60, 120]),
        (["<5", "€7", "9+"], [5, 7, 9]),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    np.testing.assert_allclose(encoded({"a": cells})[:, 0], values)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (["01/02/2024", "03/04/2024"], None, "row 1, column 'a': '01/02/2024' may have the day"),
        (["13/02/2024", "02/13/2024"], None, "has the day first, but"),
        (["1,5", "2.5"], None, "has a decimal comma, but"),
        ([1.5, 2.5], ["1.5 kg", "2 kg"], "'1.5 kg' is not a number.*--drop"),
        (["k", "k"], None, "no column is left"),
    ],
)
def test_unclear_columns_are_refused(source, target, message):
    with pytest.raises(InputError, match=message):
        encoded({"a": source}, target and {"a": target})


def test_a_stray_word_counts_as_empty_and_is_named(caplog):
    rows = encoded({"a": np.arange(21) / 2}, {"a": ["1"] * 20 + ["ill"]})
    assert rows[-2:, 0].tolist() == [1, 5]
    assert "row 21, column 'a': 'ill' is not a number" in caplog.text


def test_a_column_that_turns_to_codes_in_a_later_block(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 256)
    write("s.csv", "code,label\n" + "250,p\n41.5,q\n" * 99 + "V57,p\nE8,p\nV1,q\n" * 9)
    table = read_samples("s.csv", labelled=True).table
    assert table.words("code").tolist() == ["250", "41.5"] * 99 + ["V57", "E8", "V1"] * 9


def test_a_table_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MEMORY_SHARE", 1 << 40)
    with gzip.open("s.csv.gz", "wt") as file:
        file.write("a,label\n" + "1,p\n2,q\n" * 999)
    with pytest.raises(InputError, match="s.csv.gz: its cells are over the limit"):
        read_samples("s.csv.gz")


def domains(source, target, **roles):
    return read_domains(
        str(write("s.csv", source)), str(write("t.csv", target)), ColumnRoles(**roles)
    )


POINTS = "x,y,cluster\n" + "".join(f"{i / 2},{i % 7},{i % 2}\n" for i in range(30))
TICKETS = "class,fare,survived\n" + "".join(f"{i % 3},{i / 2},0{i % 2}\n" for i in range(30))


def test_the_label_is_found_where_it_is_clear():
    assert domains(POINTS, "x,y\n1,2\n3,4").class_names.tolist() == ["0", "1"]
    task = domains(TICKETS, TICKETS, label="Survived", drop=["fare"])
    assert (task.class_names.tolist(), task.target.table.names) == (["00", "01"], ["class"])
    for source, target in ((POINTS, POINTS), (TICKETS, "class,fare\n1,2\n2,3")):
        with pytest.raises(InputError, match="could each be the label.*--label"):
            domains(source, target)
    with pytest.raises(InputError, match="no column 'fair' for --drop"):
        domains(TICKETS, TICKETS, label="class", drop=["fair"])


def test_labels_keep_the_sources_spelling_and_only_score_the_target():
    task = domains("a,label\n1,1.0\n2,2.0\n3,1.0\n4,2", "a,label\n1,1\n2,\n3,2.0\n4,7")
    assert task.class_names.tolist() == ["1.0", "2"]
    assert task.target_classes.tolist() == [0, -1, 1, -1]
    assert task.target.rows.tolist() == [[1], [2], [3], [4]]


def test_headers_of_numbers_and_tables_without_one():
    body = "".join(f"0.{i},0.5,0.{9 - i},0.1,0.2{i}\n" for i in range(8))
    source = "400,450,500,550,600,label\n" + body.replace("\n", ",p\n") + body.replace("\n", ",q\n")
    for target in ("400,450,500,550,600\n" + body, body):
        assert len(domains(source, target).target) == 8
    assert len(read_samples(str(write("t.csv", "400,450,500,550,600\n" + body)))) == 8
    source = "label,T,t\n0,1.5,2.5\n1,3.5,4.5\n0,1,2"
    for target in ("0,1.5,2.5\n1,3.5,4.5", "t,T\n2.5,1.5\n4.5,3.5"):
        assert domains(source, target).target.rows.tolist() == [[1.5, 2.5], [3.5, 4.5]]
    with pytest.raises(InputError, match="not clear which"):
        domains("id,a,b,label\nu,1,2,0\nv,3,4,1\nw,5,6,0", "1,2.5,0\n2,3.5,1")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (",kg,cm\nu,1,2\nv,3,4", "line 2 has words such as 'kg'"),
        (",kg,\nu,1,2\nv,3,4", "line 2 has words such as 'kg'"),
        (",-,-\nu,1,2\nv,3,4", "line 2 holds no value"),
        ("u,1,2\nv,3,4\nTotal,4,6", "line 4 is a row of totals"),
        ("u,1,2\nid,a,b\nv,3,4", "line 3 repeats the header"),
        ("u,1,2\nv,3,4\n\nSource: our ward,,", "line 5 is a note"),
    ],
)
def test_rows_that_are_no_samples_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        domains("id,a,b,label\nu,1,2,0\nv,3,4,1\nw,5,6,0", "id,a,b\n" + rows)


def test_an_empty_text_keeps_its_row():
    texts = ["", "one; two, three", "", 'a "b"\nc']
    target = pd.DataFrame({"text": texts}).to_csv(index=False)
    assert (
        domains("text,label\na b,p\nc d,q\ne f,p", target).target.table.words("text").tolist()
        == texts
    )


def test_file_names_are_images_only_where_there_is_nothing_else():
    table = "id,a,label\n1.jpg,1,p\n2.jpg,2,q\n3.jpg,3,p"
    assert domains(table, table).target.rows.tolist() == [[1], [2], [3]]
    paths, _ = write_images("images", 3)
    listed = "".join(f"{path},{label}\n" for path, label in zip(paths, "pqp", strict=True))
    task = domains("file,label\n" + listed, listed)
    assert (
        task.source.images.paths
        == task.target.images.paths
        == [str(Path(x).absolute()) for x in paths]
    )


def test_several_sources_are_all_used():
    write("a.csv", "a,b,label\n1.5,2,1\n3,4,2\n")
    write("b.csv", "label;B;A\n1.0;6;5,5\n3.0;8;7\n")
    np.savez("c", x=[[9, 10]], y=[2])
    task = read_domains(["a.csv", "b.csv", "c.npz"], None)
    assert task.source.rows.tolist() == [[1.5, 2], [3, 4], [5.5, 6], [7, 8], [9, 10]]
    assert task.source_classes.tolist() == [0, 1, 0, 2, 1]


def test_arrays():
    images = np.random.default_rng(0).integers(0, 255, (5, 28, 28, 4), np.uint8)
    np.savez("rgba", x=images)
    np.testing.assert_array_equal(read_samples("rgba.npz").rows, images[..., :3])
    with pytest.raises(InputError, match="cannot tell the channels"):
        as_samples(images[..., :2])
    gaps = as_samples([[1, 5], [np.nan, 6], [3, 7]])
    assert choose_backbone(gaps, None).encode(gaps).tolist() == [[1, 5, 0], [2, 6, 1], [3, 7, 0]]
    with pytest.raises(ValueError, match="Reshape your data"):
        as_samples(np.ones(3))
    with pytest.raises(TypeError, match="[Ss]parse"):
        as_samples(sparse.eye(3).tocsr())


def test_a_review_as_a_spreadsheet_saved_it():
    ids, classes = ["007", "=a", "7", "0012", "x"], ["-cold", "true"]
    write_csv(Path("r.csv"), ["id", "label", "note"], [("007", "TRUE", ""), ("=a", "-cold", "")])
    write("r.csv", "\ufeff" + (Path("r.csv").read_text() + "7,,\n12,true,\n").replace(",", ";"))
    assert read_labelled("r.csv", ids, classes).tolist() == [1, 0, -1, 1, -1]
    faults = {
        "y,true": "line 2, column 'id': 'y' is no row",
        "x,ture": "'ture' is no class",
        "x,true\nx,-cold": "another label",
        "x,": "no row has a label",
    }
    for rows, message in faults.items():
        with pytest.raises(InputError, match=message):
            read_labelled(write("r.csv", f"id,label\n{rows}"), ids, classes)


def test_proportions_as_shares_percentages_or_counts():
    for b, a in (("0.75", "0.25"), ("75%", "25 %"), ("30", "10"), ("0,75", "0,25")):
        path = write("p.csv", f"Label;Proportion\nb;{b}\na;{a}\n")
        assert read_proportions(path, ["a", "b"]).tolist() == [0.25, 0.75]
    faults = {"a,1": "no row for b", "a,.2\nb,.3": "add up to 0.5", "a,-1\nb,2": "0 or more"}
    for rows, message in faults.items():
        with pytest.raises(InputError, match=message):
            read_proportions(write("p.csv", f"label,proportion\n{rows}"), ["a", "b"])
