"""Compiles a template to JavaScript, as Nunjucks does.

Its truth, arithmetic and methods are then JavaScript's own, and QuickJS bounds its memory, which no Jinja engine does.
Jinja2 supplies only the parser.
"""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

from promptgauge.model.errors import InvalidInput
from promptgauge.model.wording import closest
from promptgauge.templates.names import CONSTANTS, KeyPath

MAX_TEMPLATE_CHARS = 1_000_000
MAX_TAGS = 10_000
_RUNTIME = Path(__file__).with_name("nunjucks.js").read_text(encoding="utf-8")
_FILTERS, _TESTS = (
    re.findall(r"^  (\w+):", _RUNTIME.partition(f"const {table} = {{")[2].partition("\n};")[0], re.MULTILINE)
    for table in ("filters", "tests")
)
_COMPARISONS = {"eq": "==", "ne": "!=", "gt": ">", "gteq": ">=", "lt": "<", "lteq": "<="}
_STRICTLY = "="


class Compiled(NamedTuple):
    # Takes the variables, the most characters that it may make, and the long numbers among the variables.
    function: str
    names: frozenset[str]
    needed: frozenset[KeyPath]


def compile_template(source: str, in_json: bool) -> Compiled:
    if len(source) > MAX_TEMPLATE_CHARS or source.count("{{") + source.count("{%") > MAX_TAGS:
        raise InvalidInput(f"A template with logic may have {MAX_TEMPLATE_CHARS:,} characters and {MAX_TAGS:,} tags.")
    parser = Environment(
        extensions=[_Dialect], keep_trailing_newline=True, newline_sequence="\r\n" if "\r\n" in source else "\n"
    )
    try:
        tree = parser.parse(source)
        body = _Compiler(in_json).block(tree.body)
        needed = frozenset(_unguarded(tree, frozenset()))
    except TemplateSyntaxError as error:
        problem = (error.message or "").replace("Jinja", "It")
        if "{{#" in source:
            problem = "{{#…}} is Handlebars. Write {% for x in list %}…{% endfor %}, or {% if x %}…{% endif %}."
        raise InvalidInput(f"Line {error.lineno} of the template is not valid: {problem}") from error
    except (RecursionError, ValueError) as error:
        raise InvalidInput("The template is nested too deeply, or holds too long a number.") from error
    used = list(tree.find_all(nodes.Name))
    own = {name.name for name in used if name.ctx != "load"} | {macro.name for macro in tree.find_all(nodes.Macro)}
    own |= {"loop", "range", _STRICTLY, *CONSTANTS}
    program = f"{_RUNTIME}\nconst s = scope(null); let out = '';\n{body}\nreturn out;"
    return Compiled(
        f"(function (variables, limit, longNumbers) {{ {program} }})",
        frozenset(name.name for name in used),
        frozenset(path for path in needed if path[0] not in own),
    )


