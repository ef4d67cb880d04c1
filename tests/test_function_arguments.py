"""Calls every function on awkward values. It must answer or refuse, and treat a constant as it does a column.

Workers must give the same answers.
"""

import random
import re

from pyhive.exc import OperationalError

from cluster import ON_SERVER

CALLS_PER_FUNCTION = 6
VALUES = {
    "STRING": ["''", "'é,b'", "'2020-02-29 01:02:03'", "'-12.5'", "'%$1\\\\'", "'$.a'", "'[{\"a\":1}]'", "'<a>1</a>'"],
    "INT": ["0", "1", "3", "-2", "2147483647", "-2147483647 - 1", "-127Y - 1Y", "-9223372036854775807L - 1"],
    "NUMBER": ["0.5", "-99999999999999999999999999999999999999BD", "1e-38BD", "double('NaN')", "-1e308", "float(2.5)"],
    "TIME": [
        "DATE '0001-01-01'",
        "TIMESTAMP '9999-12-31 23:59:59.999999999'",
        "INTERVAL '-1' DAY",
        "INTERVAL '1' YEAR",
    ],
    "ARRAY": ["array()", "array(2, NULL, 2)", "array(array('a'))", "array(struct(1, NULL))", "array(map(1, 2.5))"],
    "OTHER": ["true", "binary('ab')", "CAST('a' AS CHAR(3))", "map('a', NULL)", "create_union(0, 1)", "NULL"],
}
FAMILIES = {"TEXT": "STRING", "BINARY": "STRING", "BIGINT": "INT", "INTEGER": "INT", "DOUBLE": "NUMBER"}
FAMILIES |= {"DATE": "TIME", "TIMESTAMP": "TIME"}
EVERY_VALUE = [value for values in VALUES.values() for value in values]
UNREPEATABLE = {"rand", "uuid", "surrogate_key", "current_timestamp", "current_date", "unix_timestamp"}
# A decimal result is typed by the constants that it is made from, and a string constant is read as what it meets.
TYPED_BY_CONSTANTS = {"+", "-", "*", "/", "%", "mod", "pmod", "round", "bround", "trunc"}
TYPED_BY_CONSTANTS |= {"=", "==", "<>", "!=", "<=>", "<", "<=", ">", ">=", "between", "in", "case", "nullif"}


def outcome(cursor, query):
    try:
        cursor.execute(query)
        return repr(cursor.fetchall())
    except OperationalError as error:
        assert not re.search("bug in skep|panic|Arrow error|Invalid argument", str(error)), f"{query}: {error}"
        return None


def arguments_for(usage, chance):
    parameters = re.findall(r"([A-Z]+ )?[a-z_]+[,\])\[]", usage.partition("(")[2]) or ["", ""]
    count = chance.choice([len(parameters), len(parameters), chance.randint(0, len(parameters) + 1)])
    kinds = [FAMILIES.get(kind.strip(), kind.strip()) for kind in [*parameters, parameters[-1]][:count]]
    return [chance.choice(VALUES.get(kind, EVERY_VALUE) if chance.random() < 0.8 else EVERY_VALUE) for kind in kinds]


def test_every_function_answers_or_refuses(cluster):
    cursor, on_workers = cluster.connect(configuration=ON_SERVER).cursor(), cluster.connect().cursor()
    setbacks = len(cluster.setbacks())
    chance = random.Random(3)
    cursor.execute("SHOW FUNCTIONS")
    answered = 0
    for (name,) in cursor.fetchall():
        cursor.execute(f"DESCRIBE FUNCTION `{name}`")
        usage = cursor.fetchall()[0][0]
        for _ in range(CALLS_PER_FUNCTION):
            values = arguments_for(usage, chance)
            # Some of the values come from the two rows of an array, so that nothing can fold them.
            in_row = [chance.random() < 0.6 for _ in values]
            mixed = [f"col{at + 1}" if in_row[at] else value for at, value in enumerate(values)]
            row = f"struct({', '.join([*values, '0'])})"
            source = f"FROM (SELECT inline(array({row}, {row}))) pair"
            of_constants = outcome(cursor, f"SELECT `{name}`({', '.join(values)}) {source}")
            query = f"SELECT `{name}`({', '.join(mixed)}) {source}"
            of_columns = outcome(cursor, query)
            answered += of_columns is not None
            if of_columns and of_constants and name not in UNREPEATABLE | TYPED_BY_CONSTANTS:
                assert of_columns == of_constants, query
            if of_columns and name not in UNREPEATABLE:
                assert outcome(on_workers, query) == of_columns, query
    assert answered > 500
    assert cluster.setbacks()[setbacks:] == []
