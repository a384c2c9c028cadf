"""Keeps what cnuas-cc makes of the tests' sources in the build, from run to run and for all workers.

ccache cannot do it, because each compilation names a new temporary file. Only objects are kept: every run
links them to the libraries as they are now.
"""

import fcntl
import hashlib
import re
import shutil
from pathlib import Path

from harness import BUILD

FOLDER = BUILD / "tests" / "cuda-objects"


def digest_of(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def with_own_headers(source, folders):
    """The file, and those that it includes from beside it or from `folders`, whatever #if says."""
    found = [source]
    for file in found:
        for name in re.findall(r'#\s*include\s*["<](.+?)[">]', file.read_text()):
            candidates = [(folder / name).resolve() for folder in (file.parent, *folders)]
            found += [path for path in dict.fromkeys(candidates) if path.is_file() and path not in found]
    return found


class ObjectCache:
    def __init__(self, lab):
        self._lab = lab
        prefix = lab.product.prefix
        ours = [prefix / "bin" / "cnuas-cc", *sorted((prefix / "lib" / "cnuas" / "include").rglob("*"))]
        self._compiler = digest_of(
            [hashlib.sha256(file.read_bytes()).digest() for file in ours if file.is_file()],
            [lab.shell(program, "--version").stdout for program in ("clang++-19", "g++")])
        FOLDER.mkdir(parents=True, exist_ok=True)

    def compile(self, source, flags, output):
        """Does what `cnuas-cc FLAGS -c SOURCE -o OUTPUT` does, and gives the output."""
        flags = [str(flag) for flag in flags]
        folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
        inputs = digest_of(self._compiler, [file.read_bytes() for file in with_own_headers(source, folders)])
        options = digest_of([flag.replace(str(self._lab.product.area), "") for flag in flags])
        kept = FOLDER / f"{source.name}-{options[:12]}.o"
        with open(kept.with_suffix(".inputs"), "a+") as stamp:
            fcntl.flock(stamp, fcntl.LOCK_EX)
            stamp.seek(0)
            if stamp.read() == inputs and kept.exists():
                shutil.copy(kept, output)
            else:
                stamp.truncate(0)
                self._lab.shell("cnuas-cc", *flags, "-c", source, "-o", output, timeout=600)
                shutil.copy(output, kept)
                stamp.write(inputs)
        return output
