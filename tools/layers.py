"""Checks every #include under src/ against the table in layers.toml."""

import os
import re
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

WINGS = ("rdma", "gpu", "manage", "predict")
# Where the compiler looks, after the including file's own folder.
INCLUDE_PATH = ("src", "src/gpu/include", "abi")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include(?:_next)?[ \t]*[<"]([^>"]+)[>"]', re.MULTILINE)


class Layers:
    def __init__(self, root: Path, table: str) -> None:
        self.root = root
        parsed = tomllib.loads(table)
        self.everywhere: list[str] = parsed["everywhere"].split()
        self.libraries: dict[str, str] = parsed["libraries"]
        self.folders: dict[str, str] = parsed["folders"]
        self.tests: dict[str, str] = parsed["tests"]

    def faults_of_table(self) -> list[str]:
        """A row names only rows above it, so no folders include one another in a circle."""
        faults = []
        known = set(self.libraries)
        for folder, row in self.folders.items():
            wing = folder.split("/")[0]
            for name in row.split():
                other = name.split("/")[0]
                if name not in known:
                    faults.append(f"{folder} names {name}, which is no library, nor a folder above it")
                elif wing in WINGS and other in WINGS and other != wing:
                    faults.append(f"{folder} names {name}, but wings never include one another")
            known.add(folder)
        return [f"tools/layers.toml: {fault}" for fault in faults]

    def folder_of(self, file: str) -> str:
        """A subfolder that has no row is a part of the folder above it."""
        folders = [str(parent) for parent in Path(file.removeprefix("src/")).parents]
        return next((folder for folder in folders if folder in self.folders), folders[0])

    def owner_of(self, header: str, file: str) -> str | None:
        """The folder or library that has the header. Quotes and angle brackets are read alike."""
        for place in (os.path.dirname(file), *INCLUDE_PATH):
            path = os.path.normpath(f"{place}/{header}")
            if (self.root / path).is_file():
                return self.folder_of(path)
        if re.fullmatch(r"\w+", header):
            return "c++"
        return next((name for name, patterns in self.libraries.items()
                     if any(fnmatchcase(header, pattern) for pattern in patterns.split())), None)

    def faults_of(self, file: str) -> list[str]:
        folder = self.folder_of(file)
        if folder not in self.folders:
            return [f"{file}: tools/layers.toml has no row for {folder}; add one, or move the file"]
        allowed = {folder, *self.everywhere, *self.folders[folder].split()}
        if re.search(r"_test\.cc$|/test_[^/]*$", file):
            allowed |= {*self.tests["everywhere"].split(), *self.tests.get(folder, "").split()}
        text = (self.root / file).read_text()
        faults = []
        for include in INCLUDE.finditer(text):
            owner = self.owner_of(include[1], file)
            if owner not in allowed:
                line = text.count("\n", 0, include.start()) + 1
                fault = f"{folder} may not include {owner}" if owner else "no library has this header"
                faults.append(f"{file}:{line}: {include[1]}: {fault}; see tools/layers.toml")
        return faults
