"""Suggestions for misspelt names."""

from collections.abc import Iterable


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message that offers the nearest of `choices`, or nothing if none is near."""
    import difflib

    matches = difflib.get_close_matches(word[:200], list(choices), n=1, cutoff=0.7)
    return f"; did you mean '{matches[0]}'?" if matches else ""
