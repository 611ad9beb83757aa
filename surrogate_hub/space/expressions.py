"""Reading a linear constraint from text, which is parsed and never evaluated."""

import ast
import re
from itertools import pairwise

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.space.constraints import Linear
from surrogate_hub.tables import InputSchema, find_column
from surrogate_hub.text import quote

_MOST_CHARACTERS = 20_000
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_SIGNS = {"=": "==", "≤": "<=", "≥": ">=", "\N{MINUS SIGN}": "-", "^": "**"}
_RELATIONS = {ast.Eq: "==", ast.LtE: "<=", ast.Lt: "<", ast.GtE: "<=", ast.Gt: "<"}
_FORM = "write it as in 'a + 2*b <= 10', with <=, >= or =="
_NOT_LINEAR = "it is not linear. In Python, give it as a function that returns True or False"


def parse_linear(text: str, schema: InputSchema) -> list[Linear]:
    """Return one constraint, or one for each link of a chain such as "1 <= a + b <= 2"."""
    try:
        if len(text) > _MOST_CHARACTERS:
            raise SurrogateError(f"it has over {_MOST_CHARACTERS:,} characters")
        tree = ast.parse(_as_python(text, schema), mode="eval").body
        if not isinstance(tree, ast.Compare) or any(type(op) not in _RELATIONS for op in tree.ops):
            raise SurrogateError(_FORM)
        with np.errstate(all="ignore"):
            sides = [_terms(each, len(schema.names)) for each in (tree.left, *tree.comparators)]
            links = zip(tree.ops, pairwise(sides), strict=True)
            return [_linear(op, left - right, text) for op, (left, right) in links]
    except SurrogateError as error:
        problem = str(error).rstrip(".")
    except (SyntaxError, RecursionError, MemoryError):
        problem = _FORM
    raise SurrogateError(f"The constraint {quote(text)} cannot be used: {problem}.")


def _as_python(text: str, schema: InputSchema) -> str:
    """Call the inputs x0, x1 and so on, since a name may hold spaces, brackets or signs."""
    names = sorted((n for n in schema.names if not re.fullmatch(_NUMBER, n)), key=len, reverse=True)
    known = "|".join(map(re.escape, names)) or "(?!)"
    token = rf"`([^`]+)`|((?:{known})(?!\w))|({_NUMBER})|([^\W\d]\w*)(\s*\()?|([<>=]=|\*\*|\S)"
    parts = []
    for quoted, exact, number, word, call, sign in re.findall(token, text):
        if call:
            raise SurrogateError(_NOT_LINEAR)
        if name := quoted or exact or word:
            i = find_column(name, schema.names, "x")
            if schema.levels[i] is not None:
                raise SurrogateError(f"{quote(name)} is a category, which needs a Python function")
            parts.append(f"x{i}")
        else:
            parts.append(repr(min(float(number), 1e308)) if number else _SIGNS.get(sign, sign))
    return " ".join(parts)


def _terms(node: ast.expr, width: int) -> FloatArray:
    """Return each input's coefficient, and then the constant."""
    terms = np.zeros(width + 1)
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        terms += _terms(node.right, width) * (1 if isinstance(node.op, ast.Add) else -1)
        node = node.left
    match node:
        case ast.Name(id=name):
            terms[int(name[1:])] += 1
        case ast.Constant(value=float(value)):
            terms[-1] += value
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as op, operand=operand):
            terms += _terms(operand, width) * (1 if isinstance(op, ast.UAdd) else -1)
        case ast.BinOp(left=left, op=ast.Mult() | ast.Div() | ast.Pow() as op, right=right):
            a, b = _terms(left, width), _terms(right, width)
            if isinstance(op, ast.Mult) and b[:-1].any():
                a, b = b, a
            if b[:-1].any() or (isinstance(op, ast.Pow) and a[:-1].any()):
                raise SurrogateError(_NOT_LINEAR)
            if isinstance(op, ast.Pow):
                terms[-1] += a[-1] ** b[-1]
            else:
                terms += a * b[-1] if isinstance(op, ast.Mult) else a / b[-1]
        case _:
            raise SurrogateError(_FORM)
    return terms


def _linear(op: ast.cmpop, terms: FloatArray, text: str) -> Linear:
    terms = -terms if isinstance(op, ast.GtE | ast.Gt) else terms
    if not np.abs(terms).max() < 1e300:
        raise SurrogateError("it divides by zero, or holds a number that is too large")
    if not len(inputs := np.flatnonzero(terms[:-1])):
        raise SurrogateError("it depends on no input")
    coefficients, relation = tuple(terms[inputs].tolist()), _RELATIONS[type(op)]
    return Linear(tuple(inputs.tolist()), coefficients, relation, -float(terms[-1]), quote(text))
