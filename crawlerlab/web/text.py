"""Cleans up text, which may be as long as a whole page."""

import re

NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
"""Matches a character that XML 1.0 cannot hold, even as a reference."""
SURROGATE = re.compile("[\ud800-\udfff]")

_PIECE_CHARACTERS = 2**18


def single_spaced(text: str) -> str:
    """Return `" ".join(text.split())`, whose list of words would take twelve times the memory."""
    if len(text) <= _PIECE_CHARACTERS:
        return " ".join(text.split())
    pieces: list[str] = []
    for start in range(0, len(text), _PIECE_CHARACTERS):
        if words := text[start : start + _PIECE_CHARACTERS].split():
            if pieces and (text[start - 1].isspace() or text[start].isspace()):
                pieces.append(" ")
            pieces.append(" ".join(words))
    return "".join(pieces)
