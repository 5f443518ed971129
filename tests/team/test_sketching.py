"""Every kind of chart has a still picture."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from segmentry.skills.team.analysis.charting import Chart
from segmentry.skills.team.analysis.sketching import sketch

X, MEASURE = {"column": "shop"}, {"aggregate": "total", "column": "sales"}
LEVELS = ["<b>$a$</b>", "東京", "_other"]
ROWS = pd.DataFrame({"x": LEVELS * 2, "y": [3, 2, 1, 5, 4, 6], "colour": ["p"] * 3 + ["q"] * 3})
DAYS = pd.date_range("2024-01-01", periods=6, freq="MS")
MANY = pd.DataFrame(np.random.default_rng(0).random((50, 3)), columns=["x", "y", "colour"])


@pytest.mark.parametrize(
    "kind, parts, points, labels",
    [
        ("bar", {"x": X, "measure": MEASURE, "colour": "kind"}, ROWS, [*LEVELS, "q"]),
        ("line", {"x": X, "measure": MEASURE}, ROWS.assign(x=DAYS, colour=LEVELS * 2), LEVELS),
        ("pie", {"x": X, "measure": MEASURE}, ROWS[:3], ["東京 (33%)"]),
        ("scatter", {"x": X, "y": "sales"}, ROWS, LEVELS),
        ("scatter", {"x": X, "y": "sales", "colour": "age"}, MANY, ["age"]),
        ("histogram", {"x": X}, ROWS[["x", "colour"]], LEVELS),
        ("histogram", {"x": X}, pd.DataFrame({"x": DAYS}), ["2024-03"]),
        ("box", {"y": "sales"}, ROWS[["y"]], ["sales"]),
        ("box", {"x": X, "y": "sales"}, ROWS, ["東京, q"]),
        ("heatmap", {}, MANY.corr(), ["colour"]),
        ("heatmap", {"x": X, "measure": MEASURE, "colour": "kind"}, ROWS[:5], [*LEVELS, "kind"]),
    ],
)
def test_a_picture_has_its_title_and_labels_as_text(kind, parts, points, labels, tmp_path):
    chart = Chart(kind=kind, **parts)
    sketch(chart, points, tmp_path / "chart.svg")
    texts = ElementTree.parse(tmp_path / "chart.svg").iter("{http://www.w3.org/2000/svg}text")
    assert {chart.title, *labels} <= {(text.text or "").strip() for text in texts}
