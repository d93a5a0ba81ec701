#!/usr/bin/env bash
# A Slurm job that saves and requeues itself before its time limit, and resumes after pre-emption.
# Give your cluster's own options to sbatch, and t2017's after the script:
#
#   sbatch --nodes=4 --gpus-per-node=8 --cpus-per-task=32 --time=4:00:00 launch/slurm.sh train --config big --workdir runs/big
#
# T2017 names the program, if it is not on the PATH.
#
#SBATCH --job-name=t2017
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300
set -uo pipefail

STOPPED=143  # t2017's status after SIGTERM.
# One task of an array shares its job id with the whole array, so tasks go by their index.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}

# Without --batch, scancel signals the tasks and not this script.
trap 'out_of_time=true; scancel --signal=TERM "$job"' USR1
# On pre-emption Slurm signals the tasks and requeues the job. They need this script alive to save.
trap : TERM
out_of_time=false

# Some versions of srun do not inherit the job's CPUs a task.
srun ${SLURM_CPUS_PER_TASK:+--cpus-per-task="$SLURM_CPUS_PER_TASK"} "${T2017:-t2017}" "$@" &
while kill -0 $! 2>/dev/null; do wait $!; done  # A signal ends `wait` early.
wait $!
status=$?

if $out_of_time && ((status == STOPPED)); then
    scontrol requeue "$job"
fi
exit "$status"
