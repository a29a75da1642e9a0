"""What mvda says to its users: notes with fields, warnings, and the phrases in them."""

from mvda.messages._notes import Name, Note, Option
from mvda.messages._phrases import counted, listed, plain, rounded
from mvda.messages._warnings import each_warning_once, warn

__all__ = [
    "Name",
    "Note",
    "Option",
    "counted",
    "each_warning_once",
    "listed",
    "plain",
    "rounded",
    "warn",
]
