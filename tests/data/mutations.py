"""Damage to a file's bytes, lines or JSON values, or to a member of an archive."""

import copy
import io
import json
import zipfile
from contextlib import suppress

VALUES = [None, True, 0, -1, 1.5, 2**70, 1e308, float("inf"), "", " ", "a", "7", "²", "\ud83d", "[", "[[1, 2]]", "{}"]
VALUES += [[], {}, [None], [[]], [{}], ["a"], [[0, 1]], [1, 2, "a"], {"a": 1}, {"text": None}, {"text": ["a"]}]
PIECES = [*"\n\r\t\0\"',:;|<>[]{}-.09 ²é\u200e", "\n\n", "99", "-->", "<v ", "&#0;", "=?", "PM", "9" * 5000]


def mutated(content, random):
    if content.startswith(b"PK") and random.random() < 0.8:
        with suppress(Exception):  # An earlier mutation may have left no archive.
            return _in_member(content, random)
    if random.random() < 0.85:
        with suppress(ValueError):
            return json.dumps(_with_other_value([json.loads(content)], random)[0]).encode()
        with suppress(ValueError):
            rows = _with_other_value(list(map(json.loads, content.splitlines())), random)
            return "\n".join(map(json.dumps, rows)).encode()
    parts = content.splitlines(keepends=True) if random.random() < 0.3 else [bytes([byte]) for byte in content]
    start, other = (random.randint(0, len(parts)) for _ in range(2))
    new = random.choice([[], parts[other : other + 8], [random.choice(PIECES).encode()], [random.randbytes(1)]])
    parts[start : start + random.choice([0, 1, 1, 2, 5, len(parts)])] = new
    return b"".join(parts)


def _in_member(content, random):
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(packed := io.BytesIO(), "w") as target:
        chosen = random.choice(source.namelist())
        for name in source.namelist():
            target.writestr(
                zipfile.ZipInfo(name), mutated(source.read(name), random) if name == chosen else source.read(name)
            )
    return packed.getvalue()


def _with_other_value(root, random):
    if not (slots := list(_slots(root))):
        raise ValueError("there is no value to change")
    (holder, key), (other, other_key) = random.choice(slots), random.choice(slots)
    value = copy.deepcopy(random.choice([other[other_key], [holder[key]], *random.choices(VALUES, k=6)]))
    if holder is not root and random.random() < 0.15:
        del holder[key]
    else:
        holder[key] = value
    return root


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])
