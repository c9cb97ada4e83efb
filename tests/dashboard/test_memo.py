import time
import weakref
from concurrent.futures import ThreadPoolExecutor

from compcate.dashboard.runtime.memo import kept_with


class Thing:
    pass


def test_a_value_is_made_once_and_goes_with_its_result():
    result, other = Thing(), Thing()
    made = weakref.ref(kept_with(result, "figure", Thing))
    assert kept_with(result, "figure", Thing) is made()
    assert kept_with(other, "figure", Thing) is not made()
    del result
    assert made() is None


def test_visitors_who_ask_at_once_get_one_value():
    def slowly():
        time.sleep(0.02)
        return Thing()

    result = Thing()
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: kept_with(result, "figure", slowly), range(4)))) == 1


def test_a_result_keeps_only_its_latest_values():
    result = Thing()
    made = [weakref.ref(kept_with(result, key, Thing)) for key in range(100)]
    assert made[0]() is None and made[-1]() is not None
