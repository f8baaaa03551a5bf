"""The forms in which texts are compared."""

import re
import string
from unicodedata import normalize

_LOOKALIKES = {
    **dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufe0e\ufe0f\ufeff", ""),
    **dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " "),
    **dict.fromkeys("‘’ʼ", "'"),
    **dict.fromkeys("“”", '"'),
    **dict.fromkeys("\u2010\u2011\u2212", "-"),
    **{chr(code + 0xFEE0): chr(code) for code in range(ord("!"), ord("~") + 1)},
}
_LOOKALIKE = re.compile(f"[{''.join(_LOOKALIKES)}]")
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_WHOLE_AS_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*)\.0")
_EMPHASIS = re.compile(r"\\?[*`]|~~|==|(?<!\w)_++|(?<!_)_++(?!\w)|</?(?:b|i|u|em|strong|mark)>")


def plain(text: str) -> str:
    """One spelling for texts that look the same: composed accents, straight quotes, no invisible or wide characters.

    This is not NFKC, which would make 10² the same as 102.
    """
    if text.isascii():
        return text
    return normalize("NFC", _LOOKALIKE.sub(lambda found: _LOOKALIKES[found[0]], text))


def folded(text: str) -> str:
    """`plain`, and without case: Straße is STRASSE, and İstanbul is istanbul."""
    if text.isascii():
        return text.lower()
    return plain(normalize("NFD", text).casefold().replace("i\u0307", "i"))


def as_label(text: str, case_sensitive: bool = False) -> str:
    """`folded` or `plain`, and trimmed. `1.0` is `1`, since pandas writes whole numbers so in a column with a gap."""
    text = (plain(text) if case_sensitive else folded(text)).strip()
    return text[:-2] if text[-2:] == ".0" and _WHOLE_AS_FLOAT.fullmatch(text) else text


def unemphasised(text: str) -> str:
    """Without the marks by which Markdown and HTML stress a word."""
    return _EMPHASIS.sub("", text)


def squad_tokens(text: str) -> list[str]:
    """As SQuAD's evaluation script has them: in lower case, without ASCII punctuation and then without articles."""
    return _ARTICLE.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split()
