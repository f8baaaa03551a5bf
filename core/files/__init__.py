"""The one reading layer: every command gets its cases, outputs, judgments, documents and suite through it."""

from scoregate.core.files.live import output_record, outputs_table
from scoregate.core.files.reading import read_documents, read_judgments, read_pairs
from scoregate.core.files.scanning import scan_outputs
from scoregate.core.files.settings import Settings, fill_variables, read_settings
from scoregate.core.files.source import Source

__all__ = [
    "Settings",
    "Source",
    "fill_variables",
    "output_record",
    "outputs_table",
    "read_documents",
    "read_judgments",
    "read_pairs",
    "read_settings",
    "scan_outputs",
]
