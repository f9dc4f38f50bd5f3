"""A queue's settings, under the names and with the defaults that Harvester gives them."""

import math
from typing import Annotated

from msgspec import Meta, Struct, field

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Permille = Annotated[int, Meta(ge=0, le=1000)]
OneOrMore = str | list[str]

SUBMITTER_NAME = "HTCondorSubmitter"
_MAP_TYPES = ("NoJob", "OneToOne", "ManyToOne", "OneToMany")


class _Section(Struct, frozen=True, rename="camel"):
    """Unknown keys are passed over, since real files are full of them."""


class Submitter(_Section, frozen=True):
    name: str = SUBMITTER_NAME
    template_file: str | None = None
    ce_template_dir: str | None = field(default=None, name="CEtemplateDir")
    use_cric: bool = field(default=False, name="useCRIC")
    use_cric_grid_ce: bool = field(default=False, name="useCRICGridCE")
    ce_hostname: OneOrMore = ""
    ce_endpoint: OneOrMore = ""
    ce_queue_name: OneOrMore = ""
    condor_schedd: OneOrMore = ""
    condor_pool: OneOrMore = ""
    condor_host_config: str | None = None
    min_bulk_to_randomized_schedd: Positive = 20
    use_spool: bool = False
    log_dir: str | None = None
    log_base_url: str | None = field(default=None, name="logBaseURL")
    use_fqdn: bool = field(default=False, name="useFQDN")
    executable_file: str | None = None
    x509_user_proxy: str | None = None
    x509_user_proxy_analysis: str | None = None
    token_dir: str | None = None
    token_dir_analysis: str | None = None
    use_analysis_credentials: bool = False
    panda_token_dir: str | None = None
    panda_token_filename: str | None = None
    panda_token_key_path: str | None = None
    n_core_factor: Positive | dict[str, dict[str, Positive]] = 1
    n_core_per_node: Count = 0
    n_node: Count = 0
    rc_pilot_random_weight_permille: Permille = 0
    prod_source_label: str | None = None

    @property
    def reads_cric(self) -> bool:
        return self.use_cric or self.use_cric_grid_ce


class Monitoring(_Section, frozen=True):
    held_timeout: Count = 3600
    cancel_unknown: bool = False
    use_condor_history: bool = True
    cache_enable: bool | None = None
    cache_refresh_interval: Count | None = None
    host_files: list[str] = field(default=[], name="condorHostConfig_list")
    submission_hosts: list[str] = field(default=[], name="submissionHost_list")
    payload_type: str | None = None


class Sweeper(_Section, frozen=True):
    preparator_base_path: str | None = None


class Messenger(_Section, frozen=True):
    access_point: str | None = None
    job_spec_file_name: str | None = None


class WorkerMaker(_Section, frozen=True):
    job_attributes_to_use: list[str] = []


class Attributes(_Section, frozen=True):
    is_template_queue: bool = False
    template_queue_name: str | None = None
    prod_source_label: str = "managed"
    map_type: str = "OneToOne"
    run_mode: str = "self"
    queue_status: str = "online"
    prod_source_label_random_weights_permille: dict[str, Permille] = {}
    max_new_workers_per_cycle: Count = 0
    max_workers: Count = 0
    n_queue_limit_worker: Count | None = None
    n_queue_limit_worker_max: Count | None = None
    n_queue_limit_worker_min: Count = 1
    n_queue_limit_worker_ratio: Count | None = None
    submitter: Submitter = Submitter()
    monitor: Monitoring = Monitoring()
    sweeper: Sweeper = Sweeper()
    messenger: Messenger = Messenger()
    worker_maker: WorkerMaker = WorkerMaker()

    def __post_init__(self) -> None:
        if self.map_type not in _MAP_TYPES:
            raise ValueError(f"key mapType is {self.map_type!r}: write one of {', '.join(_MAP_TYPES)}")

    @property
    def pulls(self) -> bool:
        return self.map_type == "NoJob"

    @property
    def offline(self) -> bool:
        return self.queue_status.lower() == "offline"

    def waiting_limit(self, running: int) -> float:
        """How many workers may wait at once."""
        limits = [self.max_workers or math.inf, self.n_queue_limit_worker, self.n_queue_limit_worker_max]
        if self.pulls and self.n_queue_limit_worker_ratio is not None:
            limits.append(
                max(running * self.n_queue_limit_worker_ratio // 100, self.n_queue_limit_worker_min)
            )
        return min(limit for limit in limits if limit is not None)

    def room(self, waiting: int, running: int) -> tuple[float, str]:
        """How many workers may be added now, and the limit that says so."""
        per_cycle, most, may_wait = (
            self.max_new_workers_per_cycle,
            self.max_workers,
            self.waiting_limit(running),
        )
        rooms = [
            (per_cycle or math.inf, f"maxNewWorkersPerCycle is {per_cycle}"),
            ((most or math.inf) - waiting - running, f"maxWorkers is {most}, with {waiting + running} live"),
            (may_wait - waiting, f"the nQueueLimitWorker keys let {may_wait} wait, with {waiting} waiting"),
        ]
        return min(rooms, key=lambda room: room[0])
