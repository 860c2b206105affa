from moto_kwok.cluster.reconciler.controller import SyncStatus
from moto_kwok.server.history import History
from moto_kwok.simulator.status import Gauges

DAY = 86400


def test_history_keeps_a_day_in_bounded_samples():
    history = History(lambda: Gauges(SyncStatus(3, 0, 0, None), 1.5, 0))
    assert history.last(DAY, 0) == [(0, 3, 1.5)]
    for now in range(0, 2 * DAY, 2):
        history.record(now)

    times = [sample.time for sample in history.last(7 * DAY, 2 * DAY)]
    assert times == sorted(set(times))
    assert (times[0], times[-1]) == (DAY, 2 * DAY)
    assert len(times) < 1900
    assert [2 * DAY - sample.time for sample in history.last(6, 2 * DAY)] == [6, 4, 2, 0]
