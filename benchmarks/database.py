"""Reading a PostgreSQL table, beside COPY to CSV and our reading of that file.

python -m benchmarks.database URL [ROWS]

It makes a table of simulated orders in that database, and drops it afterwards.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from segmentry.skills.options import PASSWORD_VARIABLE
from segmentry.skills.reading import sql
from segmentry.skills.reading.database import connected
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.table import Hints

TABLE = "segmentry_benchmark"
ORDERS = """SELECT n AS order_id, (random() * 100000)::int AS customer_id,
    timestamp '2024-01-01' + (random() * 31536000)::int * interval '1 second' AS placed_at,
    (random() * 200)::numeric(9, 2) AS amount, 'aisle ' || (random() * 12)::int AS aisle,
    (ARRAY['web', 'app', 'store'])[1 + n %% 3] AS channel FROM generate_series(1, %(rows)s) AS n"""


def seconds_to_read(source: str, hints: Hints, folder: Path, password: str | None) -> float:
    started = time.monotonic()
    with sql.connect(folder) as db:
        read_table(db, source, hints, folder, password)
    return time.monotonic() - started


def main(url: str, rows: int, folder: Path) -> None:
    password, file = os.environ.get(PASSWORD_VARIABLE), folder / "orders.csv"
    with connected(url, password) as connection:
        connection.exec_driver_sql(f"CREATE TABLE {TABLE} AS {ORDERS}", {"rows": rows})
        connection.commit()
        try:
            connection.exec_driver_sql(
                f"SELECT count(*) FROM {TABLE}"
            )  # so that neither reads it cold
            started = time.monotonic()
            copy = ["psql", url, "-qc", f"COPY {TABLE} TO STDOUT CSV HEADER", "-o", str(file)]
            subprocess.run(copy, check=True, env=os.environ | {"PGPASSWORD": password or ""})
            copied = time.monotonic() - started
            by_file = seconds_to_read(str(file), Hints(), folder, None)
            direct = seconds_to_read(url, Hints(table=TABLE), folder, password)
        finally:
            connection.exec_driver_sql(f"DROP TABLE {TABLE}")
            connection.commit()
    print(f"{rows:,} rows: {direct:.1f} s from the database")
    print(f"COPY to CSV {copied:.1f} s, and reading that file {by_file:.1f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 5_000_000, Path(scratch))
