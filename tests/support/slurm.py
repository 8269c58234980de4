"""A Slurm of one node, which runs from a folder as any user and listens on the loopback address alone."""

import getpass
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from support.process import Env, Process, Result, wait_until

CONFIGURATION = """
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TmpFS={folder}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
TaskProlog={folder}/slurm-task-prolog
Epilog={folder}/slurm-epilog
NodeName={host} NodeAddr=127.0.0.1 CPUs=16
PartitionName=all Nodes=ALL Default=YES
"""


class Slurm:
    def __init__(self, folder: Path) -> None:
        # The site's prolog is for the jobs that ask for it.
        self.env: dict[str, object] = {name: None for name in os.environ if name.startswith("SLURM_")}
        self.env |= {"SLURM_CONF": folder / "slurm.conf", "MPITAP_SITE": "off"}
        self.env["PATH"] = os.environ["PATH"] + ":/usr/sbin"

    def start(self, *words: object, cwd: Path | None = None, env: Env | None = None) -> Process:
        return Process(words, cwd=cwd, env={**self.env, **(env or {})})

    def run(self, *words: object, status: int | None = 0, **how: Any) -> Result:
        return self.start(*words, **how).wait(status=status)

    def submit(self, script: str, *options: object, user: int | None = None, **how: Any) -> str:
        """Returns the job's id. Its output goes to `log`, in its folder."""
        words = ["sbatch", "--parsable", "--ntasks=2", "--output=log", *options, "--wrap", script]
        become = [] if user is None else ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        return self.run(*become, *words, **how).stdout.strip()

    def state_of(self, job: str) -> str:
        return self.run("squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job).stdout.strip()

    def wait_for(self, job: str) -> str:
        """Returns the state in which it has ended."""
        wait_until(lambda: self.state_of(job) not in ("PENDING", "RUNNING", "COMPLETING"), pause=0.2)
        return self.state_of(job)


def _free_ports() -> list[int]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return [server.getsockname()[1] for server in (one, other)]


@contextmanager
def start_slurm(folder: Path, scripts: Path) -> Iterator[Slurm]:
    """`scripts` is the installed folder of the prolog and the epilog."""
    for name in "slurm-task-prolog", "slurm-epilog":
        (folder / name).symlink_to(scripts / name)
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    text = CONFIGURATION.format(host=host, user=user, ports=_free_ports(), folder=folder)
    (folder / "slurm.conf").write_text(text)
    slurm = Slurm(folder)
    slurm.run("mungekey", "--keyfile", folder / "munge.key")
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    with ExitStack() as daemons:
        daemons.enter_context(
            slurm.start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        )
        wait_until((folder / "munge.socket").exists)
        for name in "slurmctld", "slurmd":
            daemons.enter_context(slurm.start(name, "-D", cwd=folder))
        wait_until(
            lambda: slurm.run("sinfo", "--noheader", "--format=%T", status=None).stdout == "idle\n", pause=0.1
        )
        yield slurm
        # Steps are no children of the daemons.
        slurm.run("scancel", "--partition=all")
        wait_until(lambda: not slurm.run("squeue", "--noheader").stdout, pause=0.1)
