#!/usr/bin/env bash
# The GPU's tests and benchmarks, from this tree, in under ten minutes: benchmarks/gpu.sh PREFIX
# PREFIX.en and PREFIX.de are real text of at least 20,000 pairs. Each part has a time limit.
# The peers need Transformers and a PyTorch that sees the GPU.
set -uo pipefail
cd "$(dirname "$0")/.."
text=${1:?give the prefix of an English-German corpus}
python=${PYTHON:-python3}
run=$(mktemp -d)
trap 'rm -rf "$run"' EXIT
export XLA_PYTHON_CLIENT_PREALLOCATE=false # The benchmarks' processes share the device.
status=0

part() {
    local seconds=$1
    shift
    echo "== $*"
    timeout "$seconds" "$python" -m "$@" || { echo "== failed, or took over $seconds s" && status=1; }
}

"$python" -c 'import jax, sys; print(jax.devices()); sys.exit(jax.default_backend() != "gpu")' || exit 2
measured=(--config.data.train="$text" --precisions bfloat16 --starts 1 --updates 100 --peers eager --peer-micro-tokens 25000)

part 130 pytest -q -n 4 tests/model tests/training/test_step.py tests/decoding/test_search.py
part 110 benchmarks.train --config base "${measured[@]}"
part 120 benchmarks.train --config big "${measured[@]}"
# Far enough for translations to stop where they should, and with a trace to tune from.
part 110 t2017 train --config base --workdir "$run" --config.data.train="$text" --config.train.steps=800 \
    --config.optimizer.warmup=400 --config.optimizer.learning_rate=7e-4 --config.train.profile=true
mkdir -p runs/gpu-trace && cp -r "$run/tensorboard/." runs/gpu-trace
part 100 benchmarks.translate "$run" --source "$(ls "$text".en*)" --reference "$(ls "$text".de*)" \
    --sizes 3000 --beams 4 --precisions bfloat16 --peers generate --generate-up-to 3000
exit $status
