"""Reports with known contents, for what reads and draws them."""

import json
import random

PERIOD = 10_000_000


def frame(text):
    """From "name", "name@12" (a line), or a dict that is one already."""
    if isinstance(text, dict):
        return text
    name, _, line = text.partition("@")
    return {"function": name, "module": "/bin/app", "kind": "native",
            **({"file": "app.c", "line": int(line)} if line else {})}


def bucket(value):
    shift = max(abs(value).bit_length() - 5, 0)
    low = abs(value) >> shift << shift
    high = low + (1 << shift) - 1
    return {"lo": low, "hi": high} if value >= 0 else {"lo": -high, "hi": -low}


def values(counts):
    """The count and value of a row, from how often each number came."""
    buckets = {}
    for value, count in sorted(counts.items()):
        buckets.setdefault(bucket(value)["lo"], {**bucket(value), "count": 0})["count"] += count
    return {"count": sum(counts.values()),
            "value": {"sum": str(sum(value * count for value, count in counts.items())),
                      "min": str(min(counts)), "max": str(max(counts)),
                      "buckets": [{name: str(number) for name, number in each.items()}
                                  for each in buckets.values()]}}


def sample(stack, count, at=0, **keys):
    """A profile's row. stack is "outer;inner" or a list; at is the index of its slice."""
    frames = stack.split(";") if isinstance(stack, str) else stack
    return {"name": "cpu-clock", "keys": {"pid": 1, "comm": "app", **keys}, "complete": True,
            "stack": [frame(each) for each in reversed(frames)], "slices": [[at, count]],
            **values({PERIOD: count})}


def save(path, rows, seconds=1, **members):
    """A profile, unless members say otherwise."""
    kind = {} if "command" in members else {"command": "profile", "mode": "cpu", "unit": "ns",
                                            "event": "cpu-clock", "period": PERIOD}
    path.write_text(json.dumps({"version": 1, "target": "app", "duration_ns": seconds * 10**9,
                                "slice_ns": 10**8, **kind, **members, "rows": rows}))
    return path


def save_many_stacks(path, count, depth=50, function_count=4000, shares_callers=True):
    """Distinct folded stacks. Each leaves an earlier one at a random depth, or else is random
    throughout, which is the worst case. Returns the total count."""
    chance = random.Random(count)
    names = [f"app::part{i % 97}::Worker::step_{i}" for i in range(function_count)]
    stacks, lines = [["main"]], {}
    while len(lines) < count:
        outer = chance.choice(stacks)[:chance.randrange(1, depth)] if shares_callers else []
        stacks.append(outer + chance.choices(names, k=depth - len(outer)))
        lines[";".join(stacks[-1])] = int(chance.paretovariate(1.5))
    with open(path, "w") as file:
        file.writelines(f"{stack} {weight}\n" for stack, weight in lines.items())
    return sum(lines.values())
