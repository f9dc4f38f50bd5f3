"""Queueconfigs, host lists and templates: as people keep them, and with the mistakes that people make."""

import json
import re
from random import Random

import pytest

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission.plan import plan_file
from poolwatch.core.submission.queueconfig import load_config
from poolwatch.core.submission.resources import Choices

TEMPLATE = """\
# a comment with {braces
executable = /bin/echo
arguments = {computingSite} \\
    {workerID}
  # an indented {one
+Town = "Zürich" # stays
queue_name = x
queue 1
"""
HABITS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n\n" + text.replace("\n", "\n\n").replace("\\\n\n", "\\\n"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "indented": lambda text: text.replace("\n", "\n  "),
    "no final newline": str.rstrip,
    "padded strings": lambda text: text.replace('": "', ' ": " '),
    "letter case": lambda text: (
        text.replace("templateFile", "TemplateFILE").replace('"weight', '"Weight').replace("queue 1", "Queue")
    ),
    "quoted numbers": lambda text: re.sub(r'(?<=": )\d+', r'"\g<0>"', text),
}


def outcome(site):
    plan = site.plan(50, "Zürich", Random(1))
    commands = next(plan.batches[0].commands([1]))
    return plan.hosts, {key: commands.get(key) for key in commands.keys}


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
def test_files_as_people_keep_them(site, habit):
    site.write(
        "hosts.json", {"ap1.lab.test": {"pool": "cm:9618", "weight": 3}, "ap2.lab.test": {"pool": "cm"}}
    )
    site.queue(name="Zürich", template=TEMPLATE, submitter={"condorHostConfig": "hosts.json"}, maxWorkers=30)
    clean = outcome(site)
    assert (clean[1]["arguments"], clean[1]["my.town"]) == ("Zürich 1", '"Zürich" # stays')
    for name in ("hosts.json", "queueconfig.json", "Zürich.sdf"):
        path = site.folder / name
        path.write_bytes(habit(path.read_text()).encode())
    assert outcome(site) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"Q": {"a": 1,\n}}', "line 3: .*remove the comma"),
        ('{\n"Q": {"a": 1\n"b": 2}}', "line 3: .*a comma is missing"),
        ('{\n# old\n"Q": {}}', "line 2: .*remove the comment"),
        ('{"Q": {"a": True}}', "line 1: .*lower case"),
        ('{"Q": {', "closing bracket"),
        ("", "the file is empty"),
        ("[]", "expected object, got array"),
        ("[" * 100_000, "nested too deeply"),
        ('{"Q": {"maxWorkers": "many"}}', "queue Q, key maxWorkers: .*write a whole number"),
        ('{"Q": {"mapType": "pull"}}', "key mapType is 'pull': write one of NoJob"),
        (
            '{"Q": {"templateQueueName": "A_TEMPLATE"}, "A_TEMPLATE": {"maxWorkers": []}}',
            r"Q \(from A_TEMPLATE",
        ),
        ('{"Q": {"submitter": {"nCoreFactor": 0}}}', "queue Q, key submitter.nCoreFactor: expected int >= 1"),
        ('{"Q": {"submitter": []}, "R": 1}', "set submitter.templateFile"),
        ('{"Q": {"templateQueueName": "pul"}, "pull": {"isTemplateQueue": true}}', "did you mean pull"),
        ('{"Q": {"queueStatus": "OFFLINE"}}', "offline"),
        ('{"Q": {"submitter": {"name": "K8sSubmitter"}}}', "uses K8sSubmitter"),
        ('{"Q": {"isTemplateQueue": true}}', "it is a template"),
        ('{"q1": {}}', "has no queue Q; did you mean q1"),
        ('{"Q": {"submitter": {"condorSchedd": ["a", "b"], "condorPool": ["c", "d", "e"]}}}', "equally long"),
    ],
)
def test_a_faulty_queueconfig_names_the_place_and_the_mend(site, text, message):
    site.write("queueconfig.json", text)
    with pytest.raises(PoolwatchError, match=rf"queueconfig\.json.*{message}"):
        site.plan()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("arguments = {workerId}", "did you mean workerID"),
        ("arguments = {a.b}", "no plain placeholder"),
        ("arguments = {logDir[0]}", "no plain placeholder"),
        ("arguments = {workerID:>9}", "no plain placeholder"),
        ("arguments = }", "a stray brace"),
        ("arguments {workerID}", "no submit command"),
        ("{pilotArgs}", "no submit command"),
        ("if {workerID}\nendif", "only after the ="),
        ("queue\narguments = late", "one queue statement"),
        ("max_materialize = 5", "remove max_materialize"),
        ("x509userproxy = {x509UserProxy}", "would name a file None"),
        ("grid_resource = cream localhost a b\nuniverse = grid", "no longer has the grid type cream"),
        ("WhenToTransferOutput = ON_EXIT\nshould_transfer_files = NO", "since should_transfer_files is NO"),
        ("include command : touch ran", "can run commands"),
        ("  INCLUDE : touch ran |", "can run commands"),
        ("incl\\\nude command : touch ran", "no submit command"),
    ],
)
def test_a_faulty_template_names_the_line_and_the_mend(site, line, message):
    site.queue(template=f"# pilot\nexecutable = /bin/true\n{line}\nqueue 1\n")
    with pytest.raises(PoolwatchError, match=rf"Q\.sdf, line 3: .*{message}"):
        site.plan()
    assert not (site.folder / "ran").exists()


