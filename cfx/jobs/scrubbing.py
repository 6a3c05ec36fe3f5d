"""Hides the credentials in a user's Python source. Only strings and comments change."""

import ast
import re
import tokenize
from collections.abc import Callable, Iterator
from itertools import accumulate

from cfx.secrets import HIDDEN, is_secret

SHORTEST_KEY = 12
# In code, a name such as `group_key` or `pad_token` is more often harmless than not.
_VAGUE_NAME = re.compile(r"(?i)(?<!api)(?<!api_)(?<!access_)(?<!private_)(?<!secret_)key$|_token$")
_NAMED_IN_COMMENT = re.compile(r"([\w-]+)(\s*[:=]\s*).+")


def source_without_secrets(lines: list[str], safe: Callable[[str], str]) -> str:
    """A string that is given to a secret's name goes whole. `safe` sees all other text."""
    source, starts = "".join(lines), [0, *accumulate(map(len, lines))]

    def place(line: int, size: int) -> tuple[int, int]:
        """As the tokenizer counts: in characters, where the parser counts bytes."""
        return line, len(lines[line - 1].encode()[:size].decode())

    hidden = [
        (place(its.lineno, its.col_offset), place(its.end_lineno or 0, its.end_col_offset or 0))
        for its in _credentials(ast.parse(source))
    ]
    pieces, end = [], 0
    for token in tokenize.generate_tokens(iter(lines).__next__):
        if token.type in (tokenize.NAME, tokenize.OP, tokenize.NUMBER) or not token.string.strip():
            continue
        shown = safe(token.string)
        if token.type == tokenize.COMMENT:
            shown = _NAMED_IN_COMMENT.sub(_in_comment, shown)
        elif token.type == tokenize.STRING and any(a <= token.start < b for a, b in hidden):
            shown = repr(HIDDEN)
        if shown != token.string:
            pieces += [source[end : starts[token.start[0] - 1] + token.start[1]], shown]
            end = starts[token.end[0] - 1] + token.end[1]
    return "".join([*pieces, source[end:]])


def _in_comment(match: re.Match[str]) -> str:
    return f"{match[1]}{match[2]}{HIDDEN}" if is_secret(match[1]) else match[0]


def _credentials(tree: ast.AST) -> Iterator[ast.Constant]:
    for name, value in (pair for node in ast.walk(tree) for pair in _named_values(node)):
        name = name.strip("'\"]")
        for literal in _literals(value) if is_secret(name) else ():
            text = str(literal.value)
            looks_secret = len(text) >= SHORTEST_KEY and any(map(str.isdigit, text))
            if text and (looks_secret or not _VAGUE_NAME.search(name)):
                yield literal


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
            yield from zip(map(ast.unparse, names), values, strict=False)
        case ast.Assign(targets=targets, value=value):
            yield from ((ast.unparse(its), value) for its in targets)
        case ast.AnnAssign(target=target, value=ast.expr() as value):
            yield ast.unparse(target), value
        case ast.keyword(arg=str(name), value=value):
            yield name, value
        case ast.Dict(keys=keys, values=values):
            yield from ((ast.unparse(k), v) for k, v in zip(keys, values, strict=True) if k)
        case ast.arguments(defaults=defaults, kw_defaults=named_defaults):
            given = zip(node.args[::-1] + node.posonlyargs[::-1], defaults[::-1], strict=False)
            pairs = *given, *zip(node.kwonlyargs, named_defaults, strict=True)
            yield from ((its.arg, default) for its, default in pairs if default)
        case ast.Call(args=[ast.Constant(value=str(name)), *rest]) if name.isupper():
            yield from ((name, its) for its in (*rest, *node.keywords))  # a variable's default


def _literals(node: ast.AST) -> Iterator[ast.Constant]:
    """Other than the name under which a secret is looked up, or the file that holds it."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Constant(value=str() | bytes()):
            yield node
        case ast.Subscript(value=value):
            children = [value]
        case ast.Call(args=[first, *_]) if re.search(
            r"(?i)(get|getenv|open|path)$", ast.unparse(node.func)
        ):
            children.remove(first)
    for child in children:
        yield from _literals(child)
