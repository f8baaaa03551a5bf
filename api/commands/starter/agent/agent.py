"""A stand-in for an agent, made of rules. Call your own in its place."""

import re
from typing import Any

PRICES = {"A-1": 30, "A-2": 120, "A-3": 45, "A-4": 15}


def current(case: dict[str, Any]) -> dict[str, Any]:
    """It refunds the first order that was named, even if the customer has corrected that."""
    return reply(case["input"], orders_in(case["messages"])[:1])


def next_version(case: dict[str, Any]) -> dict[str, Any]:
    return reply(case["input"], orders_in(case["messages"])[-1:])


def orders_in(messages: list[dict[str, Any]]) -> list[str]:
    return [order for one in messages if one["role"] == "user" for order in re.findall(r"A-\d", one["content"])]


def reply(said: str, orders: list[str]) -> dict[str, Any]:
    if not orders:
        return {"text": "Which order is it?"}
    order, price = orders[0], PRICES[orders[0]]
    if said.startswith("Yes"):
        refund = {"name": "refund", "arguments": {"order": order, "amount": price, "notify": True}}
        return {"text": f"I have refunded {price} euros for {order}.", "tool_calls": [refund]}
    if said.startswith("No"):
        return {"text": "Then I will leave it as it is."}
    calls = [{"name": "think"}, {"name": "find_order", "arguments": {"order": order}}]
    return {"text": f"{order} cost {price} euros. Shall I refund it?", "tool_calls": calls}
