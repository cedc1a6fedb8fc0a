"""A QEMU guest with two NVDIMMs and an NVMe disk, which runs this machine's own programs.

It needs no hardware virtualisation and has no network. It sees this machine's files read-only,
the build as /mnt/build wherever that is, and one directory as /srv, where it may write.
"""

import lzma
import re
import shutil
import subprocess
from pathlib import Path

KERNEL = Path(__file__).resolve().parents[2] / "build/hosts/kernel"  # From scripts/hosts.
MODULES = """virtio_pci 9pnet_virtio 9p crc32c_generic ext4 nvme
    nd_pmem dax_pmem device_dax kmem nfit"""
DISKS = {"dax": 256 << 20, "kmem": 256 << 20, "nvme": 512 << 20}

INIT = """#!/busybox sh
for module in /modules/*; do /busybox insmod "$module"; done
share() { /busybox mount -t 9p -o "trans=virtio,msize=512000,$3" "$1" "$2"; }
share host /host ro,cache=loose
share work /host/srv cache=mmap
for mount in proc:proc sysfs:sys devtmpfs:dev tmpfs:tmp tmpfs:mnt tmpfs:dev/shm \\
  cgroup2:sys/fs/cgroup; do
  /busybox mkdir -p "/host/${mount#*:}"
  /busybox mount -t "${mount%:*}" none "/host/${mount#*:}"
done
/busybox mkdir /host/mnt/build && share build /host/mnt/build ro,cache=loose
/busybox chroot /host /bin/bash -c 'cd /srv && bash -eux script && touch passed'
/busybox poweroff -nf
"""

# The first NVDIMM becomes a DAX file system, and the second NUMA node 1. A DIMM keeps its mode.
PREPARE = """export PATH=/usr/sbin:/usr/bin HOME=/tmp
await() { until [[ -e $1 ]]; do sleep 0.1; done; }
await /dev/pmem0
await /dev/nvme0n1
if [[ ! -e formatted ]]; then
  await /dev/pmem1
  ndctl create-namespace --force --reconfig=namespace0.0 --mode=fsdax
  ndctl create-namespace --force --reconfig=namespace1.0 --mode=devdax
  for disk in pmem0 nvme0n1; do mkfs.ext4 -q -b 4096 -E nodiscard /dev/$disk; done
  touch formatted
fi
await /dev/dax1.0
mkdir /mnt/pmem /mnt/nvme
mount -o dax /dev/pmem0 /mnt/pmem
mount /dev/nvme0n1 /mnt/nvme
"""


def modules_in_order(names):
    """Their images, each after those that it depends on. Some are built into the kernel."""
    files = {path.name.split(".")[0].replace("-", "_"): path for path in KERNEL.rglob("*.ko*")}
    images = {}

    def add(name):
        if name in images or name not in files:
            return
        image = files[name].read_bytes()
        image = lzma.decompress(image) if files[name].suffix == ".xz" else image
        for needed in re.search(rb"\0depends=([^\0]*)", image)[1].decode().split(","):
            add(needed.replace("-", "_"))
        images[name] = image

    for name in names:
        add(name)
    return images.values()


class DiskError(Exception):
    """QEMU's NVMe disk failed under the guest's kernel, so the boot shows nothing of Forebay."""


class Guest:
    def __init__(self, directory, build):
        self.directory = directory
        (directory / "build").symlink_to(build)
        self.shared = directory / "shared"
        self.shared.mkdir()
        for name, size in DISKS.items():
            with (directory / name).open("wb") as disk:
                disk.truncate(size)

        root = directory / "root"
        for folder in ["host", "modules"]:
            (root / folder).mkdir(parents=True)
        shutil.copy(next(KERNEL.rglob("bin/busybox")), root)
        for number, image in enumerate(modules_in_order(MODULES.split())):
            (root / f"modules/{number:03}.ko").write_bytes(image)
        (root / "init").write_text(INIT)
        (root / "init").chmod(0o755)
        subprocess.run(
            "find . | cpio --quiet -oH newc >../initrd", shell=True, cwd=root, check=True
        )

    def run(self, script):
        """Boots, runs the script, and cuts the power with nothing synced."""
        (self.shared / "script").write_text(PREPARE + script)
        (self.shared / "passed").unlink(missing_ok=True)
        words = f"""qemu-system-x86_64 -nodefaults -no-reboot -display none -serial stdio
            -accel tcg -cpu max -machine pc,nvdimm=on,nvdimm-persistence=mem-ctrl
            -m 1G,slots=2,maxmem=4G -object memory-backend-ram,id=dram,size=1G
            -numa node,cpus=0,memdev=dram -numa node
            -drive file=nvme,format=raw,if=none,id=nvme,cache=unsafe
            -device nvme,drive=nvme,serial=1
            -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap
            -virtfs local,path=build,mount_tag=build,security_model=none,readonly=on
            -virtfs local,path=shared,mount_tag=work,security_model=none -initrd initrd
            {"".join(self.dimm(name) for name in ["dax", "kmem"])}""".split()
        words += [
            "-kernel",
            next(KERNEL.rglob("vmlinuz-*")),
            "-append",
            "console=ttyS0 quiet panic=-1",
        ]
        ended = subprocess.run(
            words, cwd=self.directory, stdin=subprocess.DEVNULL, capture_output=True, timeout=600
        )
        console = (ended.stdout + ended.stderr).decode(errors="replace")
        from_kernel = "".join(re.findall(r"\[ *\d+\.\d+\] .*\n", console)[:40])
        if re.search(r"I/O error(,| on) dev nvme", console):
            raise DiskError(from_kernel)
        assert (self.shared / "passed").exists(), from_kernel + console[-3000:]

    @staticmethod
    def dimm(name):
        memory = f"memory-backend-file,id={name},mem-path={name},size={DISKS[name]},share=on"
        return f" -object {memory} -device nvdimm,memdev={name},node=1"
