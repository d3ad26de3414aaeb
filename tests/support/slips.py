"""Seeded, scripted logs: right values, damaged by known slips. They say nothing about any model."""

import json
from copy import deepcopy
from random import Random

from workbench import Recipe
from workbench.core.values import walk


def scripted(make, slips, *, size=120, seed=1, counts=(0, 1, 1, 2, 3)):
    """Pairs of a right value and a reply with some of the slips."""
    random, pairs = Random(seed), []
    for _ in range(size):
        original = make(random)
        value = deepcopy(original)
        chosen = random.sample(slips, min(len(slips), random.choice(counts)))
        for slip in sorted(chosen, key=slips.index):
            slip(value, random)
        pairs.append((original, json.dumps(value)))
    return pairs


def having(value, key):
    return [node for _, node in walk(value) if isinstance(node, dict) and key in node]


def some(nodes, random):
    return random.sample(nodes, random.randint(1, len(nodes))) if nodes else []


def rename(key, to):
    def slip(value, random):
        for node in some(having(value, key), random):
            items = [(to if name == key else name, item) for name, item in node.items()]
            node.clear()
            node.update(items)

    return slip


def omit(key):
    return lambda value, random: [node.pop(key) for node in some(having(value, key), random)]


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def listed(items):
    return {"type": "array", "items": items}


TEXT, NUMBER = {"type": "string"}, {"type": "number"}

# A freight manifest: crates hold crates, to any depth.
_PACKAGE = {"$ref": "#/$defs/package"}
_UNIT = {"enum": ["kg", "lb", "t"]}
MANIFEST = Recipe.from_dict(
    {
        "format": 1,
        "name": "manifest",
        "schema": closed(
            document={"const": "manifest/2"},
            carrier=TEXT,
            service={"enum": ["express", "economy", "refrigerated"]},
            notes=listed(TEXT) | {"default": []},
            legs=listed(
                closed(
                    kind={"enum": ["road", "sea", "air"]},
                    unit=_UNIT,
                    scales=listed(closed(weight=NUMBER, unit=_UNIT)),
                )
            ),
            cargo=_PACKAGE,
        )
        | {
            "$defs": {
                "package": {
                    "anyOf": [
                        closed(packaging={"const": "crate"}, contents=listed(_PACKAGE)),
                        closed(packaging={"const": "box"}, label=TEXT, quantity={"type": "integer"}),
                    ]
                }
            }
        },
        "checks": [
            {
                "name": "one unit a leg",
                "expression": "legs.all(leg, leg.scales.all(scale, scale.unit == leg.unit))",
                "message": "A scale is in another unit than its leg.",
            }
        ],
    }
)


def manifest(random):
    def package(depth):
        if depth and random.random() < 0.7:
            return {
                "packaging": "crate",
                "contents": [package(depth - 1) for _ in range(random.randint(1, 2))],
            }
        return {
            "packaging": "box",
            "label": f"lot {random.randrange(999)}",
            "quantity": random.randint(1, 40),
        }

    def leg():
        unit = random.choice(_UNIT["enum"])
        scales = [{"weight": random.randint(5, 900), "unit": unit} for _ in range(random.randint(1, 3))]
        return {"kind": random.choice(["road", "sea", "air"]), "unit": unit, "scales": scales}

    return {
        "document": "manifest/2",
        "carrier": random.choice(["Nordfracht", "Han River Lines", "Alpaca Cargo"]),
        "service": random.choice(["express", "economy", "refrigerated"]),
        "notes": [],
        "legs": [leg() for _ in range(random.randint(1, 2))],
        "cargo": package(3),
    }


def _other_unit(value, random):
    leg = random.choice(value["legs"])
    random.choice(leg["scales"])["unit"] = random.choice([u for u in _UNIT["enum"] if u != leg["unit"]])


_NEAR = {"express": "expres", "economy": "economy service", "refrigerated": "refrig"}
MANIFEST_SLIPS = [
    _other_unit,
    lambda value, random: value.update(document=random.choice(["manifest", "cargo list"])),
    lambda value, random: value.update(service=_NEAR[value["service"]]),
    lambda value, random: value.update(reasoning="I read the booking first."),
    omit("notes"),
    rename("packaging", "kind"),
    rename("quantity", "qty"),
    rename("contents", "items"),
]


TIMEFRAMES = ["5m", "15m", "1h", "4h", "1d"]
_COMPARISONS = [
    (("RSI", {"period": 14}), "below", 30),
    (("RSI", {"period": 14}), "above", 70),
    (("SMA", {"period": 50}), "crosses_above", ("SMA", {"period": 200})),
    (("PRICE", {}), "above", ("EMA", {"period": 20})),
    (("PRICE", {}), "crosses_above", ("BB_UPPER", {"period": 20, "deviations": 2})),
]


def strategy(random):
    """A right answer for the `trading` recipe."""

    def operand(given, timeframe):
        if isinstance(given, int):
            return {"value": given}
        return {"indicator": given[0], "timeframe": timeframe, "params": dict(given[1])}

    def block(number, left, operator, right):
        timeframe = random.choice(TIMEFRAMES)
        config = {
            "indicator": "comparator",
            "left": operand(left, timeframe),
            "operator": operator,
            "right": operand(right, timeframe),
        }
        return {"id": f"b{number}", "timeframe": timeframe, "config": config}

    def tree(depth):
        if not depth or random.random() < 0.4:
            return {"node_type": "block", "block_id": random.choice(blocks)["id"]}
        kind = random.choice(["and", "or", "not"])
        return {"node_type": kind, "children": [tree(depth - 1) for _ in range(1 if kind == "not" else 2)]}

    blocks = [block(n, *each) for n, each in enumerate(random.sample(_COMPARISONS, random.randint(1, 2)), 1)]
    symbol = random.choice(["BTC", "ETH", "SOL"])
    return {
        "name": f"{symbol} {blocks[0]['config']['left']['indicator']}",
        "description": "A scripted strategy.",
        "symbol": symbol,
        "blocks": blocks,
        "edges": [],
        "rules": {
            "long_entry": tree(2),
            "long_exit": tree(1),
            "short_entry": tree(1) if random.random() < 0.3 else None,
            "short_exit": None,
        },
        "risk": {
            "take_profit_percent": random.randint(2, 8),
            "stop_loss_percent": random.choice([1, 1.5, 2]),
        },
        "position_sizing": {"method": "percent_of_equity", "amount": 10},
    }


def _indicator_name(value, random):
    for block in some(value["blocks"], random):
        block["config"]["indicator"] = block["config"]["left"]["indicator"]


def _operand_timeframe(value, random):
    block = random.choice(value["blocks"])
    operand = random.choice(having(block["config"], "timeframe"))
    operand["timeframe"] = random.choice([each for each in TIMEFRAMES if each != block["timeframe"]])


TRADING_SLIPS = [
    _indicator_name,
    _operand_timeframe,
    rename("node_type", "type"),
    omit("edges"),
    omit("position_sizing"),
]


def bare_trading():
    return Recipe.load("trading").edit({"rules": []})
