"""How the fields of a stored class are brought from an older format to today's.

When a stored class gains, loses or renames a field, raise FORMAT by one and add a step for the
format before it:

    def _add_offset(fields):
        return fields | {"offset": 0.0}

    STEPS = {1: {"Scaling": _add_offset}}
"""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]

FORMAT = 1

#: By format and stored name, the step that takes an object's fields to the next format.
STEPS: dict[int, dict[str, Callable[[Fields], Fields]]] = {}


def migrated(name: str, fields: Fields, file_format: int) -> Fields:
    """The fields as today's class has them. The objects among them are already up to date."""
    for older in range(file_format, FORMAT):
        if step := STEPS.get(older, {}).get(name):
            fields = step(fields)
    return fields
