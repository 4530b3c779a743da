#!/bin/sh
# Records the leaking example and its fixed twin, then summarises, draws and compares them.
# Usage: demo.sh PREFIX OUTPUT_FOLDER, where PREFIX/bin has gpumemtrace and a Python with PyTorch.
set -eu
PATH=$1/bin:$PATH
out=$2
job=$(dirname "$0")/eval_leak.py

if python -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
  echo "Running on this machine's GPU."
  gpu=
else
  echo "PyTorch finds no GPU here, so this runs on the simulator."
  gpu='gpumemtrace simulate 1x24GiB --'
fi

heading() { printf '\n== %s\n' "$*"; }
record() {
  trace=$out/$1.db log=$out/$1.log
  shift
  heading "LD_PRELOAD=libgpumemtrace.so python $job $*"
  rm -f "$trace"
  # The leaking job is meant to fail. If either fails otherwise, the diff below will not find the regression.
  LD_PRELOAD=$(gpumemtrace lib) GPUMEMTRACE_OUTPUT=$trace $gpu python "$job" "$@" >"$log" 2>&1 || true
  tail -n 2 "$log" | cut -c 1-160
}

mkdir -p "$out"
record leaking
heading "gpumemtrace summary $out/leaking.db"
gpumemtrace summary "$out/leaking.db"
heading "gpumemtrace report -o $out/report.html $out/leaking.db"
gpumemtrace report -o "$out/report.html" "$out/leaking.db"

record fixed --fixed
heading "gpumemtrace diff --html $out/diff.html $out/fixed.db $out/leaking.db"
status=0
gpumemtrace diff --html "$out/diff.html" "$out/fixed.db" "$out/leaking.db" || status=$?
[ "$status" = 1 ]
