"""A memoizing decorator that holds its keys by weak reference."""

import weakref
from collections.abc import Callable
from functools import wraps


def cache_weakly[K, V](function: Callable[[K], V]) -> Callable[[K], V]:
    """Cache the results of a one-argument `function` until the argument is garbage-collected."""
    results: weakref.WeakKeyDictionary[K, V] = weakref.WeakKeyDictionary()

    @wraps(function)
    def get_result(key: K) -> V:
        try:
            return results[key]
        except KeyError:
            pass  # An error from `function` must not be chained to this one.
        return results.setdefault(key, function(key))

    return get_result