class _Dialect(Extension):
    """Nunjucks's `elseif`, `===` and `!==`. `a === b` is parsed as `a == _STRICTLY == b`."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            yield Token(token.lineno, "name", "elif") if token.test("name:elseif") else token
            if token.type in ("eq", "ne") and stream.skip_if("assign"):
                yield Token(token.lineno, "name", _STRICTLY)
                yield token


class _Compiler:
    def __init__(self, in_json: bool) -> None:
        self._in_json = in_json
        self._quoted = False

    def block(self, body: Iterable[nodes.Node]) -> str:
        return "\n".join(map(self._statement, body))

    def _statement(self, node: nodes.Node) -> str:
        match node:
            case nodes.Output():
                return "\n".join(f"out = add(out, {self._printed(part)});" for part in node.nodes)
            case nodes.If():
                branches = (f"if ({self._value(n.test)}) {{ {self.block(n.body)} }}" for n in (node, *node.elif_))
                return f"{' else '.join(branches)} else {{ {self.block(node.else_)} }}"
            case nodes.For(test=None, recursive=False):
                loop = f"each(s, {_targets(node.target)}, {self._value(node.iter)}, s => {{ {self.block(node.body)} }})"
                return f"if (!{loop}) {{ {self.block(node.else_)} }}"
            case nodes.Assign():
                return f"assign(s, {_targets(node.target)}, {self._value(node.node)});"
            case nodes.AssignBlock(filter=None):
                return f"assign(s, {_targets(node.target)}, {self._captured(node.body)});"
            case nodes.FilterBlock():
                return f"out = add(out, (piped => {self._value(node.filter)})({self._captured(node.body)}));"
            case nodes.Macro():
                names = json.dumps([argument.name for argument in node.args])
                body = f"macro(s, {names}, [{self._values(node.defaults)}], s => {self._captured(node.body)})"
                return f"assign(s, {json.dumps([node.name])}, {body});"
        raise _unsupported(node)

    def _captured(self, body: Iterable[nodes.Node]) -> str:
        return f"(() => {{ let out = ''; {self.block(body)} return out; }})()"

    def _printed(self, node: nodes.Expr) -> str:
        if isinstance(node, nodes.TemplateData):
            self._quoted ^= re.sub(r"\\.", "", node.data).count('"') % 2 == 1
            return json.dumps(node.data)
        value = self._value(node)
        return f"JSON.stringify(text({value})).slice(1, -1)" if self._in_json and self._quoted else value

    def _values(self, values: Iterable[nodes.Node]) -> str:
        return ", ".join(map(self._value, values))

    def _value(self, node: nodes.Node) -> str:
        match node:
            case nodes.Const():
                return json.dumps(node.value) + "n" * (type(node.value) is int and node.value > 2**53)
            case nodes.Name():
                return node.name if node.name in CONSTANTS else f"find(s, {json.dumps(node.name)})"
            case nodes.Getattr() | nodes.Getitem():
                return f"member({self._member(node)})"
            case nodes.List():
                return f"[{self._values(node.items)}]"
            case nodes.Dict():
                return f"({{{', '.join(f'[{self._key(p.key)}]: {self._value(p.value)}' for p in node.items)}}})"
            case nodes.CondExpr():
                otherwise = self._value(node.expr2) if node.expr2 else "''"
                return f"({self._value(node.test)} ? {self._value(node.expr1)} : {otherwise})"
            case nodes.Filter() | nodes.Test() | nodes.Call() if not (node.dyn_args or node.dyn_kwargs):
                return self._call(node)
        return self._operation(node)

    def _operation(self, node: nodes.Node) -> str:
        match node:
            case nodes.FloorDiv():
                return f"Math.floor({self._value(node.left)} / {self._value(node.right)})"
            case nodes.BinExpr():
                operator = {"and": "&&", "or": "||"}.get(node.operator, node.operator)
                return f"({self._value(node.left)} {operator} {self._value(node.right)})"
            case nodes.UnaryExpr():
                return f"({node.operator.replace('not', '!')}{self._value(node.node)})"
            case nodes.Concat():
                return f"[{self._values(node.nodes)}].map(text).join('')"
            case nodes.Compare():
                return self._comparison(node)
        raise _unsupported(node)

    def _comparison(self, node: nodes.Compare) -> str:
        left, strictly = self._value(node.expr), ""
        for operand in node.ops:
            if isinstance(operand.expr, nodes.Name) and operand.expr.name == _STRICTLY:
                strictly = "="
                continue
            right = self._value(operand.expr)
            if operand.op in _COMPARISONS:
                left = f"({left} {_COMPARISONS[operand.op]}{strictly} {right})"
            else:
                left = f"({'!' * (operand.op == 'notin')}within({left}, {right}))"
            strictly = ""
        return left

    def _call(self, node: nodes.Filter | nodes.Test | nodes.Call) -> str:
        arguments = self._values(node.args)
        keywords = ", ".join(f"{json.dumps(pair.key)}: {self._value(pair.value)}" for pair in node.kwargs)
        if isinstance(node, nodes.Call):
            if isinstance(node.node, nodes.Getattr | nodes.Getitem):
                return f"method({self._member(node.node)}, [{arguments}])"
            return f"invoke({self._value(node.node)}, [{arguments}], {{{keywords}}})"
        kind, known = ("filter", _FILTERS) if isinstance(node, nodes.Filter) else ("test", _TESTS)
        if node.name not in known:
            hint = f" Did you mean `{near}`?" if (near := closest(node.name, known)) else ""
            raise TemplateSyntaxError(f"there is no {kind} `{node.name}`.{hint}", node.lineno)
        if keywords:
            raise TemplateSyntaxError(f"give the arguments of `{node.name}` in order, without names.", node.lineno)
        return f"{kind}s.{node.name}({self._value(node.node) if node.node else 'piped'}, {arguments})"

    def _member(self, node: nodes.Getattr | nodes.Getitem) -> str:
        key = json.dumps(node.attr) if isinstance(node, nodes.Getattr) else self._value(node.arg)
        return f"{self._value(node.node)}, {key}"

    def _key(self, node: nodes.Expr) -> str:
        return json.dumps(node.name) if isinstance(node, nodes.Name) else self._value(node)


def _targets(node: nodes.Node) -> str:
    targets = node.items if isinstance(node, nodes.Tuple) else [node]
    names = [target.name for target in targets if isinstance(target, nodes.Name)]
    if len(names) < len(targets):
        raise _unsupported(node)
    return json.dumps(names)


def _unsupported(node: nodes.Node) -> TemplateSyntaxError:
    return TemplateSyntaxError(f"this use of `{type(node).__name__.lower()}` is not supported.", node.lineno or 1)


def _unguarded(node: nodes.Node, tested: frozenset[KeyPath]) -> Iterator[KeyPath]:
    if path := _path(node):
        if not any(path[: len(other)] == other or other[: len(path)] == path for other in tested):
            yield path
        return
    children: Iterable[nodes.Node] = node.iter_child_nodes()
    match node:
        case nodes.Call(node=nodes.Getattr() | nodes.Getitem() as method):
            children = [method.node, *node.args]
        case nodes.Or() | nodes.Test(name="defined" | "undefined"):
            return
        case nodes.Filter(name="default" | "d"):
            children = node.args
        case nodes.Pair():
            children = [node.value]
        case nodes.If() | nodes.CondExpr():
            tested |= set(_paths(node.test))
    for child in children:
        yield from _unguarded(child, tested)


def _paths(node: nodes.Node) -> Iterator[KeyPath]:
    if path := _path(node):
        yield path
    elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        for part in (node.node.node, *node.args):
            yield from _paths(part)
    else:
        for child in node.iter_child_nodes():
            yield from _paths(child)


def _path(node: nodes.Node) -> KeyPath:
    """Empty unless the node is a name, or named keys within one."""
    match node:
        case nodes.Name():
            return (node.name,)
        case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=str(key))) if not key.isdigit():
            return (*holder, key) if (holder := _path(node.node)) else ()
    return ()
