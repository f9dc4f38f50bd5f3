"""Opening the pools that the options name."""

from poolwatch.core.pool.pool import Pool
from poolwatch.core.settings import Options


def open_pools(options: Options) -> dict[str, Pool]:
    """Each pool by the name to show for it. No daemon is called until a question is asked."""
    if options.demo:
        return {"demo": Pool.demo(options.schedds)}
    if options.capture is not None:
        pool = Pool.recorded(options.capture, options.schedds)
        return {pool.snapshot.collector: pool}
    pools = {}
    for address in options.pools:
        pool = Pool.live(",".join(address.collectors), address.schedds, options.interval)
        pools[address.name or pool.snapshot.collector] = pool
    return pools
