"""What is read of a paper: each section's role, and its share of the tokens."""

import re
from collections.abc import Sequence

from ..common.errors import InputError, quoted
from ..common.papers import plain_heading

ROLES = ("intro", "methods", "results", "discussion", "conclusion", "other")
ROLE_SHARES = {"intro": 4.0, "conclusion": 4.0}

# The first that is found in a heading wins, so a combined heading goes by the order here. "Results and discussion" is
# results, "Discussion and conclusions" is a conclusion, and "Experimental setup" is methods before it can be results.
ROLE_PATTERNS = (
    ("other", r"\b(related|previous|prior) (work|research|approach)|^appendi"),
    ("conclusion", r"\bconclu|^summary$|\bfuture (work|direction|research)|\bfurther work|\bkey (message|point)"),
    ("results", r"\bresults?\b|\bfindings\b"),
    ("discussion", r"\bdiscus|\blimitations?\b|\berror analysis"),
    ("intro", r"\bintroduction|^backgrounds?\b|^(motivation|overview|objectives?|aims?)$"),
    (
        "methods",
        r"\bmethod|\bmaterials?\b|\bprocedures?\b|\bset-? ?up\b|\bdesign\b|\bprotocol\b|\bstatistical analys"
        r"|\bexperimental (section|setting)|\b(approach|algorithm|model|architecture|implementation)(e?s)?\b"
        r"|^(participants|patients|subjects|(the )?data(sets?)?|corpus|corpora|features|training|decoding)$",
    ),
    ("results", r"\bexperiment|\bevaluation|\bempirical|\banalys[ie]s$"),
)

_APPENDIX = re.compile(r"^(appendi(x|ces)|annex)\b|\b(paper|reproducibility) checklist")
_REFERENCES = re.compile(r"references|bibliography|(literature|works) cited")
# Some journals print the methods after the references.
_LATE_METHODS = re.compile(r"(online |materials and )?methods")
_LETTERED = re.compile(r"[A-Z](\.\d+)*\.? [A-Z]")


def role_of(heading: str, patterns: Sequence[Sequence[str]], boilerplate: str, otherwise: str) -> str:
    plain = plain_heading(heading)
    found = (role for role, pattern in patterns if re.search(pattern, plain))
    return otherwise if is_boilerplate(heading, boilerplate) else next(found, otherwise)


def is_boilerplate(heading: str, pattern: str) -> bool:
    return bool(pattern and re.search(pattern, plain_heading(heading)))


def find_back_matter(headings: Sequence[str], roles: Sequence[str], boilerplate: str) -> list[bool]:
    """For each section, whether it is boilerplate, an appendix or a checklist, or stands after the references.

    An appendix may show only by its letter, as "B Proofs" does after a numbered conclusion.
    """
    found: list[bool] = []
    has_begun = has_concluded = in_appendix = in_references = False
    for heading, role in zip(headings, roles, strict=True):
        plain = plain_heading(heading)
        if plain == "introduction" and not has_begun:  # What came before was a table of contents.
            in_appendix = in_references = False
        in_appendix |= bool(_APPENDIX.search(plain) or (has_concluded and _LETTERED.match(heading)))
        in_references |= bool(_REFERENCES.fullmatch(plain))
        has_begun |= role == "intro"
        has_concluded |= role == "conclusion" and heading[:1].isdigit()
        is_late = in_appendix or (in_references and not _LATE_METHODS.fullmatch(plain))
        found.append(is_late or is_boilerplate(heading, boilerplate))
    return found


def check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise InputError(f"{quoted(pattern)} is no regular expression ({error}). Correct it.") from None


def share_budget(
    sizes: Sequence[int], shares: Sequence[float], is_boilerplate: Sequence[bool], budget: int
) -> list[int]:
    """How many tokens of each section to read. Boilerplate gets only what the other sections leave."""
    allowed = [0] * len(sizes)
    for kind in (False, True):
        members = [index for index in range(len(sizes)) if is_boilerplate[index] == kind]
        total = sum(shares[index] for index in members)
        # The smallest for their share come first. What one does not need goes to those that follow.
        for index in sorted(members, key=lambda index: (sizes[index] / shares[index], -index)):
            allowed[index] = min(sizes[index], budget, round(budget * shares[index] / total))
            budget, total = budget - allowed[index], max(total - shares[index], 1e-9)
    return allowed
