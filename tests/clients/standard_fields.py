"""Checks the IDs of seeded random definitions against python-stdnum, and prints how many it checked."""

import random
import string
import sys

import redis
from stdnum import ean, iso11649, luhn

DEFINITIONS_PER_FIELD = 150
IDS_PER_DEFINITION = 20
DATES = {"": 0, "{yy}": 2, "{yy}{doy}": 5, "{yyyy}{MM}": 6}
NODES = {"": 0, "{node:2}": 2}

rng = random.Random(1)
server = redis.Redis("127.0.0.1", int(sys.argv[1]), decode_responses=True)
call = server.execute_command


def text(characters, length):
    return "".join(rng.choices(characters, k=length))


def fields(length, literals):
    """Returns shuffled fields and literal text of this length, and the width of {seq}."""
    while True:
        date, node = rng.choice(list(DATES)), rng.choice(list(NODES))
        width = rng.randint(2, 18)
        rest = length - DATES[date] - NODES[node] - width
        if rest >= 0:
            parts = [date, node, f"{{seq:{width}}}", text(literals, rest)]
            rng.shuffle(parts)
            return "".join(parts), width


def sequence(template, width, alphabet):
    start = rng.randrange(8**width // 2)
    words = ["SEQUENCE", "START", start, "FORMAT", template, *alphabet.split()]
    if width >= 7 and rng.random() < 0.3:
        words += ["SCRAMBLE", text(string.ascii_letters, 20)]
    if "{doy}" in template:
        words += ["RESET", "DAILY"]
    return words


def luhn_definition():
    if rng.random() < 0.1:
        return [rng.choice(["SNOWFLAKE", "TIMESTAMP"]), "FORMAT", "9{id}{check:luhn}"]
    body, width = fields(rng.randint(2, 30), string.digits + "-N")
    if rng.random() < 0.3:
        body, width = body.replace(f"{{seq:{width}}}", "{seq}"), min(width, 6)
    alphabet = rng.choice(["", "", "CHARACTERS 987654321"])
    return sequence(body + "{check:luhn}", width, alphabet)


def gs1_definition():
    body, width = fields(rng.choice([8, 12, 13, 14, 17, 18]) - 1, string.digits)
    alphabet = rng.choice(["", "", "CHARACTERS 12345678"])
    return sequence(body + "{check:gs1}", width, alphabet)


def rf_definition():
    if rng.random() < 0.1:
        return [rng.choice(["SNOWFLAKE", "TIMESTAMP"]), "FORMAT", "RF{check:rf}{id}"]
    body, width = fields(rng.randint(2, 21), string.digits + string.ascii_uppercase)
    alphabet = "ALPHABET " + rng.choice(["DECIMAL", "HEX", "BASE32", "BASE36"])
    return sequence("RF{check:rf}" + body, width, alphabet)


def is_luhn(number):
    return luhn.is_valid("".join(filter(str.isdigit, number)))


def is_gs1(number):
    # stdnum validates only the lengths of a GTIN, but computes the digit of any length.
    if len(number) <= 14:
        return ean.is_valid(number)
    return ean.calc_check_digit(number[:-1]) == number[-1]


def decodes(name, number):
    try:
        call("IDGEN.DECODE", name, number)
    except redis.ResponseError:
        return False
    return True


def mistyped(number):
    place = rng.choice([at for at, each in enumerate(number) if each.isdigit()])
    wrong = rng.choice(string.digits.replace(number[place], ""))
    return number[:place] + wrong + number[place + 1 :]


checked = 0
for define, is_valid in [
    (luhn_definition, is_luhn),
    (gs1_definition, is_gs1),
    (rf_definition, iso11649.is_valid),
]:
    for index in range(DEFINITIONS_PER_FIELD):
        name, words = f"{define.__name__}:{index}", define()
        call("IDGEN.CREATE", name, *words)
        ids = call("IDGEN.NEXT", name, "COUNT", IDS_PER_DEFINITION)
        others = [call("IDGEN.PEEK", name)]
        if "SCRAMBLE" not in words:
            others += call("IDGEN.SEGMENT", name, 5)
        assert len(set(ids)) == len(ids), words
        for number in ids + others:
            assert is_valid(number) and decodes(name, number), (words, number)
            wrong = mistyped(number)
            assert not is_valid(wrong) and not decodes(name, wrong), (words, wrong)
            checked += 1
print(checked)
