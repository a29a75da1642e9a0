"""A fitted model at a new site: what changed, and how to mend it. Import these from `mvda`."""

from mvda.shift._report import ShiftReport, adapt, shift_report

__all__ = ["ShiftReport", "adapt", "shift_report"]
