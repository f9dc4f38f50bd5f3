"""An operator's folder of files, for tests to change as they need."""

import json
import os
import subprocess
import sys
from pathlib import Path

from lab.waiting import wait_for
from poolwatch.core.actions.gate import Gate
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.monitor import Monitor
from poolwatch.core.submission.plan import plan_queue
from poolwatch.core.submission.queueconfig import load_config
from poolwatch.core.submission.resources import Choices
from poolwatch.core.submission.submitter import submit

POOLWATCH = [sys.executable, "-c", "from poolwatch.cli.main import main; main()"]

PILOT = """\
executable = /bin/sh
transfer_executable = false
arguments = "-c '{script}'"
initialdir = {{accessPoint}}
log = {{logDir}}/{{logSubdir}}/$(Cluster).$(Process).log
output = {{logDir}}/{{logSubdir}}/$(Cluster).$(Process).out
request_memory = 32
request_disk = 1000
+sdfPath = "{{sdfPath}}"
{lines}
queue 1
"""
NEVER_STARTS = "requirements = false"


def ce(endpoint, flavour="HTCONDOR-CE", **more):
    """A CE as CRIC lists it."""
    return {"ce_endpoint": endpoint, "ce_flavour": flavour, "ce_state": "ACTIVE", **more}


class Site:
    def __init__(self, folder: Path):
        self.folder = folder
        self.queueconfig = folder / "queueconfig.json"
        self.ledger = Ledger()
        self._queues = {}

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return path

    def queue(self, *lines, name="Q", script="/bin/sleep 3600", template=None, submitter=(), **keys):
        """Define a PULL queue whose pilots run a shell script. `lines` are added to its template."""
        self.write(
            f"{name}.sdf".replace("/", "-"), template or PILOT.format(script=script, lines="\n".join(lines))
        )
        self._queues[name] = {
            "mapType": "NoJob",
            "submitter": {
                "templateFile": f"{name}.sdf".replace("/", "-"),
                "logDir": "logs",
                **dict(submitter),
            },
            "messenger": {"accessPoint": "work/${workerID}"},
            **keys,
        }
        self.write(self.queueconfig.name, self._queues)

    def cfg(self, **sections):
        lines = [
            f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
            for section, keys in sections.items()
        ]
        self.write("panda_harvester.cfg", "\n".join(lines))

    @property
    def config(self):
        return load_config(self.queueconfig)

    def plan(self, count=1, name="Q", random=None, **choices):
        return plan_queue(self.config, name, count, self.ledger, Choices(**choices), random=random)

    def submit(self, count=1, name="Q", **choices):
        return submit(Gate(), self.ledger, self.plan(count, name, **choices))

    def check(self, gate=Gate()):  # noqa: B008
        return Monitor(self.ledger, self.config, gate).check()

    def now(self, worker):
        return self.ledger.find([worker.id])[0]

    def statuses(self, name=""):
        return [worker.status for worker in self.ledger.workers(queue=name)]

    def await_status(self, worker, status):
        def reached():
            self.check()
            now = self.now(worker)
            assert now.live or now.status == status, now
            assert not now.reason.startswith("held: Error"), now
            return now.status == status

        wait_for(reached, f"worker {worker.id} to be {status}")
        return self.now(worker)

    def jobs(self, pool):
        return pool.jobs(f'harvesterID == "{self.ledger.harvester_id}"')

    def run(self, *arguments, expect=0, **variables):
        """Run poolwatch in the folder."""
        done = subprocess.run(
            [*POOLWATCH, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done