@pytest.mark.parametrize(
    "statement",
    ["queue x from touch ran |", "p = |\nqueue x from touch ran $(p)", "queue x in [1:] (a b)", "queue 0"],
)
def test_a_plain_file_runs_no_command_and_must_be_countable(site, statement):
    with pytest.raises(PoolwatchError, match=r"plain\.sub, line"):
        plan_file(site.write("plain.sub", f"executable = /bin/true\n{statement}\n"), site.ledger)
    assert not (site.folder / "ran").exists()


@pytest.mark.parametrize(
    ("statement", "count"),
    [
        ("queue", 1),
        ("Queue $(n)", 4),
        ("queue 2 a,b from (\n 1 2\n 3 4\n)", 4),
        ("queue in (a, b, c)", 3),
        ("queue f matching *.sub", 1),
    ],
)
def test_a_plain_files_jobs_are_counted(site, statement, count):
    path = site.write("plain.sub", f"executable = /bin/true\nn = 4\narguments = ${{HOME}}\n{statement}\n")
    assert plan_file(path, site.ledger).count == count


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "give --set colour=VALUE"),
        ({"colour": "a", "color": "b"}, "did you mean colour"),
        ({"colour": "a", "workerID": "1"}, "cannot change"),
    ],
)
def test_set_values_must_fit_the_template(site, values, message):
    path = site.write("t.sdf", "executable = /bin/true\narguments = {colour} {workerID}\nqueue\n")
    with pytest.raises(PoolwatchError, match=message):
        plan_file(path, site.ledger, Choices(values=values))


@pytest.mark.parametrize(
    ("content", "message"), [(b"x" * 2**21, "larger than 1 MB"), (b"a = \xe9", "save it as UTF-8")]
)
def test_what_is_no_template_is_refused(site, content, message):
    (site.folder / "t.sdf").write_bytes(content)
    with pytest.raises(PoolwatchError, match=message):
        plan_file("t.sdf", site.ledger)


def test_doubled_braces_are_single_even_in_a_file_with_no_placeholder(site):
    path = site.write("awk.sub", "executable = /bin/true\narguments = {{print}}\nqueue\n")
    assert "arguments = {print}\n" in plan_file(path, site.ledger).batches[0].rendered(1)


