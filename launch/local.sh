#!/usr/bin/env bash
# Runs one t2017 job as several processes on this machine.
#
#   launch/local.sh 2 train --config tiny --workdir runs/x --config.data.train=multi30k
#
# GPUS_PER_PROCESS gives each process that many GPUs. T2017 names the program and PORT the
# coordinator's port. Ctrl-C or SIGTERM saves the run and stops it.
set -euo pipefail

if [[ ! ${1:-} =~ ^[1-9][0-9]*$ || $# -lt 2 ]]; then
    echo "usage: $0 PROCESSES train|sweep [ARGUMENT...]" >&2
    exit 2
fi
count=$1
shift
free_port='import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
port=${PORT:-$(python3 -c "$free_port")}

pids=()
for ((id = 0; id < count; id++)); do
    if [[ ${GPUS_PER_PROCESS:-} ]]; then
        JAX_LOCAL_DEVICE_IDS=$(seq -s, $((id * GPUS_PER_PROCESS)) $(((id + 1) * GPUS_PER_PROCESS - 1)))
        export JAX_LOCAL_DEVICE_IDS
    fi
    "${T2017:-t2017}" "$@" --coordinator "127.0.0.1:$port" --processes "$count" --process-id "$id" &
    pids+=($!)
done
trap 'kill -TERM "${pids[@]}" 2>/dev/null || true' INT TERM

status=0
for pid in "${pids[@]}"; do
    while kill -0 "$pid" 2>/dev/null; do wait "$pid" || true; done  # A signal ends `wait` early.
    wait "$pid" || status=$?
done
exit "$status"
