"""The data-quality report of a release: its facts, and one page that shows them offline."""

from geosid.quality.report.facts import TABLES, gather_facts
from geosid.quality.report.history import TREND_RELEASES
from geosid.quality.report.page import write_report

__all__ = ["TABLES", "TREND_RELEASES", "gather_facts", "write_report"]
