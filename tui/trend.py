"""The pools' totals since the console opened, in bounded memory."""

from poolwatch.tui.engine.protocol import Sample

_MOST_SAMPLES = 240


class Trend:
    """When full it keeps every other sample, so it always reaches back to the opening."""

    def __init__(self) -> None:
        self._kept: list[Sample] = []
        self._newest: list[Sample] = []
        self._seen = 0
        self._stride = 1

    def add(self, sample: Sample) -> None:
        due = self._seen % self._stride == 0
        self._seen += 1
        self._newest = [] if due else [sample]
        if due:
            self._kept.append(sample)
        if len(self._kept) > _MOST_SAMPLES:
            self._kept, self._stride = self._kept[::2], self._stride * 2

    @property
    def samples(self) -> list[Sample]:
        return self._kept + self._newest
