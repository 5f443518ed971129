"""BigQuery and Databricks, imitated: each statement is parsed as theirs and run on DuckDB.

As with their drivers, nothing is rolled back, and each row of an `executemany` is a statement.
"""

from functools import cache
from types import SimpleNamespace

import duckdb
import sqlalchemy as sa
import sqlglot
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql.compiler import IdentifierPreparer

DATABASES = {}
STATEMENTS = []
refuses = SimpleNamespace(starting=None)
transpile = cache(sqlglot.transpile)


class Cursor:
    rowcount = -1

    def __init__(self, db, dialect):
        self.db, self.dialect = db.cursor(), dialect

    def __getattr__(self, name):
        return getattr(self.db, name)

    def execute(self, statement, parameters=()):
        STATEMENTS.append(statement)
        if len(parameters) > 256 or statement.startswith(refuses.starting or "\0"):
            raise duckdb.Error("refused")
        self.db.execute(transpile(statement, self.dialect, "duckdb")[0], parameters)

    def executemany(self, statement, rows):
        for row in rows:
            self.execute(statement, row)


class BigQuery(DefaultDialect):
    name, driver, supports_statement_cache, supports_native_boolean = "bigquery", "fake", True, True

    @staticmethod
    def preparer(dialect):
        return IdentifierPreparer(dialect, initial_quote="`")

    @classmethod
    def import_dbapi(cls):
        return SimpleNamespace(paramstyle="qmark", Error=duckdb.Error)

    def connect(self, database, **_):
        db = DATABASES.get(database) or DATABASES.setdefault(database, duckdb.connect())
        nothing = dict.fromkeys(["commit", "rollback", "close"], lambda: None)
        return SimpleNamespace(cursor=lambda: Cursor(db, self.name), db=db, **nothing)

    def get_columns(self, connection, table_name, schema=None, **_):
        query = "SELECT column_name FROM information_schema.columns WHERE table_name = ?"
        found = connection.connection.dbapi_connection.db.execute(query, [table_name]).fetchall()
        return [{"name": name, "type": sa.types.NULLTYPE} for (name,) in found]

    def has_table(self, connection, table_name, schema=None, **_):
        return bool(self.get_columns(connection, table_name))


class Databricks(BigQuery):
    name, supports_statement_cache = "databricks", True


for kind in (BigQuery, Databricks):
    sa.dialects.registry.register(kind.name, __name__, kind.__name__)
