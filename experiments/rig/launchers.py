"""What goes before a command to start it on several ranks."""

import os

import rig

# Launchers listen on every interface, and torchrun asks a name server about its own address.
# So they get a network of their own, with nothing in it but loopback. Killing the first process
# kills all, as when a machine fails.
ALONE = [
    *["unshare", "--net", "--uts", *(["--map-root-user"] if os.geteuid() != 0 else [])],
    *["--pid", "--kill-child", "--mount-proc"],
    *["sh", "-c", 'ip link set lo up && exec "$@"', "sh"],
]


def torchrun(ranks: int) -> list[str]:
    places = ["--master-addr=127.0.0.1", "--master-port=29500", "--local-addr=127.0.0.1"]
    program = str(rig.HOSTS / "pytorch/bin/torchrun")
    return [*ALONE, program, f"--nproc-per-node={ranks}", *places, "--no-python"]


def mpich(ranks: int) -> list[str]:
    return [*ALONE, "mpiexec.hydra", "-launcher", "fork", "-hosts", "127.0.0.1", "-n", str(ranks)]


def mpirun(ranks: int) -> list[str]:
    """One at a time: Open MPI names its files by a process id, which here is always 1."""
    loopback = ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm_rsh_agent", "false"]
    program = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"]
    return [*ALONE, *program, *loopback, "-np", str(ranks)]
