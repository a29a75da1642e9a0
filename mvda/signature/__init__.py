"""A few columns and an equation, in place of the default model. Import `Signature` from `mvda`."""

from mvda.signature._page import signature_page
from mvda.signature._panel import CONSTANT
from mvda.signature._plots import signature_frequency, signature_path
from mvda.signature._signature import Signature

__all__ = ["CONSTANT", "Signature", "signature_frequency", "signature_page", "signature_path"]
