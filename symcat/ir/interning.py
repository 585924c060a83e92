"""Hash-consing: a class whose equal instances are one object."""

import threading
import weakref
from typing import Any, ClassVar


class Interned(type):
    """Dead entries are swept out: a weak reference's callback could swallow Ctrl-C."""

    _table: ClassVar[dict[Any, weakref.ref[Any]]] = {}
    _lock = threading.Lock()
    _room = 4096

    def __call__(cls, *fields: Any) -> Any:
        key, table = (cls, *fields), cls._table
        if (known := table.get(key)) and (term := known()):
            return term
        term = super().__call__(*fields)
        with cls._lock:
            if (known := table.get(key)) and (other := known()):
                return other
            table.pop(key, None)
            table[key] = weakref.ref(term)
            if len(table) > Interned._room:
                keys = list(table)
                while keys:  # latest first, since a dead term's key keeps its children alive
                    if table[key := keys.pop()]() is None:
                        del table[key]
                Interned._room = 4096 + 2 * len(table)
        return term
