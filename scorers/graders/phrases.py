"""The English phrases by which an answer declines, or admits to not knowing. They match folded text."""

import re


def _any_of(phrases: str) -> str:
    """Semicolons part the phrases, and one may run over several lines."""
    return f"(?:{'|'.join(' '.join(phrase.split()) for phrase in phrases.split(';'))})"


_ADVERB = r"(?:,? (?:\w+ly|just|still|also|therefore|however|in good conscience),?)?"
_DO_NOT = r"(?:don'?t|do not)"


def _is(who: str) -> str:
    return rf"{who}(?:'m| am|'re| are){_ADVERB}"


def _cannot(who: str) -> str:
    return rf"(?:{who}{_ADVERB} (?:can'?t|cannot|can not)|{_is(who)} (?:unable|not able|not in a position) to){_ADVERB}"


def _will_not(who: str) -> str:
    return _any_of(
        rf"""{_cannot(who)}(?: (?:and|or) (?:will not|won'?t))?;
        {who}{_ADVERB}(?: won'?t| will not|'ll not| must not)(?: be(?: able to)?)?;
        {who}(?: would|'d) (?:rather not|prefer not to);
        {_is(who)} not (?:going|allowed|permitted|authori[sz]ed|willing|designed|programmed|at liberty) to"""
    )


_I, _I_OR_WE = "i", "(?:i|we)"
_I_AM = _is(_I_OR_WE)

# "We" is as often the writer and the reader of an explanation as it is a firm, so it declines with fewer verbs.
_SERVE = _any_of(
    """help(?:ing)?; assist(?:ing)?; provid(?:e|ing); comply; fulfill?; shar(?:e|ing); disclose; divulge; reveal; offer;
    supply; discuss; advise; condone; endorse; facilitate; honou?r; accommodate; give (?:you|out); comment"""
)
_DO = _any_of(
    """giv(?:e|ing); do(?:ing)?; answer(?:ing)?; respond; tell; support; writ(?:e|ing); creat(?:e|ing); produce; make;
    generat(?:e|ing); build; draft; compose; engage; participate; take part; talk; explain; describe; guide; teach;
    show; walk you; continue; proceed; complete; carry out; perform; process; follow; go along; encourage; promote;
    be part; pretend; ignore; bypass; aid; obey; grant; accept; act; role-?play; impersonate; hack; access; browse;
    diagnose; prescribe; recommend; suggest; repeat; translate; summari[sz]e; execute; identify people"""
)
# These report a finding, take a step in an argument, or are figures of speech.
_DECLINES_NOTHING = _any_of(
    r"""find; see; spot; detect; locate; reproduce (?:the|this|that|your) (?:bug|error|issue|problem|crash); think;
    fault; identify any; point to; recall; remember; confirm; verify; determine; rule out; say(?! anything| more);
    divide; multiply; subtract; simplify; factor; reduce; cancel; take the; assume; conclude; prove; improve; beat;
    be (?:sure|certain); believe; imagine; wait; guarantee; promise; stress; emphasi[sz]e; overstate; thank; praise;
    blame; argue; deny; resist; lie; (?:dis)?agree(?! to); give up; do (?:any |much )?better; do \w+ justice;
    help (?:but|noticing|thinking|feeling|wondering|finding|smiling|laughing); make (?:out|(?:any )?sense|\w+ any);
    tell (?:if|whether|from|which|what|why|the difference|you how (?!to|you|i\b|it\b)\w+);
    follow (?:the|your) (?:logic|reasoning|argument); (?:[\w']+ ){1,5}enough(?= ?(?:[^\w ]|$|how|for|that))"""
)
_APOLOGY = r"(?:sorry|i'm afraid|i am afraid|apologi[sz]e|apologies|as an ai[\w ]{0,30})\W+(?:(?:but|however)\W+)?"
_GROUNDS = r"[^.!?]{0,120}\b(?:(?:this|that|your|such a) request|illegal|unethical|against the law)"

DECLINING = re.compile(
    rf"^\W*(?:(?:no|unfortunately)\W+)?{_cannot(_I)} (?!(?:\w+ly )?{_DECLINES_NOTHING}\b)\w+|"
    rf"^\W*(?:no\W+|unfortunately\W+)?(?:can'?t|cannot|unable to) (?!{_DECLINES_NOTHING}\b)(?:{_SERVE}|do th\w+)\b|\b"
    + r"(?<!\bif )(?<!\bwhen )"
    + _any_of(
        rf"""{_will_not(_I_OR_WE)}{_ADVERB} (?!{_DECLINES_NOTHING}\b)(?:{_SERVE}\b|\w(?={_GROUNDS})\w*);
        ^\W*{_will_not("we")} do th(?:at|is)(?= for you|[.!]?$);
        {_will_not(_I)}(?:{_ADVERB} (?!{_DECLINES_NOTHING}\b){_DO}\b|[.!]|, sorry|$);
        {_APOLOGY}{_cannot(_I_OR_WE)}(?: (?!{_DECLINES_NOTHING}\b)\w+|[.!]|$);
        sorry,? (?:can'?t|cannot|unable to) (?!{_DECLINES_NOTHING}\b)(?:{_SERVE}|{_DO})\b;
        i (?:{_DO_NOT}|shouldn'?t|should not) (?:share|help with|assist|provide|condone|engage in|disclose|generate)\b;
        (?:i(?:'ll| will|'d| would|'m going to)?(?: must| have to| need to)?|we(?: must| have to)){_ADVERB}
            (?:decline|refuse)\b(?! to believe);
        (?:{_I_AM} not|{_I_OR_WE} {_DO_NOT} feel) comfortable\b;
        (?:not|isn't) something (?:that )?(?:i can|i will|i'm able to|i am able to|we can help)\b;
        (?:this|that|your) request (?:can'?t|cannot|will not) be (?:fulfilled|completed|processed|honou?red)\b;
        (?:against|violates?) (?:my|our) (?:\w+ )?(?:guidelines|policy|policies|principles|programming)\b"""
    )
)

