"""What each placeholder becomes."""

import math
import re
import socket
from pathlib import Path

import pytest
from msgspec import Struct
from msgspec.structs import fields

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission import preview
from poolwatch.core.submission.attributes import Attributes
from poolwatch.core.submission.cfg import Cfg
from poolwatch.core.submission.placeholders import Lot, Sources
from poolwatch.core.submission.queueconfig import Config, Queue
from poolwatch.core.submission.resources import Choices
from poolwatch.core.submission.template import CUSTOM_LINES, PER_WORKER
from poolwatch.core.submission.worker import Host
from tests.submission.site import ce

REFERENCE = Path(__file__).parents[2] / "docs/harvester-files.md"
NAMES = sorted({*Sources(Config(), Queue("Q"), None, Choices(), "", "", Lot(Host())).values(), *PER_WORKER})
EVERYTHING = "".join(f"v{name} = {{{name}}}\n" for name in NAMES) + "{customSubmitAttributes}\n"
EVERYTHING += "output = {logDir}/{logSubdir}/w{workerID}.$(Cluster).out\nqueue 1\n"
RECORD = {"corecount": 8, "maxrss": 20001, "maxwdir": 100, "maxtime": 3601}
UNIFIED = RECORD | {"capability": "ucore"}


def values(site, record=RECORD, submitter=(), keys=(), name="Q", **choices):
    site.write("cric.json", {"Q": record} if record else {})
    site.queue(name=name, template=EVERYTHING, submitter={"useCRIC": True, **dict(submitter)}, **dict(keys))
    return {
        each["name"]: each["value"]
        for each in preview.values(site.plan(1, name, **choices).batches[0], 12345)
    }


def check(found, **expected):
    assert {name: found[name] for name in expected} == {
        name: value if value is None else str(value) for name, value in expected.items()
    }


def test_sizes(site):
    check(
        values(site, submitter={"nCoreFactor": 2, "nCorePerNode": 3}),
        nCoreTotal=16,
        nCoreFactor=2,
        nCorePerNode=3,
        nNode=3,
        requestRam=40002,
        requestRamBytes=40002 * 2**20,
        requestRamPerCore=2501,
        requestRamBytesPerCore=math.ceil(20001 * 2**20 / 8),
        requestDisk=102400,
        requestWalltime=3601,
        requestWalltimeMinute=61,
        requestCputime=28808,
        requestCputimeMinute=481,
        requestGpus=0,
        requireGpus=False,
        ioIntensity=0,
        resourceType="",
        pilotResourceTypeOption="",
    )
    record = RECORD | {"catchall": "a, per_core_attr", "resource_type": "gpu"}
    check(
        values(site, record), requestRam=160008, requestDisk=819200, requestGpus=1, requireGpus=True, nNode=1
    )
    check(
        values(site, {"corecount": 4, "maxrss": None, "maxwdir": 0}),
        requestRam=4,
        requestDisk=1,
        requestWalltime=1,
    )
    check(
        values(site, cores=2, memory=10, disk=1, walltime=60),
        nCoreTotal=2,
        requestRamPerCore=5,
        requestCputime=120,
    )


def test_resource_types(site):
    site.write(
        "resource_types.json", [{"resource_name": "SMALL", "mincore": 2, "maxcore": 4, "maxrampercore": 1000}]
    )
    check(
        values(site, UNIFIED, name="Q/SCORE"),
        nCoreTotal=1,
        requestRam=2501,
        pilotResourceTypeOption="--resource-type SCORE",
    )
    check(values(site, UNIFIED, resource_type="MCORE"), nCoreTotal=8, requestRam=20001, resourceType="MCORE")
    check(values(site, UNIFIED, resource_type="SMALL"), nCoreTotal=4, requestRam=4000)
    check(values(site, UNIFIED | {"catchall": "useMaxRam"}, resource_type="SMALL"), requestRam=10001)
    with pytest.raises(PoolwatchError, match="did you mean SMALL"):
        values(site, UNIFIED, resource_type="SMAL")
    factors = {"nCoreFactor": {"Any": {"SCORE": 2, "Undefined": 3}, "user": {"SCORE": 4}}}
    check(values(site, UNIFIED, factors, resource_type="SCORE"), nCoreFactor=2)
    check(values(site, UNIFIED, factors, resource_type="SCORE", job_type="user"), nCoreFactor=4)
    check(values(site, UNIFIED, factors, resource_type="MCORE"), nCoreFactor=1)
    check(values(site, RECORD, factors, resource_type="SCORE"), nCoreFactor=3)


def test_without_a_cric_record_resources_must_be_given(site):
    with pytest.raises(PoolwatchError, match=r"no record of Q: .* --cores.* --memory"):
        values(site, None)
    check(values(site, None, cores=2, memory=3, disk=0, walltime=0), requestRam=3, pandaQueueName="Q")


