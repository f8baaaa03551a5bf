"""Reads the examples out of a page of the manual."""

from markdown_it import MarkdownIt


def blocks(page, language=""):
    """The info string and the content of each fenced block in that language."""
    fences = (token for token in MarkdownIt().parse(page.read_text(encoding="utf-8")) if token.type == "fence")
    return [(fence.info, fence.content) for fence in fences if fence.info.startswith(language)]
