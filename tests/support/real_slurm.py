"""A real Slurm with slurmdbd and MariaDB, from Debian's packages, which `make test-long` unpacks.

It lives in namespaces of its own, with no network but their loopback, which is why it needs no
authentication. The machine's files stay as they are. Its first process reads a pipe from the test,
so the kernel ends every daemon and job when that closes, however the test ends.
"""

import os
import subprocess
import time
from contextlib import contextmanager

import psutil

from tests.support.command import Ended
from tests.support.programs import TOOLS, program, unavailable

PACKAGES = TOOLS / "slurm"
HOME = "/run/lab"
_NAMESPACES = ("--mount", "--net", "--uts", "--ipc", "--pid")
_ENVIRONMENT = {
    "PATH": f"{HOME}/bin:/usr/sbin:/usr/bin",
    "SLURM_CONF": f"{HOME}/slurm.conf",
    "TZ": "IST-5:30",  # not UTC, where a lost offset would go unseen
    "LANG": "C.UTF-8",
}
_PATIENCE_S = 120

_FIRST_PROCESS = f"""
mount -t tmpfs -o mode=755 none /run
mount -t tmpfs none /dev/shm
mount -t tmpfs -o ro none /sys/fs/cgroup
mkdir {HOME}
cp -a "$1"/. {HOME}
cd {HOME}
chmod 755 .
mkdir bin sbin state spool tmp
mkdir -m 1777 work
for each in "$2"/usr/sbin/*-wlm /usr/sbin/*-wlm; do
    [ ! -e "$each" ] || ln -sf "/usr/sbin/${{each##*/}}" "sbin/$(basename "$each" -wlm)"
done
mkdir layer && mv sbin layer/
mount -t overlay -o "lowerdir={HOME}/layer:$2/usr:/usr" none /usr
for file in passwd group hosts; do mount --bind $file /etc/$file; done
hostname controller
ip link set lo up
# getaddrinfo gives nothing on a machine whose only address is 127.0.0.1.
ip address add 127.0.1.1/8 dev lo
for index in 0 1 2 3; do mknod gpu$index c 1 3; done
echo ready
cat
"""
_SLURM_CONF = f"""
ClusterName={{cluster}}
SlurmctldHost=controller(127.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
MailProg=/bin/true
StateSaveLocation={HOME}/state
SlurmdSpoolDir={HOME}/spool/%n
SlurmctldPidFile={HOME}/slurmctld.pid
SlurmdPidFile={HOME}/slurmd-%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/pgid
ReturnToService=2
GresTypes=gpu
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStorageTRES=gres/gpu,gres/gpu:a100
AccountingStorageEnforce=associations,limits,qos
"""
_SLURMDBD_CONF = f"""
AuthType=auth/none
DbdHost=controller
SlurmUser=root
PidFile={HOME}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""
_DATABASE = (
    *("--no-defaults", "--user=root", f"--datadir={HOME}/database", f"--tmpdir={HOME}/tmp"),
    *("--innodb-log-file-size=8M", "--innodb-buffer-pool-size=32M"),
)


class RealSlurm:
    def __init__(self, first_process, uids):
        self._first_process, self._uids = first_process, uids

    def call(self, *command, user="root", cwd=f"{HOME}/work", **variables):
        """Any command, on the cluster's machine."""
        identity = []
        if user != "root":
            # It may read any file, since Python may be installed in root's home.
            reads = "+dac_read_search"
            identity = ["setpriv", f"--reuid={self._uids[user]}", "--regid=100", "--clear-groups"]
            identity += [f"--inh-caps={reads}", f"--ambient-caps={reads}"]
        settings = [f"{name}={value}" for name, value in (_ENVIRONMENT | variables).items()]
        done = subprocess.run(
            [
                *(program("nsenter"), f"--target={self._first_process}", *_NAMESPACES, *identity),
                *("env", "-i", f"--chdir={cwd}", *settings, *map(str, command)),
            ],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_PATIENCE_S,
        )
        return Ended(done.returncode, done.stdout, done.stderr)

    def check(self, *command, **options):
        ended = self.call(*command, **options)
        assert ended.status == 0, ended
        return ended.out

    def until(self, condition, *command):
        """Until the command succeeds, and what it prints meets the condition."""
        deadline = time.monotonic() + _PATIENCE_S
        while (ended := self.call(*command)).status or not condition(ended.out):
            assert time.monotonic() < deadline, (ended, self.call("sh", "-c", "tail ../*.log").out)
            time.sleep(0.2)

    def start(self, *command):
        self.check("sh", "-c", f'"$@" >>{HOME}/"$1".log 2>&1 &', "sh", *command)

    def manage(self, *changes):
        for change in changes:
            self.check("sacctmgr", "--immediate", *change.split())