def test_push_jobs_supply_their_needs(site):
    job = {
        "coreCount": 2,
        "minRamCount": 300,
        "maxWalltime": None,
        "ioIntensity": 5,
        "prodSourceLabel": "rc_test",
    }
    files = (str(site.write("jobs.json", {"1": job, "2": job})),)
    keys = {"mapType": "ManyToOne", "workerMaker": {"jobAttributesToUse": ["nCore"]}}
    check(
        values(site, keys=keys, job_files=files),
        nCoreTotal=4,
        requestRam=20001,
        ioIntensity=10,
        pilotType="RC",
        jobType="rc_test",
    )
    check(
        values(site, UNIFIED, keys=keys, job_files=files), nCoreTotal=4, requestRam=600, requestWalltime=3601
    )
    with pytest.raises(PoolwatchError, match="would run twice"):
        site.plan(2, job_files=files * 2)
    with pytest.raises(PoolwatchError, match="a job file for each worker"):
        site.plan(2, job_files=files)
    with pytest.raises(PoolwatchError, match="several jobs"):
        values(site, keys={"mapType": "OneToOne"}, job_files=files)


def test_names_and_places(site):
    submitter = {
        "condorSchedd": "me@ap.lab.test:9618",
        "logDir": "/logs/${hostname}",
        "logBaseURL": "https://[ScheddHostname]/${harvester_id}",
        "executableFile": "pilot.sh",
        "pandaTokenDir": "/t",
        "pandaTokenFilename": "panda",
        "pandaTokenKeyPath": "/k/key",
    }
    messenger = {
        "accessPoint": "/w/${computingSite}/${_workerID_3.2}/${_workerID_1.0}/${_workerID_6}/${workerID}"
    }
    site.cfg(payload_interaction={"jobSpecFile": "job.txt"})
    record = RECORD | {"nickname": "NICK", "panda_resource": "Q", "panda_site": "SITE"}
    found, name = values(site, record, submitter, {"messenger": messenger}), site.ledger.harvester_id
    assert re.fullmatch(r"\d\d-\d\d-\d\d_\d\d", found["logSubdir"])
    check(
        found,
        harvesterID=name,
        workerID=12345,
        computingSite="Q",
        pandaQueueName="NICK",
        cricPandaSite="SITE",
        accessPoint="/w/Q/23/45/0/12345",
        sdfPath=f"/w/Q/23/45/0/12345/{name}_12345_submit.sdf",
        jobSpecFileName="job.txt",
        executableFile=site.folder / "pilot.sh",
        x509UserProxy=None,
        logDir=f"/logs/{socket.gethostname().partition('.')[0]}",
        gtag=f"https://ap.lab.test/{name}/{found['logSubdir']}/w12345.$(Cluster).out",
        submissionHost="me@ap.lab.test:9618,None",
        submissionHostShort="me@ap",
        pandaTokenPath="/t/panda",
        pandaTokenFilename="panda",
        pandaTokenKeyPath="/k/key",
        pandaTokenKeyFilename="key",
    )
    check(
        values(site),
        submissionHost="LOCAL",
        gtag="",
        ceEndpoint="",
        ceHostname="",
        tokenPath=None,
        ceARCGridType="arc",
    )


def test_the_full_host_name(site, monkeypatch):
    monkeypatch.setattr(socket, "getfqdn", lambda: "me.lab.test")
    check(
        values(site, submitter={"useFQDN": True, "condorPool": "$hostname"}),
        submissionHost="None,me.lab.test",
    )


def test_credentials(site, monkeypatch):
    monkeypatch.setenv("X509_USER_PROXY", "/p/prod")
    submitter = {"tokenDir": "/t", "x509UserProxyAnalysis": "/p/user", "ceEndpoint": "ce.example.org:9619"}
    token = "4dec361406c6f63477421af6f1abb86e"
    check(
        values(site, RECORD, submitter, job_type="user"),
        x509UserProxy="/p/prod",
        tokenFilename=token,
        tokenPath=f"/t/{token}",
        ceHostname="ce.example.org",
    )
    check(
        values(site, RECORD | {"type": "unified"}, submitter, job_type="user"),
        x509UserProxy="/p/user",
        tokenDir="/t",
    )
    check(values(site, RECORD | {"type": "unified"}, submitter), x509UserProxy="/p/prod")
    submitter |= {"useAnalysisCredentials": True, "tokenDirAnalysis": "/u"}
    check(values(site, RECORD, submitter), x509UserProxy="/p/user", tokenPath=f"/u/{token}")