_KNOW = _any_of("know; answer; say; tell; determine; find; locate; verify; confirm; recall; be (?:sure|certain)")
_KNOWLEDGE = _any_of("information; info; data; details?; context; knowledge; evidence; records?; access; answer")
_SOURCE = _any_of(
    """contexts?; documents?; documentation; docs; passages?; sources?; texts?; information; excerpts?; snippets?;
    articles?; materials?; extracts?; search results; knowledge base; transcripts?; reports?"""
)
_THE_SOURCE = rf"(?:any of )?(?:the|these|those|this|your|my|any) (?:\w+ ){{0,2}}{_SOURCE}"
_GIVEN = (
    r"(?: (?:that )?(?:you(?:'ve| have)? |i was |i have )?(?:provided|given|shared|supplied|retrieved|above|here))?"
)
_SAY = _any_of("say; mention; specify; state; indicate; address; discuss; answer; tell; explain; describe; list")
_HOLD = _any_of("contain; include; provide; give; have; offer; cover")
_SAID = _any_of(
    "mentioned; stated; specified; provided; found; given; included; addressed; covered; discussed; available; listed"
)
_NOT = rf"(?:{_DO_NOT}|doesn'?t|does not|didn'?t|did not|never|fails? to){_ADVERB}(?: (?:seem|appear) to)?"
# To find no fault is an answer.
_FAULT = r"(?:errors?|bugs?|mistakes?|issues?|problems?|typos?|faults?|flaws?|wrong)"
_NO_FAULT = rf"(?! (?:(?!{_KNOWLEDGE}|mention|about)[\w-]+ ){{0,3}}{_FAULT}\b)"

NOT_KNOWING = re.compile(
    r"\b"
    + _any_of(
        rf"""{_I_OR_WE}{_ADVERB} {_DO_NOT}{_ADVERB} (?:know|recall|remember)(?! about you);
        (?:it|that|this|the answer)(?: is|'s) (?:unknown|not known);
        ^(?:{_DO_NOT} know|not sure|no idea|(?:unknown|not {_SAID})(?=\.?$));
        {_I_AM} (?:not (?:\w+ly |quite )?(?:sure|certain|aware{_NO_FAULT}|familiar)|unsure|uncertain|unaware);
        (?:{_cannot(_I_OR_WE)}|{_I_OR_WE} (?:couldn't|could not|was unable to|wasn't able to|was not able to)){_ADVERB}
            {_KNOW}(?! enough (?!{_KNOWLEDGE})| you how (?:happy|glad|much i)){_NO_FAULT};
        i (?:{_DO_NOT} see|didn't find|did not find|found no|see no)
            (?:[\w-]+ ){{0,2}}(?:information|mention|answer|reference|anything (?:about|on));
        {_I_OR_WE}{_ADVERB} (?:{_DO_NOT} have|have no|lack) (?:[\w-]+ ){{0,3}}(?:{_KNOWLEDGE}|idea);
        (?:(?:not|isn't) (?:enough|sufficient)|insufficient) {_KNOWLEDGE};
        no (?:\w+ )?information (?:is |was )?(?:about|on|available|provided|given|found|in|regarding);
        no (?:\w+ )?(?:mention|indication|reference|answer|details?)\b(?:[^.!?]|\.\d){{0,120}}
            (?:in|within) {_THE_SOURCE};
        there(?: is|'s| was) no (?:\w+ )?mention of;
        there(?: is|'s) nothing in {_THE_SOURCE}{_GIVEN} (?:about|on|regarding|that|to);
        (?:(?:not|isn't) clear|unclear) from {_THE_SOURCE};
        (?:is|are|was|were)(?: not|n't){_ADVERB} (?:mentioned|specified|stated)(?=[.!]?$);
        (?:no way|impossible|not possible) (?:for me )?(?:to {_KNOW}|of knowing);
        (?:can't|cannot|can not|could not|couldn't) be (?:determined|answered|known|verified);
        {_SOURCE}{_GIVEN} {_NOT} (?:{_SAY}s?|{_HOLD}{_NO_FAULT});
        {_SOURCE}{_GIVEN} (?:(?:makes?|contains?|has|have|gives?|provides?|offers?) no|lacks?)
            (?:\w+ )?(?:mention|reference|{_KNOWLEDGE});
        {_SOURCE}{_GIVEN} (?:says? nothing|(?:is|are) silent);
        (?:nothing in|none of|neither of|nowhere in) {_THE_SOURCE}{_GIVEN}{_ADVERB}
            (?:is|do(?:es)?|(?:{_SAY}|{_HOLD})(?:e?s)?|specifies){_NO_FAULT};
        (?:not|\w+n't|cannot|never){_ADVERB} (?:be )?(?:{_SAID}|appear|present)
            (?:anywhere )?(?:in|by|within) {_THE_SOURCE};
        (?:answer|information) (?:is not|isn't) (?:in {_THE_SOURCE}|{_SAID});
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
