"""How well topics are found with k unknown, and what 100,000 texts cost.

python -m benchmarks.texts FOLDER [--many]

FOLDER holds text/stackoverflow.csv (Xu et al.), text/banking77.csv (PolyAI) and text/ag_news.csv
(Gulli), each with the columns `text` and `truth`. `--many` needs umap-learn, for BERTopic's recipe.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

import segmentry
from benchmarks.quality import show
from segmentry.skills.segmentation.texts.cleaning import meaning_of, shown
from segmentry.skills.segmentation.texts.embedding import embedder
from segmentry.tasks.embedding import embedding_for

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SETS = ("stackoverflow", "banking77", "ag_news")
MANY = 100_000


def quality(path: Path, scratch: str) -> dict[str, float]:
    table, figures = pd.read_csv(path), {}
    for name, embedding in (("TF-IDF", None), ("embedded", MODEL)):
        result = segmentry.segment(
            table[["text"]], embedding=embedding, outputs=scratch, checkpoint="auto"
        )
        figures[f"{name}, AMI"] = adjusted_mutual_info_score(
            table.truth, result.assignments.segment
        )
        figures[f"{name}, k"] = result.n_segments
    return {"classes": table.truth.nunique()} | figures


def many_texts(path: Path) -> pd.DataFrame:
    """The start of one title and the end of another, on the same subject."""
    titles, rng, rows = pd.read_csv(path), np.random.default_rng(0), []
    for truth, own in titles.text.str.split().groupby(titles.truth):
        pairs = rng.integers(0, len(own), (MANY // titles.truth.nunique(), 2))
        rows += [(" ".join(own.iloc[a][:6] + own.iloc[b][-6:]), truth) for a, b in pairs]
    return pd.DataFrame(rows, columns=["text", "truth"])


def cost(path: Path, scratch: Path) -> None:
    from sklearn.cluster import HDBSCAN
    from umap import UMAP  # type: ignore[import-not-found]

    table, rows = many_texts(path), {}
    table[["text"]].to_csv(scratch / "many.csv", index=False)
    for name in ("embedding", "cached"):
        words = ["run", scratch / "many.csv", "--embedding", MODEL, "--work-dir", scratch]
        started = time.perf_counter()
        command = [sys.executable, "-m", "segmentry", *words, "--out", scratch / name]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
    seconds = time.perf_counter() - started
    found = pd.read_parquet(scratch / "cached/assignments.parquet").segment
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    rows["Segmentry"] = _row(table, found, seconds) | {"peak GB, with embedding": peak}
    with embedding_for({"embedding": MODEL}, str(scratch)):
        points = embedder(MODEL).embed([meaning_of(shown(text, ())) for text in table.text])
    started = time.perf_counter()
    reduced = UMAP(n_neighbors=15, n_components=5, min_dist=0, metric="cosine").fit_transform(
        points
    )
    found = pd.Series(HDBSCAN(min_cluster_size=10, copy=True).fit_predict(reduced))
    rows["UMAP and HDBSCAN"] = _row(table, found, time.perf_counter() - started)
    show(f"{len(table):,} texts", rows)


def _row(table: pd.DataFrame, found: pd.Series, seconds: float) -> dict[str, float]:
    agreement = adjusted_mutual_info_score(table.truth, found)
    return {"seconds": seconds, "groups": found.max() + 1, "AMI": agreement}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--many", action="store_true")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        if given.many:
            cost(given.folder / "text/stackoverflow.csv", Path(folder))
        else:
            show("Topics", {n: quality(given.folder / f"text/{n}.csv", folder) for n in SETS})
