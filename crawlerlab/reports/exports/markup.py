"""Text for XML 1.0, which cannot hold every character even as a reference."""

import html
import re

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def escaped(value: object) -> str:
    return html.escape(_FORBIDDEN.sub("\ufffd", str(value)))
