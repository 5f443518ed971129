"""The names that settings and results share. Importing them costs nothing."""

from typing import Literal

Algorithm = Literal["kmeans", "hierarchical", "dbscan", "gmm", "fuzzy_cmeans"]
Structure = Literal["natural", "reproducible", "constructive"]
ClassifierModel = Literal["random_forest", "xgboost", "gradient_boosting", "logistic_regression"]
OUTCOME, EFFECT, TOPICS = "outcome", "effect", "topics"  # their refits have rules of their own
K_RANGE = (3, 4, 5, 6, 7, 8, 10, 12, 15)
MAX_K = 50
Dialect = Literal["duckdb", "postgres", "snowflake", "bigquery", "databricks"]
