"""What a function's code is, and which names outside it the code reads and writes."""

import ast
import copy
import dis
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from ..planning.settings import digest
from .marks import Mark

#: The methods through which a campaign runs an algorithm.
ENTRY_POINTS = frozenset({"run", "begin", "advance", "finish"})

_MUTATORS = frozenset({"append", "extend", "insert", "add", "update", "setdefault", "pop", "clear"})
_OUTER = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")

#: A name and what is taken from it: ``config.rates["hot"]`` has three steps.
Chain = tuple[str, ...]
Definition = ast.FunctionDef | ast.Lambda


class Reading(NamedTuple):
    """What was found in a function, together with the functions that are nested in it."""

    mark: Mark
    #: What it reads outside itself.
    chains: frozenset[Chain]
    imports: frozenset[str]
    names: frozenset[str]
    #: Names in checks that can only raise. Runs that succeeded did not depend on them.
    checked: frozenset[str]
    #: What it assigns outside itself, such as a counter. A class attribute starts with ``cls``.
    written: frozenset[Chain]
    #: What it adds to or takes from, if that turns out to be a collection, such as a cache.
    filled: frozenset[Chain]


def read(code: CodeType) -> Reading:
    """Read a function's code.

    Its mark holds a digest of the bytecode, which a function always has, and one of the source if
    that is at hand, which outlasts a version of Python. Either may show that it is unchanged.
    """
    linecache.checkcache(code.co_filename)
    return _read(code, "".join(linecache.getlines(code.co_filename)))


@functools.lru_cache(maxsize=1024)
def _read(code: CodeType, source: str) -> Reading:
    digests, lines = [digest([sys.version_info[:2], _instructions(code)])], set[int]()
    if definition := _definition(code, source):
        words, lines = _plain_source(definition)
        digests.append(digest(words))
    found: dict[str, set[Any]] = {field: set() for field in Reading._fields[1:]}
    for part in _nested(code):
        for kind, item in _accesses(part, lines):
            found[kind].add(item)
    return Reading({"code": digests}, *map(frozenset, found.values()))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for item in code.co_consts:
        if isinstance(item, CodeType):
            yield from _nested(item)


def _instructions(code: CodeType) -> list[Any]:
    """Bytecode without what cannot matter: line numbers, docstrings and the names of locals."""

    def argument(step: dis.Instruction) -> Any:
        if isinstance(step.argval, CodeType):
            return _instructions(step.argval)
        if isinstance(step.argval, frozenset):
            return sorted(map(repr, step.argval))
        return step.arg if step.opcode in dis.haslocal else repr(step.argval)

    steps = [[step.opname, argument(step)] for step in dis.get_instructions(code)]
    return [code.co_argcount, code.co_exceptiontable.hex(), steps]


@functools.lru_cache(maxsize=32)
def _parsed(source: str) -> tuple[list[Definition], set[CodeType]]:
    """The functions in a file, as syntax and as code."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            compiled = set(_nested(compile(tree, "", "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):
        return [], set()
    return [node for node in ast.walk(tree) if isinstance(node, Definition)], compiled


def _definition(code: CodeType, source: str) -> Definition | None:
    """The syntax of a function, unless its file was edited after Python had read it."""
    definitions, compiled = _parsed(source)
    found = [
        node
        for node in definitions
        if [*getattr(node, "decorator_list", []), node][0].lineno == code.co_firstlineno
    ]
    return found[0] if len(found) == 1 and code in compiled else None


def _plain_source(definition: Definition) -> tuple[str, set[int]]:
    """A function's source without docstring or checks, and the lines that the checks are on."""
    if isinstance(definition, ast.Lambda):
        return ast.unparse(definition), set()
    definition, lines = copy.deepcopy(definition), set[int]()
    definition.body = definition.body[ast.get_docstring(definition) is not None :]
    nodes = list(ast.walk(definition))
    # Elsewhere an error may be caught, and then a check does steer a run that succeeds.
    if definition.name in ENTRY_POINTS and not any(
        isinstance(node, ast.Try | ast.With) for node in nodes
    ):
        for node in nodes:
            if isinstance(body := getattr(node, "body", None), list):
                for check in filter(_is_check, list(body)):
                    lines.update(range(check.lineno, check.end_lineno + 1))
                    body.remove(check)
    return ast.unparse(definition), lines


def _is_check(statement: ast.stmt) -> bool:
    """Whether a statement either raises or does nothing at all."""
    match statement:
        case ast.If(test=test, body=[ast.Raise()], orelse=[]) | ast.Assert(test=test):
            return not any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(test))
    return False


def _accesses(code: CodeType, check_lines: set[int]) -> Iterator[tuple[str, Any]]:
    """Yield the items of a `Reading`, each with the name of its field."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    # In the source, an assignment to `a.b` or `a[b]` starts where the loading of `a` does.
    stores = {_start(step): step for step in steps if step.opname in ("STORE_ATTR", "STORE_SUBSCR")}
    for index, step in enumerate(steps):
        named = step.opcode in dis.hasname or step.opcode in dis.hasfree
        if _start(step)[0] in check_lines:
            yield from [("checked", step.argval)] * named
            continue
        yield from [("names", step.argval)] * named
        if step.opname == "IMPORT_NAME":
            yield "imports", "." * steps[index - 2].argval + step.argval
        elif step.opname == "STORE_GLOBAL" or (
            step.opname == "STORE_DEREF" and step.argval in code.co_freevars
        ):
            yield "written", (step.argval,)
        elif (outer := step.opname in _OUTER) or step.argval in ("self", "cls"):
            store = stores.get(_start(step))
            chain, keyed = _chain(steps, index, bool(store and store.opname == "STORE_SUBSCR"))
            if chain == ("type",) or chain[:2] == ("self", "__class__"):
                chain = ("cls", *chain[2:])
            if store and store.opname == "STORE_ATTR":
                yield "written", (*chain, store.argval)
            elif store:
                yield "written" if keyed else "filled", chain
            else:
                yield from [("filled", chain[:-1])] * (chain[-1] in _MUTATORS)
                yield from [("chains", chain)] * outer


def _start(step: dis.Instruction) -> tuple[int | None, int | None]:
    return (step.positions.lineno, step.positions.col_offset) if step.positions else (None, None)


def _chain(steps: list[dis.Instruction], index: int, stored: bool) -> tuple[Chain, bool]:
    """The chain that starts at `index`, and whether its last step is a key."""
    chain, keyed = [steps[index].argval], False
    while index + 2 < len(steps):
        step, after = steps[index + 1], steps[index + 2]
        is_key = step.opname == "LOAD_CONST" and isinstance(step.argval, str)
        is_key = is_key and (stored or after.opname == "BINARY_SUBSCR" or after.argrepr == "[]")
        if not (is_key or step.opname in ("LOAD_ATTR", "LOAD_METHOD")):
            break
        chain.append(step.argval)
        index, keyed = index + 1 + is_key, is_key
    return tuple(chain), keyed
