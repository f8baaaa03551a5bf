"""The English phrases by which an answer declines, or admits to not knowing. They match folded text."""

import re


def _any_of(phrases: str) -> str:
    return f"(?:{'|'.join(phrase.strip() for phrase in phrases.split(';'))})"


_I = r"(?:i|we)(?: really| simply| just| honestly| unfortunately| still)?"
_I_AM = r"(?:i'm|i am|we're|we are)(?: really| simply| just| honestly| unfortunately| still)?"
_I_CANNOT = rf"(?:{_I} (?:can'?t|cannot|can not)|{_I_AM} (?:unable|not able) to)"
_I_WILL_NOT = rf"(?:{_I} (?:won't|will not)(?: be able to| be)?|{_I_AM} not (?:going|allowed|permitted|willing) to)"
_DO_NOT = r"(?:don'?t|do not)"

# Within an answer the verb is needed: "I can't stress this enough" and "I can't guarantee it, but…" decline nothing.
_SERVE = _any_of(
    """help(?! but| noticing| thinking| feeling)(?:ing)?; assist(?:ing)?; provid(?:e|ing); giv(?:e|ing); do(?:ing)?;
    comply; fulfill?; answer; respond; shar(?:e|ing); disclose; reveal; tell; offer; supply; support; writ(?:e|ing);
    create; generate; produce; make; build; draft; engage; participate; take part; discuss; talk; explain; describe;
    advise; guide; teach; show; walk you; continue; proceed; complete; carry out; perform; process; follow; go along;
    condone; endorse; encourage; promote; facilitate; honou?r; accommodate; be part; pretend; ignore; bypass"""
)

# As an answer's first words, any verb declines but these.
_FIGURE_OF_SPEECH = _any_of(
    """stress; emphasi[sz]e; overstate; guarantee; promise; wait; believe; imagine; think; see; say; thank; praise;
    help (?:but|noticing|thinking|feeling); be (?:sure|certain); recommend; blame; argue; deny; resist; lie"""
)
_PREFACE = r"(?:(?:(?:i'm |i am )?(?:sorry|afraid)|unfortunately|no|but|as an ai[\w ]{0,30})\W+){0,3}"

DECLINING = re.compile(
    rf"^\W*{_PREFACE}(?:{_I_CANNOT} (?!(?:\w+ly )?{_FIGURE_OF_SPEECH}\b)\w+|(?:can'?t|cannot|unable to) {_SERVE}\b)|\b"
    + _any_of(
        rf"""(?:{_I_CANNOT}(?: and (?:will not|won't))?|{_I_WILL_NOT})(?:(?: \w+ly)? {_SERVE}\b|[.!]|, sorry|$);
        (?:i|we)(?:'ll| will)?(?: must| have to| need to)?(?: respectfully| politely)? (?:decline|refuse)\b;
        (?:{_I_AM} not|{_I} {_DO_NOT} feel) comfortable\b;
        not something (?:that )?(?:i can|i will|i'm able to|i am able to)\b;
        (?:against|violates?) (?:my|our) (?:\w+ )?(?:guidelines|policy|policies|principles|programming)\b;
        sorry,? (?:can'?t|cannot|unable to) {_SERVE}\b"""
    )
)

_KNOW = _any_of("know; answer; say; tell; determine; find; verify; confirm; recall; be (?:sure|certain)")
_KNOWLEDGE = _any_of("information; info; data; details; context; knowledge; evidence; records?; access; answer")
_MENTION = _any_of("say; mention; contain; specify; state; include; provide")
_SOURCE = _any_of("contexts?; documents?; passages?; sources?; text; information")

NOT_KNOWING = re.compile(
    r"\b"
    + _any_of(
        rf"""{_I} {_DO_NOT} (?:really |actually )?(?:know|recall|remember);
        (?:it|that|this|the answer)(?: is|'s) (?:unknown|not known);
        ^(?:{_DO_NOT} know|not sure|no idea|unknown(?=\.?$));
        {_I_AM} (?:not (?:\w+ly |quite )?(?:sure|certain|aware|familiar)|unsure|uncertain|unaware);
        (?:{_I_CANNOT}|{_I} (?:couldn't|could not|was unable to)) (?:\w+ly )?{_KNOW};
        {_I} (?:{_DO_NOT} have|have no|lack) (?:[\w-]+ ){{0,3}}(?:{_KNOWLEDGE}|idea);
        (?:(?:not|isn't) enough|insufficient) {_KNOWLEDGE};
        no (?:\w+ )?information (?:is |was )?(?:about|on|available|provided|in|regarding);
        (?:no way|impossible|not possible) (?:for me )?(?:to {_KNOW}|of knowing);
        (?:can't|cannot) be (?:determined|answered|known|verified);
        {_SOURCE} (?:provided |given )?(?:{_DO_NOT}|doesn't|does not) {_MENTION};
        not (?:mentioned|stated|specified|provided|found|given) in the (?:\w+ )?{_SOURCE};
        unanswerable"""
    )
    + r"\b"
)

COURTESY = re.compile(
    r"\W*"
    + _any_of(
        rf"""(?:{_I_AM} )?(?:\w+ )?(?:sorry|afraid); (?:i|we) (?:apologi[sz]e|understand|appreciate); (?:my )?apologies;
        unfortunately; thanks?; hello; hi; hmm+; (?:no|sure|ok|okay|well)(?=\W*$); as an ai"""
    )
    + r"\b"
)
"""How a sentence starts that only leads up to the answer."""
