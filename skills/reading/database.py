"""Read from the user's database, through SQLAlchemy."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from segmentry.skills.errors import InputError, UnclearInput, listing, nearest
from segmentry.skills.reading.layout import Raw, check_width, stage_records
from segmentry.skills.urls import public, unlocked

ROWS_PER_TRIP = 20_000
SQLGLOT_DIALECTS = {"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql"}
DRIVER_PACKAGES = {"psycopg": "'psycopg[binary]'", "MySQLdb": "mysqlclient"}
READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "SET TRANSACTION READ ONLY",
    "mariadb": "SET TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
}


@contextmanager
def connected(url: str, password: str | None) -> Iterator[sa.Connection]:
    """Connect, and turn the database's errors into ours, with no secret in them."""
    with unlocked(url) as whole:
        try:
            with _connect(whole, password) as connection:
                yield connection
        except ModuleNotFoundError as error:
            package = DRIVER_PACKAGES.get(str(error.name), error.name)
            raise InputError(f"The database's driver is missing: pip install {package}") from None
        except sa.exc.SQLAlchemyError as error:
            detail = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise InputError(
                f"{public(url)} could not be used: "
                f"{detail.replace(password, '***') if password else detail}. "
                "Check the SQLAlchemy URL and the table or query. A password comes from "
                "SEGMENTRY_DB_PASSWORD or --password-block."
            ) from None


def _connect(url: str, password: str | None) -> sa.Connection:
    try:
        address = sa.make_url(url)
        if address.drivername in ("postgres", "postgresql"):
            address = address.set(drivername="postgresql+psycopg")
        is_file = address.get_backend_name() == "sqlite"
        if password and not is_file and not address.password:
            address = address.set(password=password)
        if not is_file or Path(address.database or "").is_file():  # SQLite would create it
            return sa.create_engine(address, poolclass=sa.NullPool).connect()
    except (TypeError, ValueError) as error:  # how a driver refuses a key or value of the query
        raise sa.exc.ArgumentError(str(error)) from None
    raise InputError(f"The SQLite file {address.database!r} was not found.")


def open_database(
    url: str, password: str | None, table: str | None, query: str | None, target: Path
) -> Raw:
    """Stream a table or a query into `target`, on a connection that cannot write."""
    with connected(url, password) as connection:
        dialect = connection.dialect.name
        if dialect in READ_ONLY:
            connection.exec_driver_sql(READ_ONLY[dialect])
        if query is not None:
            require_select(query, dialect)
        statement = query or f"SELECT * FROM {_existing(connection, table)}"
        options = connection.execution_options(yield_per=ROWS_PER_TRIP, no_parameters=True)
        rows = options.exec_driver_sql(statement.rstrip("; \n"))
        header = list(rows.keys())
        check_width(len(header), url)
        records = ([_text(cell) for cell in row] for row in rows)
        relation, _ = stage_records(records, len(header), target, url)
    return Raw(relation, header, f"a {dialect} database", typed_by_hand=False)


def _text(cell: object) -> str | None:
    if cell is None or isinstance(cell, bytes | memoryview):
        return None
    return json.dumps(cell, default=str) if isinstance(cell, dict | list) else str(cell)


def _existing(connection: sa.Connection, table: str | None) -> str:
    schema, _, name = (table or "").rpartition(".")
    catalogue = sa.inspect(connection)
    known = catalogue.get_table_names(schema or None) + catalogue.get_view_names(schema or None)
    if table is None:
        message = f"Say what to read, with --table or --query. The tables: {listing(known, 20)}."
        raise UnclearInput(message, "table", known)
    if not catalogue.has_table(name, schema or None):
        raise InputError(f"The database has no table {table!r}. {nearest(name, known)}")
    # Only where needed: Oracle and Snowflake keep `orders` as ORDERS, which quotes would miss.
    quote = connection.dialect.identifier_preparer.quote
    return ".".join(quote(part) for part in (schema, name) if part)


def require_select(query: str, dialect: str) -> None:
    """Refuse anything but one SELECT. A DELETE inside WITH and SELECT INTO parse as SELECT too."""
    import sqlglot
    from sqlglot import exp

    dialect = SQLGLOT_DIALECTS.get(dialect, dialect)
    try:
        parsed = sqlglot.parse(query, read=dialect if sqlglot.Dialect.get(dialect) else None)
    except sqlglot.errors.SqlglotError as error:
        raise InputError(f"The query is not valid SQL: {str(error).splitlines()[0]}") from error
    statements = [s for s in parsed if s is not None and not isinstance(s, exp.Semicolon)]
    writes = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into, exp.Command, exp.Lock)
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise InputError("The query must be exactly one SELECT: the database is only read.")
    if statements[0].find(*writes):
        raise InputError(
            "The query writes or locks. Give a plain SELECT: the database is only read."
        )
