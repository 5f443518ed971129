"""The names that settings and the reader share. Importing them costs nothing."""

from typing import Literal

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]
