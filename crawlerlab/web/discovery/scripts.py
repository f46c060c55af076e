"""Finds the URLs in JavaScript without running it: in calls, routes, strings and comments."""

import json
import re
from collections import ChainMap, deque
from collections.abc import Callable, Iterator
from contextlib import suppress

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from crawlerlab.web.calls import as_mapping
from crawlerlab.web.discovery import Mention, UnreadError, openapi, text
from crawlerlab.web.discovery.constants import (
    Scope,
    callee_of,
    choices_of,
    is_sum,
    key_of,
    member_of,
    parts_of,
    source_of,
    terms_of,
    text_of,
    value_of,
)
from crawlerlab.web.discovery.guesses import (
    URL_PROPERTIES,
    embedded,
    guess,
    is_named_word,
    reference,
)
from crawlerlab.web.discovery.script_requests import VERBS, RequestReader

_JAVASCRIPT = Language(tree_sitter_javascript.language())
_FUNCTIONS = frozenset(
    "arrow_function function_declaration function_expression generator_function"
    " generator_function_declaration method_definition".split()
)
_LITERALS = frozenset({"string", "string_fragment", "escape_sequence"})
# Functions that take URLs, as `name` or `object.name`, with the positions of those arguments.
_TAKES_URL = {
    **dict.fromkeys(
        "import EventSource Worker SharedWorker Audio serviceWorker.register addModule open"
        " navigation.navigate window.navigate showModalDialog showModelessDialog"
        " window.open top.open parent.open self.open location.assign location.replace".split(),
        slice(0, 1),
    ),
    **dict.fromkeys(("pushState", "replaceState"), slice(2, 3)),
    "importScripts": slice(None),
}
_TAKES_NO_URL = frozenset(
    "require define RegExp split replace replaceAll match indexOf lastIndexOf endsWith"
    " querySelector querySelectorAll __webpack_require__".split()
)
_TAKES_CODE = frozenset({"eval", "setTimeout", "setInterval", "Function"})
_WINDOWS = frozenset({"", "window", "document", "top", "parent", "self", "globalThis"})
_OTHER_WINDOW = re.compile(r"\b(?:opener|top|parent|content(?:Window|Document)|frames\b.*)$")
_PAGE_URL = re.compile(r"(?:\w+\.)?(?:location(?:\.href)?|baseURI|URL)")
_SOCKET_SCHEME = re.compile(r"^(?:wss?:|\{\w+\}:?)(?=//)")
_MAX_HELPER_BYTES = 300
_MAX_HELPER_CALLS = 500
_URL_KEYS = ("url", "href", "templateUrl")
_ROUTE_KEYS = frozenset(
    "component components element Component children loadChildren loadComponent lazy loader"
    " redirect redirectTo".split()
)
_SOURCE_MAP = re.compile(r"/[/*][#@]\s*sourceMappingURL=([^\s*]+)")
_LIBRARY = re.compile(r"node_modules/|webpack/(?:bootstrap|runtime)|\.(?:css|s[ac]ss|less)$")


def mentions(source: str) -> Iterator[Mention]:
    """Yield each URL that a script names, once. Syntax errors hide only what stands near them."""
    found = _ScriptReader().read(source)
    used = {mention.href for mention in found if mention.place != "string"}
    unique: dict[tuple[str, str | None], Mention] = {}
    for mention in found:
        if mention.place != "string" or mention.href not in used:
            key = mention.target or mention.href, mention.action
            if key not in unique or (unique[key].guessed and not mention.guessed):
                unique[key] = mention
    yield from unique.values()


