"""Names from the user, as messages show them."""

from collections.abc import Iterable


def printable(text: str) -> str:
    """One line, with a space for each character that a terminal or a parser would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message that offers the nearest of `choices`, or nothing if none is near."""
    import difflib

    matches = difflib.get_close_matches(word[:200], list(choices), n=1, cutoff=0.7)
    return f"; did you mean '{matches[0]}'?" if matches else ""
