"""The value of each of Harvester's placeholders, and where it came from."""

import hashlib
import math
import os
import posixpath
import re
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct

from poolwatch.core.submission import resources
from poolwatch.core.submission.ces import Ce
from poolwatch.core.submission.cric import Record, ResourceType
from poolwatch.core.submission.job_file import JobFile
from poolwatch.core.submission.queueconfig import Config, Queue, with_hostname
from poolwatch.core.submission.resources import UNSET, Choices
from poolwatch.core.submission.worker import Host

_PILOT_LABELS = {"rc_test": "rc_test2", "rc_test2": "rc_test2", "rc_alrb": "rc_alrb", "ptest": "ptest"}
_PILOT_TYPES = {"rc_test2": "RC", "rc_alrb": "ALRB"}
_DEVELOPMENT_PILOTS = {"rc_test2": "dev", "ptest": "dev2"}
_DEVELOPMENT_URL = "http://cern.ch/atlas-panda-pilot/pilot{major}-{build}.tar.gz"
_CANDIDATE_URL = "http://pandaserver.cern.ch:25085/cache/pilot/pilot3-rc.tar.gz"
_JOB_TYPES = {"analysis": "user", "production": "managed"}
_ANALYSIS = ("user", "panda")


class Value(Struct, frozen=True):
    text: str | None
    """None is rendered as the word None, as Harvester does."""
    source: str
    lacking: tuple[str, ...] = ()
    """The resources that it is made of and that nothing has set."""


class Lot(Struct, frozen=True):
    """What chance and the job files decide for a worker. Workers with one lot differ only by their ids."""

    host: Host
    ce: Ce = Ce()
    label: str = "managed"
    lucky: bool = False
    """Drawn for the release-candidate pilot."""
    job_file: JobFile | None = None


Row = tuple[str, object, str]


