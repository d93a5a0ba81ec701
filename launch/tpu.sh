#!/usr/bin/env bash
# Runs t2017 on every host of a Cloud TPU VM or pod slice that has it installed.
#
#   launch/tpu.sh [--dry-run] NAME ZONE train --config big --workdir gs://BUCKET/big
#
# --dry-run prints the gcloud command and runs nothing. T2017 names the program on the hosts.
# gcloud takes the project from its own configuration, or from CLOUDSDK_CORE_PROJECT.
set -euo pipefail

dry_run=false
if [[ ${1:-} == --dry-run ]]; then
    dry_run=true
    shift
fi
if (($# < 3)); then
    echo "usage: $0 [--dry-run] NAME ZONE COMMAND [ARGUMENT...]" >&2
    exit 2
fi
name=$1 zone=$2
shift 2
case $1 in train | sweep) set -- "$@" --tpu-pod ;; esac

# The hosts' shell reads the command again, so each word is quoted for it.
words=("${T2017:-t2017}" "$@")
command=(gcloud compute tpus tpu-vm ssh "$name" --zone="$zone" --worker=all --command="${words[*]@Q}")
if $dry_run; then
    printf '%q ' "${command[@]}"
    echo
else
    exec "${command[@]}"
fi
