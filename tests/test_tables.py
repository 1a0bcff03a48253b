"""Feature tables as people save them."""

from pathlib import Path

import numpy as np
import pytest

from support import write
from wmmd_caffe_compat import InputError
from wmmd_caffe_compat.data.samples import read_domains, read_samples

CLEAN = "id,a,b,label\nr1,1.5,2,cat\nr2,-3,4e1,dog\nr3,0,1,cat\n"
FORMS = {
    "clean": CLEAN,
    "bom-crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank-rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal-comma": CLEAN.replace(",", ";").replace(".", ","),
    "title": "Measurements, May\n\n" + CLEAN,
    "padded-title": "Measurements,,,\n" + CLEAN,
    "capitals-spaces": CLEAN.replace("id,a,b,label", "ID,A,B,Label").replace(",", " , "),
    "quoted": "\n".join(",".join(f'"{x}"' for x in line.split(",")) for line in CLEAN.split()),
    "trailing": CLEAN.replace("\n", ",\n"),
    "label-first": "class,a,b\ncat,1.5,2\ndog,-3,40\ncat,0,1",
    "pandas": ",0,1,label\n0,1.5,2,cat\n1,-3,40,dog\n2,0,1,cat",
    "bare": "1.5,2,cat\n-3,40,dog\n0,1,cat",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form):
    Path("t.csv").write_bytes(FORMS[form].encode())
    samples = read_samples("t.csv", labelled=True)
    assert samples.rows.tolist() == [[1.5, 2], [-3, 40], [0, 1]]
    assert samples.labels.tolist() == ["cat", "dog", "cat"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("0,1,2\n3,4,1\n5,6,2", "line 1 could be a header or a row"),
        ("1.5,NA,cat\n-3,40,dog\n0,1,cat", "line 1, column 2"),
        ("a,b,label\n", "no rows"),
        (CLEAN.replace("-3", ""), "line 3, column 'a'"),
        (CLEAN.replace("-3", "NaN"), "line 3, column 'a'"),
        (
            "a\tlabel\n870\tp\n1,200\tq\n9\tp",
            "line 3, column 'a': '1,200' may have a decimal comma",
        ),
        (CLEAN.replace("r2,", ""), "line 3 has 3 cells"),
        (CLEAN.replace("dog", ""), "line 3 has no label"),
        (CLEAN.replace("dog", "cat"), "only the class 'cat'"),
        (CLEAN.replace("1,cat", "1,Cat"), "'Cat' and 'cat' look alike"),
        ("a,kind,sort\n1,p,x\n2,q,y\n3,p,y", "kind, sort could each be the label.*--label"),
        (CLEAN.replace("b,label", "y,class"), "could each be the label"),
    ],
)
def test_faults_name_their_place(text, message):
    with pytest.raises(InputError, match=f"t.csv: .*{message}"):
        _ = read_samples(str(write("t.csv", text)), labelled=True).rows


def test_target_columns_are_matched_by_name():
    write("s.csv", CLEAN)
    task = read_domains("s.csv", str(write("t.csv", "B,a\n1,2\n3,4")))
    np.testing.assert_array_equal(task.target.rows, [[2, 1], [4, 3]])
    with pytest.raises(InputError, match="lacks the source's column 'b'"):
        read_domains("s.csv", str(write("t.csv", "a,c\n1,2\n3,4")))


def test_a_class_named_like_a_heading_is_no_header():
    samples = read_samples(str(write("t.csv", "1,2,y\n3,4,n\n5,6,y")), labelled=True)
    assert samples.labels.tolist() == ["y", "n", "y"]
