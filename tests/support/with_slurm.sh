#!/usr/bin/env bash
# Runs a command beside a Slurm cluster of one node, which claims four CPUs. Its files go to ./slurm.
# Start it as root of network, mount, host name and process namespaces of its own.
set -euo pipefail

# Slurm looks up even 127.0.0.1 only if the host has another address.
ip address add 127.0.0.2/8 dev lo
hostname localhost

# A short path that is private to these namespaces, since munged wants one and Slurm splits at spaces.
mkdir -p slurm/{state,spool}
mount --bind slurm /mnt
head -c 1024 /dev/urandom >/mnt/key
chmod 400 /mnt/key
munged --force --key-file=/mnt/key --socket=/mnt/munge --pid-file=/mnt/munge.pid \
  --seed-file=/mnt/seed --log-file=/mnt/munge.log --origin=127.0.0.1

export SLURM_CONF=/mnt/slurm.conf
cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/mnt/munge
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation=/mnt/state
SlurmdSpoolDir=/mnt/spool
SlurmctldPidFile=/mnt/slurmctld.pid
SlurmdPidFile=/mnt/slurmd.pid
SlurmctldLogFile=/mnt/slurmctld.log
SlurmdLogFile=/mnt/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
LaunchParameters=use_interactive_step
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
END
# So that it leaves the machine's control groups alone.
echo CgroupPlugin=cgroup/v1 >/mnt/cgroup.conf
slurmctld
slurmd -N localhost
for ((tries = 0; tries < 100; tries++)); do
  state=$(sinfo --noheader --format=%t)
  [[ $state != idle ]] || exec "$@"
  sleep 0.1
done
tail /mnt/*.log >&2
exit 1
