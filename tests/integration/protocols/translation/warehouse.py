"""Eighteen agent tasks. The facts that answer them are only in the tools, on the client's side."""

import json
from dataclasses import dataclass

from agents import function_tool

PRICES = {"bolt": 7, "nut": 3, "gear": 41, "belt": 19}
STOCK = {"bolt": 120, "nut": 0, "gear": 6, "belt": 14}
ORDERS = {"A1": ["bolt", "gear"], "B2": ["nut", "belt", "gear"]}
MANAGERS = {"ada": "bo", "bo": "cy", "cy": "di"}
FILES = {
    "start": "middle",
    "middle": "end",
    "end": "4821",
    "quoted": 'She said "no"\\\n\tand left',
    "foreign": "倉庫 é 😀",
    "long": "0123456789" * 5000,
}


@function_tool
def price(item: str) -> int:
    return PRICES[item]


@function_tool
def stock(item: str) -> int:
    return STOCK[item]


@function_tool
def order(number: str) -> str:
    return json.dumps(ORDERS[number])


@function_tool
def manager(person: str) -> str:
    return MANAGERS[person]


@function_tool
def read(path: str) -> str:
    return json.dumps(FILES[path], ensure_ascii=False)


@function_tool
def multiply(a: int, b: int) -> int:
    return a * b


@function_tool
def total(numbers: list[int]) -> int:
    return sum(numbers)


@function_tool
def less(a: int, b: int) -> int:
    return int(a < b)


@function_tool
def length(text: str) -> int:
    return len(text)


@function_tool
def catalogue() -> str:
    return json.dumps(sorted(PRICES))


TOOLS = [price, stock, order, manager, read, multiply, total, less, length, catalogue]


@dataclass(frozen=True)
class Task:
    name: str
    expression: str
    answer: object
    turns: int


TASKS = [
    Task("chain", "multiply(a=price(item='bolt'), b=12)", 84, 3),
    Task("two inputs", "multiply(a=price(item='gear'), b=stock(item='gear'))", 246, 3),
    Task("three at once", "total(numbers=[price(item=i) for i in ['bolt', 'nut', 'belt']])", 29, 3),
    Task("order total", "total(numbers=[price(item=i) for i in order(number='B2')])", 63, 4),
    Task(
        "stock value",
        "total(numbers=[multiply(a=price(item=i), b=stock(item=i)) for i in catalogue()])",
        1352,
        5,
    ),
    Task("pointers", "read(path=read(path=read(path='start')))", "4821", 4),
    Task("hierarchy", "manager(person=manager(person=manager(person='ada')))", "di", 4),
    Task("branch taken", "price(item='belt') if stock(item='belt') else 0", 19, 3),
    Task(
        "branch not taken", "price(item='nut') if stock(item='nut') else price(item='bolt')", 7, 3
    ),
    Task(
        "comparison",
        "'bolt' if less(a=price(item='bolt'), b=price(item='belt')) else 'belt'",
        "bolt",
        3,
    ),
    Task("failing tool", "price(item='spring') or price(item='gear')", 41, 3),
    Task("no arguments", "stock(item=catalogue()[0])", 14, 3),
    Task("escapes", "length(text=read(path='quoted'))", 24, 3),
    Task(
        "other scripts",
        "[read(path='foreign'), length(text=read(path='foreign'))]",
        ["倉庫 é 😀", 6],
        3,
    ),
    Task("long result", "length(text=read(path='long'))", 50000, 3),
    Task("long loop", "multiply(a=2, b=" * 8 + "price(item='nut')" + ")" * 8, 768, 10),
    Task("agent as tool", "multiply(a=2, b=clerk(input='Work out: stock(item=\"gear\")'))", 12, 5),
    Task("handoff", "transfer_to_accounts() and multiply(a=price(item='gear'), b=3)", 123, 4),
]
