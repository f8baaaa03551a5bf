"""Graders that score the words which an answer shares with its reference or its contexts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import ClassVar, Literal

from scoregate.core.records.case import Output
from scoregate.core.records.tables import Cases
from scoregate.core.records.verdict import Unscored
from scoregate.scorers.graders.base import PASSED, Grade, PartialCredit, ReferenceGrader, TextGrader, listed
from scoregate.scorers.graders.normal import folded, squad_tokens
from scoregate.scorers.graders.numerals import ungrouped
from scoregate.scorers.graders.patterns import compiled

_SCRIPTS_WITHOUT_SPACES = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"  # U+30FC lengthens kana
)
_CHARACTER = rf"(?V1)[\p{{L}}&&[{_SCRIPTS_WITHOUT_SPACES}]]\p{{M}}*"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[\p{{L}}&&[{_SCRIPTS_WITHOUT_SPACES}]]][\p{{M}}\u200c\u200d]*"
_RUN_OR_WORD = rf"((?:{_CHARACTER})+)|((?:{_LETTER}|(?<=\d)[.,](?=\d))+)"
_CITED = r"(?:(?:source|doc|document|passage|context|ref|citation):? ?)?\d{1,3}"
_CITATION = re.compile(
    rf"\[{_CITED}(?: ?[-–,;] ?{_CITED})*+\](?:\([^()\s]*+\))?|\[\^[\w-]++\]|【\d[\d:,]*+(?:†[^【】]*+)?】"
)

# Negations are not among these, because they change what is claimed.
_FUNCTION_WORDS = frozenset(
    """a about also am an and any are as at be because been being but by can could d did do does for from had has have
    he her here hers him his how i if in into is it its just ll m may me might my of on onto or our ours re s shall she
    should so some such than that the their theirs them then there these they this those to us ve very was we were
    what when where which while who whom whose why will with would you your yours""".split()  # noqa: SIM905
)


class TokenF1(PartialCredit, ReferenceGrader):
    """Scores SQuAD's token F1, 2 × shared tokens / (the answer's + the reference's), with the best reference.

    As in SQuAD 2.0, an answer and a reference that both have no tokens score 1.
    """

    type: Literal["token_f1"] = "token_f1"

    def grade_text(self, text: str, gold: Sequence[str], output: Output) -> Grade:
        tokens = Counter(squad_tokens(text))
        best = max(_f1(tokens, Counter(squad_tokens(reference))) for reference in gold)
        return PASSED if best == 1 else self.scored(best, f"F1 is {best:.3g} against {listed(gold)}")


class Grounding(PartialCredit, TextGrader):
    """Scores the share of the answer's content words that occur in its `contexts`.

    Content words are all words and numbers but English function words. In scripts without spaces, such as Chinese
    and Thai, each pair of neighbouring characters is a word. A case without contexts is excluded as `no_contexts`,
    and one without content words as `empty_answer`. Shared words do not show that a claim follows from the contexts.
    `1,250.00` is the word `1250`, and a citation mark such as `[1]`, `[1, 2]` or `[^1]` is no word.
    """

    type: Literal["grounding"] = "grounding"

    revision: ClassVar[int] = 2

    def reads(self, field: str, cases: Cases) -> bool:
        return field == "contexts"

    def grade(self, output: Output, gold: None) -> Grade:
        if output.text is not None and not any(context.strip() for context in output.contexts or ()):
            return Unscored("no_contexts")
        return super().grade(output, gold)

    def grade_text(self, text: str, gold: None, output: Output) -> Grade:
        claimed = [word for word in _words(text) if word not in _FUNCTION_WORDS]
        if not claimed:
            return Unscored("empty_answer")
        known = set(_words("\n".join(output.contexts or ()), single_characters=True))
        if not (unsupported := [word for word in claimed if word not in known]):
            return PASSED
        score = (len(claimed) - len(unsupported)) / len(claimed)
        return self.scored(score, f"not in the contexts: {listed(list(dict.fromkeys(unsupported)))}")


def _f1(answer: Counter[str], reference: Counter[str]) -> float:
    size = answer.total() + reference.total()
    return 2 * (answer & reference).total() / size if size else 1.0


def _words(text: str, single_characters: bool = False) -> Iterator[str]:
    for run, word in compiled(_RUN_OR_WORD).findall(_CITATION.sub(" ", folded(ungrouped(text)))):
        if word:
            yield word
            continue
        characters = compiled(_CHARACTER).findall(run)
        yield from map("".join, pairwise(characters))
        if single_characters or len(characters) == 1:
            yield from characters