@contextmanager
def real_slurm(folder, *, cluster, users, nodes, settings, database_settings=""):
    """`nodes` gives each name its features. Each node has 8 cores, 8 GiB and 4 GPUs."""
    if not PACKAGES.is_dir():
        unavailable("Slurm is not unpacked; `scripts/get-servers slurm` does that")
    unshare = [program("unshare"), *_NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
    if os.getuid() or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        unavailable("a private Slurm needs root, and the right to make namespaces")
    program("ip")
    uids = {user: 40_000 + index for index, user in enumerate(users)}
    _write_files(folder, cluster, uids, nodes, settings, database_settings)
    with subprocess.Popen(
        [*unshare, "sh", "-euc", _FIRST_PROCESS, "sh", folder, PACKAGES],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=_ENVIRONMENT,
    ) as holder:
        assert holder.stdout.readline() == b"ready\n"
        (first_process,) = psutil.Process(holder.pid).children()
        slurm = RealSlurm(first_process.pid, uids)
        _start_daemons(slurm, cluster, nodes)
        yield slurm


def _write_files(folder, cluster, uids, nodes, settings, database_settings):
    node_lines = "".join(
        f"NodeName={name} NodeAddr=127.0.0.1 NodeHostname=controller Port={7000 + index} "
        f"CPUs=8 RealMemory=8192 Gres=gpu:a100:4 Features={features}\n"
        for index, (name, features) in enumerate(nodes.items())
    )
    logins = "".join(f"{user}:x:{uid}:100::{HOME}/work:/bin/sh\n" for user, uid in uids.items())
    for name, text in {
        "slurm.conf": _SLURM_CONF.format(cluster=cluster) + node_lines + settings,
        "slurmdbd.conf": _SLURMDBD_CONF + database_settings,
        "gres.conf": f"Name=gpu Type=a100 File={HOME}/gpu[0-3]\n",
        "cgroup.conf": "CgroupPlugin=cgroup/v1\n",
        "passwd": f"root:x:0:0::/root:/bin/sh\nnobody:x:65534:100::/:/bin/false\n{logins}",
        "group": "root:x:0:\nusers:x:100:\n",
        "hosts": "127.0.0.1 localhost controller\n",
    }.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o600 if name == "slurmdbd.conf" else 0o644)


def _start_daemons(slurm, cluster, nodes):
    slurm.check("mariadb-install-db", *_DATABASE, "--skip-test-db")
    socket = f"--socket={HOME}/database.socket"
    slurm.start("mariadbd", *_DATABASE, socket, "--bind-address=127.0.0.1", "--skip-grant-tables")
    slurm.until(bool, "mariadb", "--no-defaults", socket, "--execute=SELECT 1")
    slurm.start("slurmdbd", "-D")
    slurm.until(bool, "sacctmgr", "show", "cluster")
    slurm.manage(f"add cluster {cluster}")
    slurm.start("slurmctld", "-D", "-i")
    slurm.until(lambda said: "UP" in said, "scontrol", "ping")
    for node in nodes:
        slurm.start("slurmd", "-D", "-N", node)
    slurm.until(lambda said: set(said.split()) == {"idle"}, "sinfo", "--noheader", "--format=%t")