def map_mentions(body: bytes) -> Iterator[Mention]:
    """Yield the URLs in the sources that a source map holds, other than those of libraries."""
    try:
        maps = [json.loads(body.removeprefix(b")]}'"))]
    except (ValueError, RecursionError) as error:
        raise UnreadError("the source map is no valid JSON") from error
    for each in maps:
        match each:
            case {"sections": list(sections)}:
                maps += [section.get("map") for section in sections if isinstance(section, dict)]
            case {"sources": list(names), "sourcesContent": list(sources)}:
                for name, source in zip(names, sources, strict=False):
                    if isinstance(source, str) and not _LIBRARY.search(str(name)):
                        # The imports of a source were resolved when it was bundled.
                        yield from (
                            mention._replace(guessed=True)
                            for mention in mentions(source)
                            if mention.place not in {"import", "source map"}
                        )


class _ScriptReader:
    """Walks a script in the order of its text, and keeps the values of its names.

    A function is read after the code around it, whose constants it may use.
    """

    def __init__(self) -> None:
        self._found: list[Mention] = []
        self._scope: Scope = ChainMap()
        self._waiting: deque[tuple[Node, Scope]] = deque()
        self._map = (-1, "")  # a bundle keeps the comments of its parts, and the last one counts
        self._routes: dict[int, str] = {}  # the path of the parent of each nested route
        self._helper_calls = 0
        self._requests = RequestReader(self._found)

    def read(self, source: str) -> list[Mention]:
        # A handler returns the nodes that are still to be read.
        handlers: dict[str, Callable[[Node], list[Node]]] = {
            **dict.fromkeys(_FUNCTIONS, self._function),
            **dict.fromkeys(("string", "template_string", "binary_expression"), self._string),
            **dict.fromkeys(("call_expression", "new_expression"), self._call),
            **dict.fromkeys(("import_statement", "export_statement"), self._import),
            **dict.fromkeys(("variable_declarator", "assignment_expression"), self._assignment),
            "augmented_assignment_expression": self._assignment,
            "object": self._object,
            "comment": self._comment,
            "html_comment": self._comment,
        }
        self._queue(source)
        while self._waiting:
            node, self._scope = self._waiting.popleft()
            stack = [node]
            while stack:
                node = stack.pop()
                if handler := handlers.get(node.type):
                    stack += handler(node)[::-1]
                elif node.named_child_count:
                    stack += node.named_children[::-1]
        self._add(reference(self._map[1], "source map"))
        return self._found

    def _queue(self, source: str) -> None:
        tree = Parser(_JAVASCRIPT).parse(source.encode(errors="replace"))
        self._waiting.append((tree.root_node, self._scope))

    def _add(self, mention: Mention | None) -> None:
        if mention:
            self._found.append(mention)

    def _address(self, node: Node, place: str) -> None:
        """Note an expression that is certainly used as a URL."""
        for choice in choices_of(node):
            self._add(reference(text_of(choice, self._scope), place))

    def _function(self, node: Node) -> list[Node]:
        scope = self._scope.new_child(dict.fromkeys(_parameters(node)))
        self._waiting += [(part, scope) for part in node.named_children if part.named_child_count]
        if node.type == "function_declaration":
            self._note_helper(source_of(node.child_by_field_name("name")), node)
        return []

    def _note_helper(self, name: str, function: Node) -> None:
        """Remember a short function, such as `go(page)`, that may make a URL of its argument."""
        if function.end_byte - function.start_byte <= _MAX_HELPER_BYTES:
            self._scope[f"{name}()"] = function

    def _call_helper(self, name: str, arguments: list[Node]) -> None:
        """Read a short function once more, with the strings that a call gives it."""
        function = self._scope.get(f"{name}()")
        is_given = any(each.type == "string" for each in arguments)
        if isinstance(function, Node) and is_given and self._helper_calls < _MAX_HELPER_CALLS:
            self._helper_calls += 1
            values = (value_of(each, self._scope) for each in arguments)
            given = {parameter: next(values, None) for parameter in _parameters(function)}
            self._waiting.append((function.named_children[-1], self._scope.new_child(given)))

    def _comment(self, node: Node) -> list[Node]:
        comment = (node.text or b"").decode(errors="replace")
        if named := _SOURCE_MAP.match(comment):
            self._map = max(self._map, (node.start_byte, named[1]))
        else:
            is_manual = comment.startswith("/**")  # its paths are examples
            found = text.mentions(comment[2:], "comment")
            self._found += (each for each in found if not is_manual or "://" in each.href)
        return []

    def _string(self, node: Node) -> list[Node]:
        if node.type == "binary_expression" and not is_sum(node):
            return node.named_children
        self._guess(text_of(node, self._scope))
        return [term for term in terms_of(node) if term.type not in _LITERALS]

    def _guess(self, value: str) -> None:
        if inside := list(embedded(value)):
            self._found += inside
        elif mention := guess(value, "string"):
            self._add(mention)
        elif "://" in value:
            self._found += (each for each in text.mentions(value, "string") if "://" in each.href)

    def _import(self, node: Node) -> list[Node]:
        source = node.child_by_field_name("source")
        if source is None:
            return node.named_children
        self._module(source)
        return []

    def _module(self, node: Node) -> None:
        """Note an import, unless it is a bare name, which only a bundler or a map resolves."""
        if text_of(node, self._scope).startswith(("/", "./", "../", "http:", "https:")):
            self._address(node, "import")

    def _assignment(self, node: Node) -> list[Node]:
        parts = parts_of(node)
        if len(parts) != 2:
            return parts
        left, right = parts
        owner, name = member_of(left)
        value = value_of(right, self._scope)
        if node.type == "augmented_assignment_expression":
            before = value_of(left, self._scope)
            is_text = isinstance(before, str) and node.children[1].type == "+="
            value = f"{before}{text_of(right, self._scope)}" if is_text else None
            self._guess(value or "")
        elif right.type in _FUNCTIONS:
            self._note_helper(source_of(left), right)
        elif node.type == "assignment_expression":
            holder = source_of(owner)
            if name == "location" and (holder in _WINDOWS or _OTHER_WINDOW.search(holder)):
                self._address(right, "location")
            elif owner and name in URL_PROPERTIES:
                for each in (value_of(choice, self._scope) for choice in choices_of(right)):
                    self._add(_property(name, each) if isinstance(each, str) else None)
        # A constructor's `this.base` is read by the methods beside it.
        is_shared = owner is not None and owner.type == "this" and len(self._scope.maps) > 1
        if written := source_of(left):
            self._scope.maps[is_shared][written] = value
        return parts

    def _object(self, node: Node) -> list[Node]:
        """Read a route, as React, Vue, Angular and Backbone write them, or an API's description."""
        parts = parts_of(node)
        members = {key_of(part): part.child_by_field_name("value") for part in parts}
        if "paths" in members and ("openapi" in members or "swagger" in members):
            with suppress(UnreadError):  # its paths are then read as any other strings
                self._found += openapi.mentions(as_mapping(value_of(node, self._scope)), "")
                return []
        for key in _URL_KEYS:
            url = value_of(members.get(key), self._scope)
            if isinstance(url, str) and ("/" in url or (key != "url" and is_named_word(key, url))):
                self._add((found := reference(url, "string")) and found._replace(guessed=True))
        if (table := members.get("routes")) and table.type == "object":
            for pair in parts_of(table):
                self._add(guess("/" + re.sub(r"\(.*", "", key_of(pair)).lstrip("/"), "route"))
        if "path" in members and not _ROUTE_KEYS.isdisjoint(members):
            path = value_of(members["path"], self._scope)
            if isinstance(path, str):
                parent = self._routes.pop(node.id, "")
                path = path if path.startswith("/") else f"{parent.rstrip('/')}/{path}"
                self._add(guess(path, "route"))
                self._routes |= {child.id: path for child in parts_of(members.get("children"))}
                return [part for part in parts if key_of(part) != "path"]
        # A bundle's table of modules has their file names as its keys.
        return [
            part.named_children[-1] if part.type == "pair" and key_of(part)[:1] != "/" else part
            for part in parts
        ]

    def _call(self, node: Node) -> list[Node]:
        owner, name = callee_of(node)
        arguments = parts_of(node.child_by_field_name("arguments"))
        if not arguments:
            return node.named_children
        receiver = member_of(owner)[1]
        rest = [node.named_children[0], *(each for each in arguments if each.type != "string")]
        known = f"{receiver}.{name}" if f"{receiver}.{name}" in _TAKES_URL else name
        if name == "import":
            self._module(arguments[0])
            return rest
        if known in _TAKES_URL and not (known == "open" and owner):
            for argument in arguments[_TAKES_URL[known]]:
                self._address(argument, known)
        elif name in _TAKES_NO_URL:
            return [each for each in rest if each.type != "array" and not is_sum(each)]
        elif name in {"concat", "join", "atob", "unescape", "decodeURIComponent", "fromCharCode"}:
            if isinstance(value := value_of(node, self._scope), str):
                self._guess(value)
                return _operands(node)
        elif name in _TAKES_CODE and (code := _written_code(arguments[0], self._scope)):
            self._queue(code)
            return rest
        elif name == "parse" and receiver == "JSON" and arguments[0].type == "string":
            data = text_of(arguments[0], self._scope).encode(errors="replace")
            self._found += (each._replace(guessed=True) for each in text.json_mentions(data))
            return rest
        elif self._other_call(owner, name, arguments) and name in VERBS:
            return [node.named_children[0], *arguments[1:]]  # its path may have gained a base
        return node.named_children

    def _other_call(self, owner: Node | None, name: str, arguments: list[Node]) -> bool:
        """Read a call that may set an attribute or make a request, and tell whether it does."""
        if owner is None:
            self._plain_call(name, arguments)
        before = len(self._found)
        if name in {"setAttribute", "attr", "prop"}:
            self._set_attribute(arguments)
        else:
            self._requests.read(owner, name, arguments, self._scope)
        return len(self._found) > before

    def _plain_call(self, name: str, arguments: list[Node]) -> None:
        if name == "URL" and _PAGE_URL.fullmatch(source_of(arguments[-1])):
            self._address(arguments[0], name)
        elif name == "WebSocket":  # its handshake is a GET
            url = _SOCKET_SCHEME.sub("", text_of(arguments[0], self._scope))
            self._add((found := reference(url, name)) and found._replace(guessed=True))
        else:
            self._call_helper(name, arguments)

    def _set_attribute(self, arguments: list[Node]) -> None:
        match [value_of(each, self._scope) for each in arguments[:2]]:
            case [str(name), str(value)] if name in URL_PROPERTIES:
                self._add(_property(name, value))