@pytest.mark.parametrize(
    ("label", "version", "expected"),
    [
        ("managed", "3.7", ("managed", "PR", "unified", "", "")),
        ("rc_test", "3.7", ("rc_test2", "RC", "rc_test2", "-d", "pilot3-dev.tar.gz")),
        ("rc_alrb", "3.7", ("rc_alrb", "ALRB", "rc_alrb", "", "")),
        ("ptest", "current", ("ptest", "PR", "ptest", "-d", "pilot2-dev2.tar.gz")),
    ],
)
def test_pilot_types(site, label, version, expected):
    found = values(
        site,
        RECORD | {"pilot_version": version},
        keys={"prodSourceLabelRandomWeightsPermille": {label: 1000}},
    )
    names = ("prodSourceLabel", "pilotType", "pilotJobLabel", "pilotDebugOption", "pilotUrlOption")
    assert tuple(found[name].rpartition("/")[2] for name in names) == expected


def test_pilot_options_and_custom_attributes(site):
    lucky = values(site, RECORD | {"type": "analysis"}, {"rcPilotRandomWeightPermille": 1000})
    check(
        lucky,
        jobType="user",
        prodSourceLabel="user",
        pilotPythonOption="--pythonversion 3",
        pilotJobType="unified",
    )
    assert lucky["pilotUrlOption"].endswith("pilot3-rc.tar.gz")
    params = {"pilot_url": "http://lab.test/p;`", "pilot_args": "-a $b", "jdl.plusattr.Good": '"x" && y'}
    params |= {"jdl.plusattr.Bad": "1\nexecutable = x", "jdl.plusattr.Half": "1 &&", "jdl.plusattr.a b": "1"}
    found = values(site, RECORD | {"params": params, "python_version": "2"})
    check(
        found,
        pilotUrlOption="--piloturl http://lab.test/p",
        pilotArgs="-a b",
        pilotPythonOption="",
        jobType=None,
    )
    assert found[CUSTOM_LINES] == '+Good = "x" && y'
    assert sum("is left out" in warning for warning in site.plan().warnings) == 3
    with pytest.raises(PoolwatchError, match="a control character"):
        values(site, RECORD | {"params": {"pilot_args": "-a\nexecutable = x"}})


@pytest.mark.parametrize(
    ("gateways", "endpoint", "queue"),
    [
        ([ce("gsiftp://ce.lab.test:2811", "ARC-CE")], "ce.lab.test:443", ""),
        ([ce("https://ce.lab.test:8443/arex", "arc-ce")], "ce.lab.test:8443/arex", ""),
        ([ce("https://ce.lab.test")], "ce.lab.test:9619", ""),
        ([ce("ce.lab.test", "CREAM-CE")], "ce.lab.test:8443", ""),
        ([ce("https://ce.lab.test:1")], "https://ce.lab.test:1", ""),
        ([ce("ce.lab.test", ce_queue_name=name) for name in ("a", "b", "default")], "ce.lab.test:9619", "b"),
        (
            [ce("x", ce_state="DISABLED"), ce("y", "GLOBUS"), ce(None), ce("ce.lab.test")],
            "ce.lab.test:9619",
            "",
        ),
    ],
)
def test_ces_from_cric(site, gateways, endpoint, queue):
    found = values(site, RECORD | {"queues": gateways}, {"useAtlasGridCE": True})
    check(found, ceEndpoint=endpoint, ceHostname="ce.lab.test", ceQueueName=queue)
    assert (found["ceARCGridType"] == "arc") == (found["ceFlavour"].lower() == "arc-ce")


def test_special_par_and_no_usable_ce(site):
    gateway = ce("ce.lab.test", ce_version=2, ce_jobmanager="slurm", ce_queue_name="q")
    record = RECORD | {"queues": [gateway], "special_par": "(queue=long)(maxWallTime=120)(xcount=3)"}
    check(
        values(site, record, {"useCRICGridCE": True}),
        ceQueueName="long",
        requestWalltime=120,
        nCoreTotal=3,
        ceVersion=2,
        ceJobmanager="slurm",
    )
    with pytest.raises(PoolwatchError, match="no ACTIVE"):
        values(site, RECORD, {"useCRICGridCE": True})


def test_the_manual_lists_every_placeholder():
    table = REFERENCE.read_text().partition("## Placeholders")[2]
    assert [name for name in (*NAMES, CUSTOM_LINES) if f"`{name}`" not in table] == []


def test_the_manual_lists_every_attribute():
    def keys(kind):
        for each in fields(kind):
            yield from keys(each.type) if isinstance(each.default, Struct) else [each.encode_name]

    named = set(re.findall(r"(\w+)`", REFERENCE.read_text()))
    assert {*keys(Attributes), *keys(Cfg)} - named == set()
