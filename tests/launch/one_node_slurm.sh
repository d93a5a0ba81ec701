#!/usr/bin/env bash
# Starts a one-node Slurm in FOLDER and runs a command beside it. It must be in a network namespace
# of its own: unshare --net one_node_slurm.sh FOLDER COMMAND...
set -euo pipefail
folder=$1
shift
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # Or address look-ups fail.

mkdir -p "$folder"/{state,spool}
export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$folder/munge,cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=normal Nodes=localhost Default=YES PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
END

head -c 64 /dev/urandom >"$folder/key"
chmod 600 "$folder/key"
munged --foreground --force --key-file="$folder/key" --socket="$folder/munge" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/seed" &>"$folder/munged.log" &
daemons=($!)
trap 'scancel --me --signal=KILL --full || true; kill "${daemons[@]}"' EXIT
until [[ -S $folder/munge ]]; do sleep 0.05; done
slurmctld -D &>"$folder/slurmctld.log" &
daemons+=($!)
slurmd -D -N localhost &>"$folder/slurmd.log" &
daemons+=($!)
"$@"