def _parameters(function: Node) -> list[str]:
    names = function.child_by_field_name("parameters") or function.child_by_field_name("parameter")
    return re.findall(r"[\w$]+", source_of(names))


def _written_code(node: Node, scope: Scope) -> str | None:
    """Return code that is spelt out in place. Code in a variable could evaluate itself for ever."""
    is_written = all(term.type in _LITERALS for term in terms_of(node))
    return text_of(node, scope) if is_written else None


def _operands(call: Node) -> list[Node]:
    """Return what a chain such as `"a".concat(b).concat(c)` is made of, other than its strings."""
    operands: list[Node] = []
    node: Node | None = call
    while (
        node and node.type == "call_expression" and (node == call or callee_of(node)[1] == "concat")
    ):
        operands += parts_of(node.child_by_field_name("arguments"))
        node = callee_of(node)[0]
    operands += parts_of(node) if node and node.type == "array" else filter(None, [node])
    is_list = callee_of(call)[1] == "concat" and node is not None and node.type != "string"
    return [each for each in operands if is_list or each.type != "string"]


def _property(name: str, value: str) -> Mention | None:
    """Read `x.href = value`. Any object may have an `action` or a `src`, so a word is in doubt."""
    if re.search(r"[/?]|\.\w", value) or (name == "href" and value.strip()):
        return reference(value, name)
    return Mention(value, name, guessed=True) if is_named_word(name, value) else None
