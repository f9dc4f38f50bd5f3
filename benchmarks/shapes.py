"""The sizes of pool that are measured."""

from dataclasses import dataclass

DOMAIN = "lab.test"
DYNAMIC_SLOTS_PER_MACHINE = 9
TOP_GROUPS = ("physics", "biology", "astro", "chemistry", "engineering")
GROUPS = tuple(f"{top}.team{number}" for top in TOP_GROUPS for number in range(4))


@dataclass(frozen=True)
class Shape:
    name: str
    clusters: int
    jobs_per_cluster: int
    distinct_requests: int
    submitters: int
    machines: int
    schedds: int = 1
    irregular: bool = False
    """Every machine has its own memory, its own disk and a long START."""
    evicts: bool = False
    """Groups under their quota evict those over it, and thousands of evictions are due."""

    @property
    def jobs(self) -> int:
        return self.clusters * self.jobs_per_cluster

    @property
    def slots(self) -> int:
        return self.machines * (1 + DYNAMIC_SLOTS_PER_MACHINE)

    def submitter(self, number: int) -> tuple[str, str]:
        """The group and the user that anything with this number belongs to."""
        number %= self.submitters
        return GROUPS[number % len(GROUPS)], f"user{number:03}"


SHAPES = {
    shape.name: shape
    for shape in (
        Shape("tiny", clusters=10, jobs_per_cluster=10, distinct_requests=9, submitters=5, machines=4),
        Shape("standard", 500, 200, distinct_requests=450, submitters=100, machines=2_000),
        Shape("contested", 500, 200, distinct_requests=450, submitters=100, machines=2_000, evicts=True),
        Shape("awkward", 20_000, 1, 5_000, submitters=100, machines=2_000, schedds=20, irregular=True),
        Shape("large", 5_000, 200, distinct_requests=4_500, submitters=1_000, machines=20_000),
    )
}
