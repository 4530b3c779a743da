"""Runs clang-tidy on every C++ file of a configured build folder. Usage: tidy.py CLANG_TIDY BUILD_FOLDER

Most of the time goes on headers, so files that are compiled in a batch are checked in one too. Their text
is joined and not included, because the path analysis and several checks look only at the main file.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def join_batch(batch, joined):
    """Returns the file and line that each line came from."""
    lines, origins, included = [], [], set()
    for path in re.findall(r'#include "(.+)"', batch.read_text()):
        own = Path(path).read_text(encoding="utf-8").split("\n")
        # A header that an earlier file has included is no duplicate in this one.
        lines += ["" if line in included else line for line in own]
        origins += [f"{path}:{number}" for number in range(1, len(own) + 1)]
        included.update(line for line in own if line.startswith("#include"))
    joined.write_text("\n".join(lines), encoding="utf-8")
    return origins


def main(tidy, build):
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    entries, origins = [], {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = entry["file"]
        if source.endswith("_cxx.cxx"):
            entry["file"] = str(folder / f"batch{len(origins)}.cpp")
            entry["command"] = entry["command"].replace(source, entry["file"])
            origins[entry["file"]] = join_batch(Path(source), Path(entry["file"]))
        if entry["file"].endswith(".cpp"):
            entries.append(entry)
    (folder / "compile_commands.json").write_text(json.dumps(entries))

    def passes(file):
        command = [tidy, "--quiet", "--config-file=.clang-tidy", "-p", folder, file]
        result = subprocess.run(command, capture_output=True, text=True)
        output = result.stdout + result.stderr if result.returncode else ""
        if file in origins:
            output = re.sub(re.escape(file) + r":(\d+)", lambda at: origins[file][int(at[1]) - 1], output)
        print(output, end="", flush=True)
        return result.returncode == 0

    files = sorted({entry["file"] for entry in entries}, key=os.path.getsize, reverse=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(passes, files)))


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1], Path(sys.argv[2]).resolve()) else 1)
