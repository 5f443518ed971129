import json

from segmentry.skills.segmentation.personas import separability


def test_a_classifier_that_fails_costs_only_its_score(segment, blobs, monkeypatch):
    def broken(seed):
        raise OSError("libomp.dylib was not found")

    monkeypatch.setitem(separability.MODELS, "xgboost", broken)
    result = segment(blobs, classifier="xgboost")
    assert result.status == "approved"
    assert sorted(result.assignments.segment.value_counts()) == [30, 50, 70]
    stored = json.loads((result.folder / "result.json").read_text())
    assert stored["cv_f1_macro"] is stored["classifier"]["cv_accuracy"] is None
    assert [attempt["cv_f1_macro"] for attempt in stored["run_history"]] == [None]
    assert any("F1 is unavailable" in w and "libomp" in w for w in result.warnings)
    assert "F1 is unavailable: the classifier" in (result.folder / "report.html").read_text()
    assert segment(blobs, previous=result.folder, classifier="random_forest").cv_f1_macro == 1
