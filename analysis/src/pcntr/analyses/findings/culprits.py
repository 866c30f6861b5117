"""Says in which function the PEs that are waited for lose their time."""

from pcntr.analyses.code.excess import Culprit
from pcntr.analyses.code.samples import COMPUTING, FILE, SLEEPING, WAITING
from pcntr.analyses.findings import wording
from pcntr.analyses.findings.blame import Blame
from pcntr.units import capitalized, format_pes

_DOING = {FILE: "file I/O", SLEEPING: "sleep", WAITING: "waiting for its own threads, a child process or a device"}


def activity_of(culprit: Culprit) -> int:
    """The activity that has over half of the function's extra time, or else computing."""
    parts = culprit.rows.groupby("doing")["excess"].sum()
    return int(parts.index[int(parts.argmax())]) if 2 * parts.max() > culprit.seconds else COMPUTING


def in_function(blame: Blame) -> str:
    """Some sentences with a space in front, or nothing if no function stands out."""
    if not (culprit := blame.culprit):
        return ""
    code, is_one = blame.facts.code, len(blame.causes) == 1
    who = capitalized(blame.who)
    others = [pe for pe in blame.waiters if pe not in blame.causes]
    rest = format_pes(others) if others else "the others"
    more = f"{who} spend{'s' * is_one} {wording.about_seconds(culprit.seconds)} more than {rest}"
    if not culprit.frames:
        return f" {more} in the kernel, where pcntr cannot see which function caused it."
    where = wording.function(culprit.frames)
    text = (
        f" {more} in {where}."
        if culprit.is_excess
        else f" Meanwhile {blame.who} {'is' if is_one else 'are'} in {where}."
    )
    late = culprit.rows[culprit.rows["excess"] > 0]
    own = late[[code.paths[path].frames[-1].function == culprit.frames[-1].function for path in late["path"]]]
    if doing := _DOING.get(activity_of(culprit)):
        text += f" Most of that is {doing}."
    elif 2 * own["seconds"].sum() < late["seconds"].sum():
        text += " That is spread over the functions that it calls."
    elif within := code.within(own, 0):
        text += f" Most of that is in {within}."
    return text + f" No other PE was seen in {culprit.frames[-1].function}." * culprit.is_alone
