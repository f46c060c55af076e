"""Works out what a JavaScript expression stands for, as far as that shows without running it."""

import base64
import re
from collections import ChainMap
from contextlib import suppress
from urllib.parse import quote, unquote

from tree_sitter import Node

from crawlerlab.web.calls import as_text, form_encoded

Scope = ChainMap[str, object]
"""The values of the names in force. None stands for a value that is unknown."""

_MAX_DEPTH = 16
_MAX_LENGTH = 100_000
_MAX_NAMED_LENGTH = 2_000  # so that `a = a + a`, repeated, cannot fill the memory
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.S)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\n": ""}
_OWN_ORIGIN = re.compile(r"(?:\w+\.)?location\.origin")
_LAST_NAME = re.compile(r"(\w{1,40})\W*$")


class JsonText(str):
    """The result of `JSON.stringify`."""


class FormText(str):
    """The result of `new URLSearchParams`."""


def source_of(node: Node | None) -> str:
    """Return a name or another short piece of code. A longer one gives the empty string."""
    if node is None or node.end_byte - node.start_byte > 200:
        return ""
    return (node.text or b"").decode(errors="replace")


def parts_of(node: Node | None) -> list[Node]:
    """Return the arguments of a call, or the members of an array or an object."""
    return [part for part in node.named_children if not part.is_extra] if node else []


def key_of(pair: Node) -> str:
    return source_of(pair.child_by_field_name("key") or pair).strip("\"'")


def is_sum(node: Node) -> bool:
    return node.type == "binary_expression" and node.children[1].type == "+"


def terms_of(node: Node) -> list[Node]:
    """Return the terms of a sum, or the pieces of a template literal, from left to right."""
    terms, stack = [], [node]
    while stack:
        node = stack.pop()
        if node.type in {"template_string", "template_substitution"} or is_sum(node):
            stack += reversed(parts_of(node))
        else:
            terms.append(node)
    return terms


def choices_of(node: Node) -> list[Node]:
    """Return what an expression may turn out as, such as both sides of `a ? b : c` or `a || b`."""
    choices, stack = [], [node]
    while stack:
        node = stack.pop()
        is_either = node.type == "binary_expression" and node.children[1].type in {"||", "??"}
        if is_either or node.type in {"ternary_expression", "parenthesized_expression"}:
            stack += reversed(parts_of(node)[-2:])
        else:
            choices.append(node)
    return choices


def text_of(node: Node, scope: Scope, depth: int = 0) -> str:
    """Return an expression as a string, with `{name}` for each part that is unknown."""
    value = value_of(node, scope, depth)
    if isinstance(value, str | int):
        return as_text(value)
    name = _LAST_NAME.search(source_of(node))
    return f"{{{name[1] if name else 'value'}}}"


def value_of(node: Node | None, scope: Scope, depth: int = 0) -> object:
    """Return a string, a number, a list or a dictionary, or None if the value is unknown."""
    if node is None or depth > _MAX_DEPTH:
        return None
    kind, depth = node.type, depth + 1
    if kind in {"string", "string_fragment", "escape_sequence"}:
        written = (node.text or b"").decode(errors="replace")
        return _ESCAPE.sub(_unescape, written[1:-1] if kind == "string" else written)
    if kind in {"identifier", "shorthand_property_identifier", "member_expression"}:
        return _look_up(source_of(node), scope)
    if kind == "subscript_expression":
        return _item(node, scope, depth)
    if kind == "template_string" or is_sum(node):
        return "".join(text_of(term, scope, depth) for term in terms_of(node))[:_MAX_LENGTH]
    if kind == "object":
        return {
            key_of(part): value_of(part.child_by_field_name("value") or part, scope, depth)
            for part in parts_of(node)
            if part.type in {"pair", "shorthand_property_identifier"}
        }
    if kind == "array":
        return [value_of(part, scope, depth) for part in parts_of(node)]
    if kind in {"call_expression", "new_expression"}:
        return _result(node, scope, depth)
    if kind == "parenthesized_expression":
        return value_of(node.named_children[-1], scope, depth)
    if kind in {"number", "true", "false"}:
        written = source_of(node)
        return int(written) if written.isdecimal() else {"true": True, "false": False}.get(written)
    return None


def filled(value: object, depth: int = 0) -> object:
    """Return a value that can be sent: what is unknown in it becomes 1."""
    if isinstance(value, dict) and depth < 4:
        return {key: filled(item, depth + 1) for key, item in list(value.items())[:30]}
    if isinstance(value, list) and depth < 4:
        return [filled(item, depth + 1) for item in value[:3]]
    if isinstance(value, str):
        return re.sub(r"\{\w+\}", "1", value)
    return value if isinstance(value, int) else "1"


