"""A progress bar that appears only in long-running loops."""

import time
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")

_DELAY_SECONDS = 2


@cache
def _get_bar_class() -> Any:
    from tqdm import tqdm  # noqa: PLC0415 - slow to import

    # tqdm's monitor thread would outlive the loop, and cannot start without thread support.
    return type("ProgressBar", (tqdm,), {"monitor_interval": 0})


def track_progress(items: Sequence[Item], description: str, *, show: bool = True) -> Iterator[Item]:
    """Yield `items`. If `show` is true, display a progress bar after `_DELAY_SECONDS`."""
    start_time = time.monotonic()
    for index, item in enumerate(items):
        # tqdm has a delay of its own, but creating a bar costs as much as a small table.
        if show and time.monotonic() - start_time >= _DELAY_SECONDS:
            # When it is not passed, `disable` follows the TQDM_DISABLE environment variable.
            yield from _get_bar_class()(items[index:], description, len(items), leave=False, miniters=1, initial=index)
            return
        yield item
