"""Lists the members of every command's JSON result, and their types, one a line.

After a release, record them with: python3 tests/released/results.py > tests/released/results.txt
"""

import json
import subprocess
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"


def members_of(schema, path):
    for name, member in schema.get("properties", {}).items():
        null = " or null" if member.get("nullable") else ""
        absent = "" if name in schema.get("required", []) else " or absent"
        yield f"{path}.{name} is {member.get('type', 'any')}{null}{absent}"
        yield from members_of(member, f"{path}.{name}")
    for keyword, step in ("items", "[]"), ("additionalProperties", ".*"):
        if inner := schema.get(keyword):
            yield f"{path}{step} is {inner.get('type', 'any')}"
            yield from members_of(inner, path + step)


def current():
    schemas = json.loads(subprocess.check_output([BUILD / "tools/schemas", "json"]))
    return {fact for command, schema in schemas.items() for fact in members_of(schema, f"{command}: ")}


if __name__ == "__main__":
    print("\n".join(sorted(current())))
