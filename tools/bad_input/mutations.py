"""Seeded changes to bytes, to text and to trees of dicts and lists."""

import re
from collections.abc import Iterator
from random import Random
from typing import Any

NUMBERS = (0, 1, 2, 3, 7, 31, 33, 64, 255, 1000, 65537, 2**24, 2**31 - 1, 2**32, 2**40, 2**63 - 1)
_WORDS = ("", "-1", "0.5", "1e999", "nan", "true", "?", "é", "\x1b[2J", "\ud800", "9" * 5000)
_TOKEN = re.compile(r"\d+|[A-Za-z_][A-Za-z_.]*|\s+|.", re.DOTALL)


def damage(data: bytes, random: Random) -> bytes:
    """What a disk or a transfer might do."""
    at = random.randrange(len(data))
    end = at + random.choice((1, 4, 64))
    return random.choice(
        [
            data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :],
            data[:at] + random.randbytes(end - at) + data[end:],
            data[:at] + b"\xff" * (end - at) + data[end:],
            data[:at] + data[end:],
            data[:at],
            data + random.randbytes(end - at),
        ]
    )


def mistype(text: str, random: Random) -> str:
    """Most changes keep the syntax, so that they reach what lies behind the parser."""
    tokens = _TOKEN.findall(text)
    places = [at for at, token in enumerate(tokens) if not token.isspace()]
    numbers = [at for at in places if tokens[at].isdigit()] or places
    words = [at for at in places if tokens[at][0].isalpha()] or places
    at, number = random.choice(places), random.choice(numbers)
    match random.randrange(9):
        case 0:
            tokens[at] = ""
        case 1:
            tokens[at] = random.choice([*_WORDS, tokens[at] * 2, tokens[at] * 3000])
        case 2:
            tokens[random.choice(words)] = tokens[random.choice(words)]
        case 3 | 4:
            tokens[number] = str(random.choice(NUMBERS))
        case 5:
            tokens[number] = f"-{tokens[number]}"
        case 6 | 7:
            old, new = tokens[number], str(random.choice(NUMBERS))
            tokens = [new if token == old else token for token in tokens]
        case _:
            lines = text.splitlines(keepends=True)
            line = random.randrange(len(lines))
            lines[line] = random.choice(["", lines[line] * 2, random.choice(lines)])
            return "".join(lines)
    return "".join(tokens)


def corrupt(tree: Any, random: Random, keep_types: bool) -> None:
    """Changes one place of `tree`. With `keep_types` it still follows its schema."""
    places = list(_places(tree))
    # By field, so that a long list is not chosen more often than a lone number.
    field = random.choice(sorted({field for field, _, _ in places}))
    parent, key = random.choice([(parent, key) for f, parent, key in places if f == field])
    value = parent[key]
    kin = [p[k] for _, p, k in places if type(p[k]) is type(value)]
    if not keep_types and random.random() < 0.4:
        parent[key] = random.choice([None, True, -1, 1.5, 10**30, "text", [], {}, [[]]])
    elif isinstance(value, list):
        parent[key] = random.choice([[], value[1:], value[:-1], value[::-1], value * 2, value * 40])
    elif type(value) is int:
        parent[key] = random.choice([value + 1, value - 1, value * 2, *random.sample(NUMBERS, 2)])
    elif isinstance(value, str):
        parent[key] = random.choice([*random.choices(kin, k=3), random.choice(_WORDS[:-2])])
    elif not isinstance(value, dict):
        parent[key] = random.choice(kin)


def _places(node: Any, field: str = "") -> Iterator[tuple[str, Any, Any]]:
    for key in node if isinstance(node, dict) else range(len(node)):
        name = f"{field}.{key}" if isinstance(node, dict) else f"{field}[]"
        yield name, node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key], name)
