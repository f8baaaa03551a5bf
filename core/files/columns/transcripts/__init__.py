"""Transcripts in the forms of the common libraries, read into one kind of message."""

from scoregate.core.files.columns.transcripts.reading import Transcript

__all__ = ["Transcript"]