@dataclass(frozen=True)
class Sources:
    """All that decides a worker's values, other than its id."""

    config: Config
    queue: Queue
    record: Record | None
    choices: Choices
    harvester_id: str
    log_subdir: str
    lot: Lot

    def values(self) -> dict[str, Value]:
        rows = [*self._names(), *self._files(), *self._gateway(), *self._pilot()]
        plain = {name: Value(None if value is None else str(value), source) for name, value, source in rows}
        given = {name: Value(text, "--set") for name, text in self.choices.values.items()}
        return plain | dict(self._sizes()) | given

    @property
    def log_base_url(self) -> str:
        submitter = self.queue.attributes.submitter
        schedd = self.lot.host.schedd.rpartition("@")[2] or socket.gethostname()
        url = with_hostname(submitter.log_base_url or "", submitter.use_fqdn)
        url = url.replace("[ScheddHostname]", re.sub(r":\d+$", "", schedd))
        return url.replace("${harvester_id}", self.harvester_id).rstrip("/")

    @cached_property
    def _site(self) -> Record:
        return self.record or Record(nickname=self.queue.name)

    @cached_property
    def _resource_type(self) -> ResourceType | None:
        name = self.queue.resource_type or self.choices.resource_type
        return self.config.resource_types.get(name) if self._site.unified else None

    @cached_property
    def _job_type(self) -> str | None:
        job_file = self.lot.job_file
        return self.choices.job_type or (job_file and job_file.label) or _JOB_TYPES.get(self._site.type)

    def _names(self) -> Iterator[Row]:
        host = self.lot.host.submission_host
        yield "harvesterID", self.harvester_id, "this ledger's name"
        yield "computingSite", self.queue.name, "the queue's name"
        yield "pandaQueueName", self._site.nickname, "CRIC's nickname" if self.record else "the queue's name"
        yield "cricPandaSite", self._site.panda_site, "CRIC's panda_site"
        yield "submissionHost", host, "the chosen schedd"
        yield "submissionHostShort", host.partition(".")[0], "the chosen schedd"

    def _sizes(self) -> Iterator[tuple[str, Value]]:
        attributes, job_file = self.queue.attributes, self.lot.job_file
        needs = resources.needs(attributes, self.record, self._resource_type, job_file, self.choices)
        cores, memory, disk, walltime = (amount.value for amount in needs.values())
        factor = self._core_factor()
        per_node = attributes.submitter.n_core_per_node or self._site.corecount or 1

        def made_of(value: int, *names: str, times: int = 1) -> Value:
            source = ", ".join(dict.fromkeys(needs[name].source for name in names))
            lacking = tuple(name for name in names if needs[name].source == UNSET)
            return Value(str(value * times), source + " × nCoreFactor" * (times > 1), lacking)

        yield "nCoreTotal", made_of(cores, "cores", times=factor)
        yield "nCoreFactor", Value(str(factor), "submitter.nCoreFactor")
        yield "nCorePerNode", Value(str(per_node), "submitter.nCorePerNode, else CRIC's corecount")
        nodes = attributes.submitter.n_node
        yield (
            "nNode",
            Value(str(nodes), "submitter.nNode") if nodes else made_of(-(-cores // per_node), "cores"),
        )
        yield "requestRam", made_of(memory, "memory", times=factor)
        yield "requestRamBytes", made_of(memory << 20, "memory", times=factor)
        yield "requestRamPerCore", made_of(math.ceil(memory / cores), "memory", "cores")
        yield "requestRamBytesPerCore", made_of(math.ceil((memory << 20) / cores), "memory", "cores")
        yield "requestDisk", made_of(disk * 1024 or 1, "disk")
        yield "requestWalltime", made_of(walltime, "walltime")
        yield "requestWalltimeMinute", made_of(math.ceil(walltime / 60), "walltime")
        yield "requestCputime", made_of(walltime * cores, "walltime", "cores")
        yield "requestCputimeMinute", made_of(math.ceil(walltime * cores / 60), "walltime", "cores")
        gpu = self._site.resource_type.lower() == "gpu"
        yield "requestGpus", Value(str(int(gpu)), "CRIC's resource_type")
        yield "requireGpus", Value(str(gpu), "CRIC's resource_type")
        traffic = sum(job.io_intensity for job in job_file.jobs) if job_file else 0
        yield "ioIntensity", Value(str(traffic), "the job file, else 0")

    def _core_factor(self) -> int:
        factor = self.queue.attributes.submitter.n_core_factor
        if isinstance(factor, int):
            return factor
        kind = self._resource_type.resource_name if self._resource_type else "Undefined"
        return factor.get(self._job_type or "Any", factor.get("Any", {})).get(kind, 1)

    def _files(self) -> Iterator[Row]:
        submitter, payload = self.queue.attributes.submitter, self.config.cfg.payload
        log_dir = with_hostname(submitter.log_dir or os.environ.get("TMPDIR") or "/tmp", submitter.use_fqdn)
        yield "logDir", self._path(log_dir), "submitter.logDir" if submitter.log_dir else "$TMPDIR, else /tmp"
        yield "logSubdir", self.log_subdir, "the hour, in UTC"
        yield "executableFile", self._path(submitter.executable_file), "submitter.executableFile"
        name = self.queue.attributes.messenger.job_spec_file_name or payload.job_spec_file
        yield (
            "jobSpecFileName",
            name or payload.job_spec_file_name or "pandaJobData.out",
            "messenger, else cfg",
        )
        yield from self._credentials()
        token, folder = submitter.panda_token_filename, submitter.panda_token_dir
        path = self._path(posixpath.join(folder, token)) if folder and token else None
        key = self._path(submitter.panda_token_key_path)
        yield "pandaTokenFilename", token, "submitter.pandaTokenFilename"
        yield "pandaTokenPath", path, "submitter.pandaTokenDir and pandaTokenFilename"
        yield "pandaTokenKeyPath", key, "submitter.pandaTokenKeyPath"
        yield "pandaTokenKeyFilename", key and posixpath.basename(key), "submitter.pandaTokenKeyPath"

    def _credentials(self) -> Iterator[Row]:
        submitter, site = self.queue.attributes.submitter, self._site
        proxy, proxy_key = submitter.x509_user_proxy, "submitter.x509UserProxy"
        if not proxy and (proxy := os.environ.get("X509_USER_PROXY")):
            proxy_key = "$X509_USER_PROXY"
        folder, folder_key = submitter.token_dir, "submitter.tokenDir"
        mixed = site.type == "unified" or site.flagged("grandly_unified")
        if submitter.use_analysis_credentials or (mixed and self._job_type in _ANALYSIS):
            if submitter.x509_user_proxy_analysis:
                proxy, proxy_key = submitter.x509_user_proxy_analysis, "submitter.x509UserProxyAnalysis"
            elif from_environment := os.environ.get("X509_USER_PROXY_ANAL"):
                proxy, proxy_key = from_environment, "$X509_USER_PROXY_ANAL"
            if submitter.token_dir_analysis:
                folder, folder_key = submitter.token_dir_analysis, "submitter.tokenDirAnalysis"
        endpoint = self.choices.values.get("ceEndpoint", self.lot.ce.endpoint)
        digest = hashlib.md5(endpoint.encode(errors="replace"), usedforsecurity=False).hexdigest()
        token = digest if folder and endpoint else None
        yield "x509UserProxy", self._path(proxy), proxy_key
        yield "tokenDir", self._path(folder), folder_key
        yield "tokenFilename", token, f"{folder_key} and the CE's endpoint"
        yield "tokenPath", token and f"{self._path(folder)}/{token}", f"{folder_key} and the CE's endpoint"

    def _gateway(self) -> Iterator[Row]:
        ce, from_cric = self.lot.ce, self.queue.attributes.submitter.use_cric_grid_ce
        for name, value in (("ceHostname", ce.hostname), ("ceEndpoint", ce.endpoint)):
            yield name, value, "the CE drawn from CRIC" if from_cric else f"submitter.{name}"
        if from_cric and (queue_name := resources.special(self._site, "queue")):
            yield "ceQueueName", queue_name, "queue in CRIC's special_par"
        else:
            yield (
                "ceQueueName",
                ce.queue_name,
                "the CE drawn from CRIC" if from_cric else "submitter.ceQueueName",
            )
        yield "ceFlavour", ce.flavour, "CRIC's ce_flavour"
        yield "ceJobmanager", ce.jobmanager, "CRIC's ce_jobmanager"
        yield "ceVersion", ce.version, "CRIC's ce_version"
        yield "ceARCGridType", "arc" if ce.is_arc or not from_cric else "", "the CE's flavour"

    def _pilot(self) -> Iterator[Row]:
        attributes, site = self.queue.attributes, self._site
        source = "the job file's label" if self.lot.job_file else "the label drawn for the worker"
        special = _PILOT_LABELS.get(self.lot.label)
        usual = attributes.submitter.prod_source_label or attributes.prod_source_label
        label = special or ("user" if self._job_type in _ANALYSIS else usual)
        kind = self._resource_type.resource_name if self._resource_type else ""
        url = site.param("pilot_url") or self._pilot_url(special)
        yield "jobType", self._job_type, "--job-type, else the job file, else CRIC's type"
        yield "prodSourceLabel", label, source if special else "the job type and prodSourceLabel"
        yield "pilotType", _PILOT_TYPES.get(special or "", "PR"), source
        yield "pilotJobLabel", "unified" if label in ("managed", "user") else label, "prodSourceLabel"
        yield "pilotJobType", "unified", "always the same"
        yield "resourceType", kind, "the resource type, on a unified queue"
        yield (
            "pilotResourceTypeOption",
            kind and f"--resource-type {kind}",
            "the resource type, on a unified queue",
        )
        yield "pilotVersion", site.pilot_version, "CRIC's pilot_version"
        python_3 = str(site.python_version).startswith("3")
        yield "pilotPythonOption", "--pythonversion 3" * python_3, "CRIC's python_version"
        yield "pilotDebugOption", "-d" * (label in _DEVELOPMENT_PILOTS), "prodSourceLabel"
        yield "pilotArgs", site.param("pilot_args"), "CRIC's pilot_args"
        yield "pilotUrlOption", url and f"--piloturl {url}", "CRIC's pilot_url, else the pilot type"

    def _pilot_url(self, special: str | None) -> str:
        if build := _DEVELOPMENT_PILOTS.get(special or ""):
            major = 3 if str(self._site.pilot_version).startswith("3") else 2
            return _DEVELOPMENT_URL.format(major=major, build=build)
        return _CANDIDATE_URL if self.lot.lucky and not special else ""

    def _path(self, path: str | None) -> str | None:
        return str(self.config.locate(path)) if path else None
