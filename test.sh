#!/usr/bin/env bash
# Builds trueup, installs FreeCAD and bubblewrap into the user's cache, and runs every test. Arguments filter the tests.
# A test that needs Docker is skipped without an engine, and listed at the end. With CI=true it fails instead.
set -euo pipefail
cd "$(dirname "$0")"
target=${CARGO_TARGET_DIR:-target}

cargo test --workspace --locked --no-run
TRUEUP_FREECAD=$("$target/debug/trueup" setup --print-prefix)
export TRUEUP_FREECAD

status=0
cargo test --workspace --locked --no-fail-fast -- --nocapture "$@" 2>&1 | tee "$target/test.log" || status=$?
if grep -q 'skipped: ' "$target/test.log"; then
    printf '\nSkipped, by reason:\n'
    grep -o 'skipped: .*' "$target/test.log" | sort | uniq -c
fi
exit "$status"