def test_inheritance(site):
    template = {
        "templateQueueName": "not followed",
        "maxWorkers": 5,
        "submitter": {"logDir": "/logs", "useSpool": True, "useAtlasAGIS": True, "tokenDir": "/tokens"},
        "common": {"payloadType": "atlas_pilot_wrapper", "name": "ignored", "logDir": "/unused"},
    }
    queue = {
        "templateQueueName": "A_TEMPLATE",
        "submitter": {"useSpool": False, "useCRIC": False, "tokenDir": None},
    }
    text = json.dumps({"A_TEMPLATE": template, "Q": queue, "R": {"templateQueueName": "gone"}})
    site.write("queueconfig.json", text.replace('"maxWorkers": 5', '"maxWorkers": 1, "maxWorkers": 5'))
    attributes = site.config.queue("Q").attributes
    submitter = attributes.submitter
    assert (attributes.max_workers, attributes.monitor.payload_type) == (5, "atlas_pilot_wrapper")
    assert (submitter.log_dir, submitter.use_spool, submitter.use_cric, submitter.token_dir) == (
        "/logs",
        False,
        False,
        None,
    )
    assert {name: each.state for name, each in site.config.queues.items()} == {
        "A_TEMPLATE": "template",
        "Q": "online",
        "R": "broken",
    }


def test_a_cric_queue_with_no_entry_takes_a_template(site):
    templates = {"production.pull": 1, "special": 2}
    site.write(
        "queueconfig.json",
        {name: {"isTemplateQueue": True, "maxWorkers": n} for name, n in templates.items()},
    )
    records = {
        "A": {"type": "unified", "workflow": "pull"},
        "B": {"harvester_template": "special"},
        "C": {"type": "analysis"},
    }
    queues = load_config(site.queueconfig, cric=site.write("dump.json", records)).queues
    assert {name: queue.attributes.max_workers for name, queue in queues.items() if name in records} == {
        "A": 1,
        "B": 2,
    }


def test_the_cfg(site):
    site.queue()
    plugins = '[\n  {"name": "HTCondorMonitor",\n   "submissionHost_list": ["a,b"]}\n  ]'
    site.cfg(
        monitor={"eventBasedPlugins": plugins, "eventBasedEnable": "True", "other": "%x"},
        Sweeper={"KEEPFAILED": 1.5},
    )
    cfg = site.config.cfg
    assert (cfg.monitor.event_based_plugins[0].submission_hosts, cfg.monitor.event_based_enable) == (
        ["a,b"],
        True,
    )
    assert (cfg.sweeper.keep_failed, cfg.sweeper.keep_finished) == (1.5, 24)
    for text, message in [
        ("[monitor]\ncheckTimeout = soon", "key monitor.checkTimeout"),
        ("[a]\n\noops", "line 3"),
        ("a = 1", "line 1"),
    ]:
        site.write("panda_harvester.cfg", text)
        with pytest.raises(PoolwatchError, match=message):
            load_config(site.queueconfig)


def test_missing_files_are_all_named_and_nothing_is_queued(site):
    site.write("empty.proxy", "")
    lines = [
        "executable = gone.sh",
        "transfer_executable = true",
        "transfer_input_files = /gone.dat, https://lab.test/a",
    ]
    lines += ["x509userproxy = {x509UserProxy}", '+ScitokensFile = "{tokenPath}"', "error = /gone/err"]
    site.queue(
        *lines,
        submitter={
            "x509UserProxy": "empty.proxy",
            "tokenDir": "/tokens",
            "ceEndpoint": "ce.example.org:9619",
        },
    )
    with pytest.raises(PoolwatchError) as refusal:
        site.submit()
    assert str(refusal.value).split("\n  ") == [
        "nothing was queued:",
        f"executable: {site.folder}/gone.sh does not exist",
        "input: /gone.dat does not exist",
        f"proxy: {site.folder}/empty.proxy is empty: renew it",
        "token: /tokens/4dec361406c6f63477421af6f1abb86e does not exist",
        "log folder: /gone does not exist: make it",
    ]
    assert site.ledger.workers() == []
