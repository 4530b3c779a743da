"""Sets what `fit` says of vLLM beside others' logs from real cards, in the table of docs/reference/vllm.md.

Never adjust a row's flags, or the simulator, to make it agree.
"""

from __future__ import annotations

import csv
import json
import os
import subprocess
from pathlib import Path
from typing import Any, Iterator, Sequence

from figures import Figure
from workers import Machine

JOBS = Path(__file__).resolve().with_name("vllm_jobs")
MANUAL = JOBS.parent.parent / "docs/reference/vllm.md"
HEADING = """\
| Row | Cards | Log's vLLM | Tokens in the log | Simulated | Difference | Logged by |
|---|---|---|--:|--:|--:|---|
"""
# The sizes of the published models.
MODELS = json.loads((JOBS / "models.json").read_text())

with open(JOBS / "logs.tsv", newline="") as table:
    ROWS = {row["name"]: row for row in csv.DictReader(table, delimiter="\t")}


def simulated_tokens(machine: Machine, folder: Path, row: dict[str, str]) -> int | None:
    """None if vLLM would not start."""
    model = folder / row["model"]
    model.mkdir(exist_ok=True)
    (model / "config.json").write_text(json.dumps(MODELS[row["model"]]))
    serve = [str(machine.build.parent / "vllm/bin/vllm"), "serve", str(model), "--skip-tokenizer-init"]
    result = subprocess.run(
        [machine.tool, "fit", "--json", "--simulate", row["cards"], "--", *serve, *row["flags"].split()],
        env={**os.environ, "VLLM_CACHE_ROOT": str(folder / row["name"]), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    if result.returncode not in (0, 1):
        raise RuntimeError(f"{row['name']} has no answer: {result.stderr}")
    tokens: int | None = json.loads(result.stdout)["best"][0]["fit"]["kv_cache_tokens"]
    return tokens


def write_in_manual(row: dict[str, str], cells: list[Any]) -> None:
    """The other rows stay as they are."""
    before, rest = MANUAL.read_text().split(HEADING)
    table, _, after = f"\n{rest}".partition("\n\n")
    lines = {line.split("`")[1]: line for line in table.splitlines() if line}
    credit = f"[{row['credit']}]({row['source']})" if row["source"] else row["credit"]
    lines[row["name"]] = f"| `{row['name']}` | {' | '.join([row['cards'], row['version'], *cells, credit])} |"
    table = "\n".join(lines[name] for name in ROWS if name in lines)
    MANUAL.write_text(f"{before}{HEADING}{table}\n\n{after}")


def compare(machine: Machine, folder: Path, names: Sequence[str] = ()) -> Iterator[Figure]:
    answers: dict[tuple[str, ...], int | None] = {}  # Two logs are of one command.
    for name, row in ROWS.items():
        if names and name not in names:
            continue
        command = row["cards"], row["model"], row["flags"]
        if command not in answers:
            answers[command] = simulated_tokens(machine, folder, row)
        logged, simulated = int(row["tokens"] or 0), answers[command]
        counts = [f"{tokens:,}" if tokens else "does not start" for tokens in (logged, simulated)]
        error = 100 * ((simulated or 0) / logged - 1) if logged else 0
        write_in_manual(row, [*counts, f"{error:+.1f}%" if logged and simulated else ""])
        if logged:
            goal = float(row["tolerance_percent"]) if row["tolerance_percent"] else None
            yield Figure(f"`{name}`: the tokens of KV cache are off by", [round(abs(error), 2)], "%", goal)
