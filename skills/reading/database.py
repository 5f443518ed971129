"""Read from the user's database, through SQLAlchemy."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from segmentry.skills.errors import InputError, NoRows, UnclearInput, listing, nearest
from segmentry.skills.reading import sql
from segmentry.skills.reading.dictionary.files import from_description
from segmentry.skills.reading.fetch import fetch, run
from segmentry.skills.reading.layout import Raw, check_width, unique_names
from segmentry.skills.reading.table import Hints
from segmentry.skills.urls import public, unlocked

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
def connected(url: str, password: str | None, create: bool = False) -> Iterator[sa.Connection]:
    """Connect, and turn the database's errors into ours, with no secret in them."""
    with unlocked(url) as whole:
        try:
            with _connect(whole, password, create) as connection:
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


def _connect(url: str, password: str | None, create: bool) -> sa.Connection:
    try:
        address = sa.make_url(url)
        if address.drivername in ("postgres", "postgresql"):
            address = address.set(drivername="postgresql+psycopg")
        is_file = address.get_backend_name() == "sqlite"
        if password and not is_file and not address.password:
            address = address.set(password=password)
        # SQLite would create a mistyped file, which is only wanted for one to write to.
        if not is_file or Path(address.database or "").is_file() or (create and address.database):
            return sa.create_engine(address, poolclass=sa.NullPool).connect()
    except (TypeError, ValueError) as error:  # how a driver refuses a key or value of the query
        raise sa.exc.ArgumentError(str(error)) from None
    raise InputError(f"The SQLite file {address.database!r} was not found.")


def open_database(
    db: sql.Connection, url: str, password: str | None, hints: Hints, folder: Path
) -> Raw:
    """Stream a table or a query into `folder`, on a connection that cannot write."""
    with connected(url, password) as connection:
        dialect = connection.dialect.name
        if dialect in READ_ONLY:
            connection.exec_driver_sql(READ_ONLY[dialect])
        comments: dict[str, str] = {}
        if hints.query is not None:
            require_select(hints.query, dialect)
            statement, header, wanted = hints.query.rstrip("; \n"), list[str](), list[int]()
        else:
            table = _existing(connection, hints.table)
            header = list(run(connection, f"SELECT * FROM {table} WHERE 1 = 0").keys())
            check_width(len(header), url)
            wanted = _wanted(header, hints)
            comments = {} if hints.needed else _comments(connection, str(hints.table))
            quote = connection.dialect.identifier_preparer.quote
            statement = f"SELECT {', '.join(quote(header[n]) for n in wanted)} FROM {table}"
        fetched = fetch(connection, statement, folder)
    header, wanted = header or fetched, wanted or [*range(len(fetched))]
    check_width(len(header), url)
    if not (parts := ", ".join(map(sql.file, sorted(folder.glob("*.parquet"))))):
        raise NoRows(f"{url} gave no data rows. Check the table or the query.")
    scan = f"read_parquet([{parts}], union_by_name = true)"
    filled = db.sql(f"FROM {scan}").columns
    cells = {
        n: f"t.c{at}" if f"c{at}" in filled else "NULL::VARCHAR" for at, n in enumerate(wanted)
    }
    # A column that was not fetched is a constant, so that no row is taken for a blank one.
    listed = ", ".join(f"{cells.get(n, '0')} AS c{n}" for n in range(len(header)))
    return Raw(
        f"(SELECT {listed} FROM {scan} AS t)",
        header,
        f"a {dialect} database",
        typed_by_hand=False,
        entries={n: from_description(comments[h]) for n, h in enumerate(header) if h in comments},
    )


def _comments(connection: sa.Connection, table: str) -> dict[str, str]:
    if not connection.dialect.supports_comments:
        return {}
    schema, _, name = table.rpartition(".")
    with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # of unknown types
        columns = sa.inspect(connection).get_columns(name, schema or None)
    return {column["name"]: text for column in columns if (text := column.get("comment"))}


def _wanted(header: list[str], hints: Hints) -> list[int]:
    needed, unwanted = (
        {name.casefold() for name in each} for each in (hints.needed, hints.unwanted)
    )
    own = [name.casefold() for name in unique_names(header)[0]]
    needed |= {name for name in own if any(n.startswith(f"{name}.") for n in needed)}  # JSON's keys
    return [
        n for n, name in enumerate(own) if name not in unwanted and (name in needed or not needed)
    ] or [0]


def tables_beside(url: str, password: str | None, table: str | None) -> list[str]:
    """The tables and views of the schema that `table` is in."""
    schema = (table or "").rpartition(".")[0]
    with connected(url, password) as connection:
        return [f"{schema}.{name}".removeprefix(".") for name in _names_in(connection, schema)]


def _names_in(connection: sa.Connection, schema: str) -> list[str]:
    """A table's partitions are no tables of their own."""
    catalogue = sa.inspect(connection)
    found = {*catalogue.get_table_names(schema or None), *catalogue.get_view_names(schema or None)}
    with suppress(NotImplementedError):
        found.update(catalogue.get_materialized_view_names(schema or None))
    if connection.dialect.name == "postgresql":
        partitions = sa.text(
            "SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
            "WHERE relispartition AND nspname = coalesce(nullif(:schema, ''), current_schema)"
        )
        found -= {*connection.scalars(partitions, {"schema": schema})}
    return sorted(found)


def foreign_keys(
    url: str, password: str | None, tables: list[str]
) -> list[tuple[str, list[str], str, list[str]]]:
    """Each as the table, its columns, the table that they refer to, and its columns."""
    with connected(url, password) as connection:
        catalogue = sa.inspect(connection)
        return [
            (name, key["constrained_columns"], key["referred_table"], key["referred_columns"])
            for schema, _, name in (table.rpartition(".") for table in tables)
            for key in catalogue.get_foreign_keys(name, schema or None)
            if key["referred_columns"]
        ]


def _existing(connection: sa.Connection, table: str | None) -> str:
    schema, _, name = (table or "").rpartition(".")
    catalogue, known = sa.inspect(connection), _names_in(connection, schema)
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
