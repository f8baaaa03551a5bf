"""Finds the numbers in a text, and reads each whole or not at all. docs/graders.md gives the rules."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache

WrittenNumber = tuple[str, Decimal | None]
"""A number as it is written, and its value. One without a value, such as `3,7` or `9π`, still takes its place."""

_CURRENCY = r"[$¢£¥\u20a0-\u20bf]"
_DASHES = "-−–－﹣\u2010\u2011\u2012"
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
# Only alphabets that put spaces between words: in 是-5, the dash is a sign.
_LETTER = r"A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f"
_GAP = r"(?:[ ~\u00a0\u2009\u202f]|\\[,;:! ]){0,3}+"

_GROUP_MARK = r"[_'’，٬\u00a0\u2007\u2009\u202f]|,\\[!,]|\\[,;:! ]|~(?=0)"
_GROUP_SPACE = r"(?<!\d{4})(?<![.,]\d)(?<![.,]\d\d)(?<![.,]\d{3})[ ]"
_DIGITS = rf"\d++(?:(?:[.,．٫]|\{{[.,]\}}|(?:{_GROUP_MARK}|{_GROUP_SPACE})(?=\d{{3}}(?!\d)))\d++)*+"

_WHOLE = r"\d*|[1-9]\d{0,2}(?:G\d{3})+|[1-9]\d?(?:G\d\d)+G\d{3}"  # The last is India's 2,50,000.
_WELL_FORMED = {
    ".": re.compile(rf"({_WHOLE.replace('G', '[,_]')})(?:\.(\d+(?:_\d+)*))?"),
    ",": re.compile(rf"({_WHOLE.replace('G', '[._ ]')})(?:,(\d+(?:_\d+)*))?"),
}
_LIST = re.compile(r"[\d.]++,(?!\d{3},)[\d.]++(?:,[\d.]++)++")

_TIMES = rf"{_GAP}(?:[x×*·⋅]|\\times|\\cdot|times){_GAP}"
_WHOLE_EXPONENT = rf"[+{re.escape(_DASHES)}]?\d++"
_EXPONENT = rf"""(?: (?:[ ]?\^[ ]?|\*\*) (?:{_WHOLE_EXPONENT} | [{{(][ ]?{_WHOLE_EXPONENT}[ ]?[}})])
    | [⁺⁻]?[{_SUPERSCRIPTS}]++ | <sup>{_WHOLE_EXPONENT}</sup> )"""

_SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_SCALES |= {"mn": 6, "bn": 9, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
_SCALES_OF_MONEY = {"k": 3, "m": 6, "b": 9}
_SCALE = rf"(?ai:{'|'.join(_SCALES)})(?=s?(?![{_LETTER}]))"
_OTHER_SCALE = r"""(?i: dozen | (?:m|b|tr|quadr)illi(?:on(?!ai)|ard)\w*+ | mill[oó]n\w*+ | mil[ijh][oõãa]\w*+
    | tausend | mio | mrd | mln | (?:hundred|thousand)ths? )\b"""
_BEFORE_A_WORD = rf"\*{{0,2}}{_GAP}(?:-|\\(?:text|mathrm)\{{[ ]?)?"

_BRACES = r"\{(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]{0,40}+\}){0,40}+\}){0,80}+\}"
_OPERAND = rf"(?:{_BRACES}|\([^()\n]{{0,80}}+\)|-?\d++(?:\.\d++)?)"
_FUNCTION = rf"""(?: \\(?:[dtc]?frac|[dt]?binom) (?:[ ]?{_OPERAND}){{1,2}}
    | (?:\\(?:sqrt|log|ln|exp|sin|cos|tan)|[√∛]) (?:\[\d\]|[_^](?:\d++|{_BRACES}))? [ ]? {_OPERAND}
    | \b(?:sqrt|log|ln|exp|sin|cos|tan) (?=\() {_OPERAND} )"""
_PI = r"(?:π|\\?pi(?![a-z]))"
_OF_A_FORMULA = rf"""(?: [ ]?[/⁄][ ]?(?:{_DIGITS}|{_FUNCTION}|{_PI}) | [ ]\d++/\d++ | [:.]\d++ | [ ]?[¼-¾⅐-⅞]
    | {_EXPONENT} | \^(?!\{{?(?:\\circ|o\b))(?:{_OPERAND}|\w) | \.?\\(?:overline|bar|dot){_OPERAND}
    | (?:{_TIMES}|{_GAP}) (?:{_PI}|{_FUNCTION}) | {_BEFORE_A_WORD}{_OTHER_SCALE} | (?<=[千万萬亿億])\d++[百千万萬]? )"""

_MAY_TOUCH_A_NUMBER = r"\dx Rs Rp RM USD EUR GBP INR JPY CHF \\approx \\times \\cdot \\div \\boxed \\quad \\le \\ge"
_NUMERAL = rf"""
    (?=[\d.,\\^_<√∛π{re.escape(_DASHES)}]|\b(?:pi|sq|si|lo|ln|ex|co|ta))  # Most places are ruled out at once.
    (?: (?<![{_LETTER}\d%°)\]-]) (?<!\d{_CURRENCY})  # After these, a dash joins or subtracts.
        (?P<sign>[{re.escape(_DASHES)}]) (?:\\?{_CURRENCY})? )?
    (?: (?P<formula> {_FUNCTION} | (?<=\)) \^{_OPERAND} | {_PI} [ ]?[/^][ ]?{_OPERAND} )
        {_OF_A_FORMULA}*+
      | (?P<index> \^{_OPERAND} | (?<=[{_LETTER}}}])_(?:\d++|\{{\d++\}}) | <su[bp]>{_WHOLE_EXPONENT}
          | (?<=[{_LETTER}]) {"".join(f"(?<!{one})" for one in _MAY_TOUCH_A_NUMBER.split())} \d++(?:\.\d++)*+ )
      | (?P<money>(?<={_CURRENCY}))?
        (?P<digits> {_DIGITS} | (?<![{_LETTER}\d.])\.{_DIGITS} | (?<![^\s=(]),{_DIGITS} )
        (?: [eE](?P<e>{_WHOLE_EXPONENT}) | (?:{_TIMES}10|(?P<ten>(?<=10)(?<![\d.,]10))) (?P<power>{_EXPONENT}) )?
        (?P<scale> (?:{_BEFORE_A_WORD}{_SCALE})++ | (?(money)[kKmMbB]|[kKMB])\b )?
        (?P<rest> {_OF_A_FORMULA}++ )? )
    """
_THROUGH_LAST_DIGIT = re.compile(r".*\d", re.DOTALL)
_THROUGH_LAST_BREAK = re.compile(r".*(?:=|: |[a-z]{2} (?=[$\d]))(?<!times )")
_IN_ASCII = str.maketrans(f"{_SUPERSCRIPTS}⁻．٫{_DASHES}", "0123456789-.." + "-" * len(_DASHES), "{}")
_LONGEST_EXPONENT = 15
_digits, _group_marks, _scales = re.compile(_DIGITS), re.compile(_GROUP_MARK), re.compile(_SCALE)


def numerals(text: str, mark: str, start: int = 0) -> Iterator[WrittenNumber]:
    """In the order of the text. `mark` is the decimal mark."""
    for found in _numeral().finditer(text, start):
        if found["index"]:
            continue
        if found[0].isdecimal():
            yield found[0], Decimal(found[0])
        elif (value := _value(found, mark)) is None and _LIST.fullmatch(found["digits"] or ""):
            yield from numerals(found[0].replace(",", "; "), mark)
        else:
            yield found[0], value


def last_numeral(text: str, mark: str) -> list[WrittenNumber]:
    """The last of `numerals`, if there is one, from as little of the text as will do."""
    before, _, word = text.rpartition(" ")
    word = word if word.isdecimal() else word.removeprefix("$").removesuffix(".")
    if word.isdecimal() and (not before or before[-1] in ":=" or (before[-1].isalpha() and "\\" not in before)):
        return [(word, Decimal(word))]
    if (through := _THROUGH_LAST_DIGIT.match(text)) is None:
        return list(numerals(text, mark))[-1:]
    # No numeral spans two lines, and only a function's brackets can hold a break.
    start = text.rfind("\n", 0, through.end()) + 1
    line = text[start : through.end()]
    if "\\" not in line and "(" not in line and "{" not in line and (lead := _THROUGH_LAST_BREAK.match(line)):
        start += lead.end()
    return (list(numerals(text, mark, start)) or list(numerals(text, mark)))[-1:]


def ungrouped(text: str) -> str:
    """The text with each number as its bare digits: `1,250.00` becomes `1250`."""
    return _digits.sub(lambda found: re.sub(r"\.0+$", "", _bare(found[0], ".") or found[0]), text)


@cache
def _numeral() -> re.Pattern[str]:
    """It is slow to compile, and plain whole numbers do without it."""
    return re.compile(_NUMERAL, re.VERBOSE)


def _bare(digits: str, mark: str) -> str | None:
    """With no groups and a decimal point. None where the marks are not those of one number."""
    if (found := _WELL_FORMED[mark].fullmatch(digits)) is None:
        found = _WELL_FORMED[mark].fullmatch(_group_marks.sub("_", digits).translate(_IN_ASCII))
    if found is None:
        return None
    whole = found[1].replace(",", "").replace(".", "").replace(" ", "")
    return (f"{whole}.{found[2]}" if found[2] else whole).replace("_", "")


def _value(found: re.Match[str], mark: str) -> Decimal | None:
    if found["formula"] or found["rest"] or (digits := _bare(found["digits"], mark)) is None:
        return None
    exponent = 0
    if power := found["e"] or found["power"]:
        written = re.sub(r"[^\d-]", "", power.translate(_IN_ASCII))
        if len(written) > _LONGEST_EXPONENT:
            return None
        digits, exponent = digits if found["ten"] is None else "1", int(written)
    if scale := (found["scale"] or "").lower():
        if scale in _SCALES_OF_MONEY and found["money"] is None:
            return None  # 300K may be kelvins.
        exponent += _SCALES_OF_MONEY.get(scale) or sum(_SCALES[word] for word in _scales.findall(scale))
    return Decimal(f"{'-' if found['sign'] else ''}{digits}e{exponent}")
