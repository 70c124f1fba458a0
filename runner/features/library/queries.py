"""The tools that need no fitting, as SQL."""

import itertools
from collections.abc import Iterator
from typing import Any

from runner.contract.data_section import BASE, FEATURES
from runner.errors import RoundEnded
from runner.features.confined import MAX_OUTPUTS
from runner.features.sql_sets import Tables
from runner.records.text import number_in, sql_name, sql_value


def query(tool: str, args: dict[str, Any], tables: Tables) -> str:
    homes = {name: FEATURES if name in tables[FEATURES] else BASE for name in args["columns"]}
    cells = {name: f"{home}.{sql_name(name)}" for name, home in homes.items()}
    texts = {name for name, home in homes.items() if tables[home].get(name) == "text"}
    outputs = list(itertools.islice(_outputs(tool, args, cells, texts), MAX_OUTPUTS + 1))
    if not outputs:
        raise RoundEnded("failed", "proposal", f"{tool} needs at least two columns.")
    source = "base JOIN features USING (_row)" if FEATURES in homes.values() else "base"
    return "SELECT _row" + "".join(f",\n  {sql} AS {sql_name(name)}" for name, sql in outputs) + f"\nFROM {source}\n"


def _outputs(tool: str, args: dict[str, Any], cells: dict[str, str], texts: set[str]) -> Iterator[tuple[str, str]]:
    if tool == "parse_dates":
        for name, cell in cells.items():
            yield name, f"try_strptime(trim({cell}::VARCHAR), {sql_value(args['format'])})"
    elif tool == "convert_types":
        for name, cell in cells.items():
            as_number = number_in(cell) if name in texts else f"{cell}::DOUBLE"
            yield name, as_number if args["to"] == "number" else rf"regexp_replace({cell}::VARCHAR, '\.0$', '')"
    elif tool == "polynomials":
        for degree in range(2, args["degree"] + 1):
            for names in itertools.combinations_with_replacement(cells, degree):
                yield "_times_".join(names), " * ".join(f"{cells[name]}::DOUBLE" for name in names)
    else:
        for (a, first), (b, second) in itertools.combinations(cells.items(), 2):
            if texts & {a, b}:
                yield f"{a}_and_{b}", f"concat({first}, ' & ', {second})"
                continue
            for word, sign in (("plus", "+"), ("minus", "-"), ("times", "*"), ("per", "/")):
                yield f"{a}_{word}_{b}", f"{first}::DOUBLE {sign} {second}"
