"""On samples as small as ours, threads cost more than they save, and change the order of sums."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _pools(_modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can bring a new one."""
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    return _pools(len(sys.modules)).limit(limits=1)