def _unescape(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2] or escape[3]:
        return "\ufffd" if 0xD800 <= (code := int(digits, 16)) <= 0xDFFF else chr(code)
    return _ESCAPED.get(escape[4], escape[4])


def _look_up(name: str, scope: Scope) -> object:
    value = scope.get(name)
    if value is None and "." in name:
        if _OWN_ORIGIN.fullmatch(name):
            return ""
        owner, _, key = name.rpartition(".")
        holder = scope if owner == "window" else _look_up(owner, scope)
        value = holder.get(key) if isinstance(holder, dict | ChainMap) else None
    return None if isinstance(value, str) and len(value) > _MAX_NAMED_LENGTH else value


def _item(node: Node, scope: Scope, depth: int) -> object:
    holder = value_of(node.child_by_field_name("object"), scope, depth)
    match holder, holder and value_of(node.child_by_field_name("index"), scope, depth):
        case list(items), int(index) if index < len(items):
            return items[index]
        case dict(members), str(key):
            return members.get(key)
    return None


def callee_of(call: Node) -> tuple[Node | None, str]:
    """Return the object whose method is called, if there is one, and the function's name."""
    callee = call.child_by_field_name("function") or call.child_by_field_name("constructor")
    return member_of(callee)


def member_of(node: Node | None) -> tuple[Node | None, str]:
    """Split `a.b` or `a["b"]` into the object and the name."""
    if node is None or node.type not in {"member_expression", "subscript_expression"}:
        return None, source_of(node)
    name = node.child_by_field_name("property") or node.child_by_field_name("index")
    return node.child_by_field_name("object"), source_of(name).strip("\"'")


def _result(call: Node, scope: Scope, depth: int) -> object:
    """Return the result of one of the standard functions by which URLs and bodies are built."""
    owner, name = callee_of(call)
    arguments = parts_of(call.child_by_field_name("arguments"))
    if owner and name == "concat" and owner.type != "array":
        return "".join(text_of(part, scope, depth) for part in (owner, *arguments))[:_MAX_LENGTH]
    if owner and name == "join" and owner.type == "array" and arguments:
        separator = text_of(arguments[0], scope, depth)[:10]
        return separator.join(text_of(part, scope, depth) for part in parts_of(owner))[:_MAX_LENGTH]
    if name in _TEXT_METHODS:
        values = [value_of(each, scope, depth) for each in arguments]
        return _method_result(name, value_of(owner, scope, depth), values)
    if name == "toString":
        return value_of(owner, scope, depth)
    if arguments and name in _CONVERSIONS:
        with suppress(ValueError):
            return _converted(name, value_of(arguments[0], scope, depth))
    return None


_TEXT_METHODS = frozenset({"fromCharCode", "join", "replace", "reverse", "split"})


def _method_result(name: str, owner: object, arguments: list[object]) -> object:
    """Apply one of the methods by which a script takes a string apart or puts it together."""
    match name, owner, arguments:
        case "fromCharCode", _, codes:
            printable = [code for code in codes if isinstance(code, int) and 32 <= code < 127]
            return bytes(printable).decode() if printable == codes else None
        case "replace", str(text), [str(old), str(new)]:
            return text.replace(old, new, 1)[:_MAX_LENGTH]
        case "split", str(text), [str(separator)]:
            return text.split(separator) if separator else list(text)
        case "reverse", list(items), []:
            return items[::-1]
        case "join", list(items), [str(separator)] if all(isinstance(x, str) for x in items):
            return separator[:10].join(items)[:_MAX_LENGTH]
    return None


_CONVERSIONS = frozenset(
    "stringify URLSearchParams create freeze URL encodeURI encodeURIComponent decodeURI"
    " decodeURIComponent unescape atob".split()
)


def _converted(name: str, value: object) -> object:
    if isinstance(value, dict | list):
        sendable = filled(value)
        if name == "URLSearchParams" and isinstance(sendable, dict):
            return FormText(form_encoded(sendable))
        known = {"create": {"defaults": value}, "freeze": value}  # as in `axios.create`
        return JsonText(as_text(sendable)) if name == "stringify" else known.get(name)
    if not isinstance(value, str) or name in {"stringify", "create"}:
        return None
    if name == "atob":
        return base64.b64decode(value).decode()
    if name == "encodeURIComponent":
        return quote(value, safe="{}")
    return unquote(value) if name.startswith(("decode", "unescape")) else value
