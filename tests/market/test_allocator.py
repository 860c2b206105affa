"""What holds for every allocation, whatever the strategy."""

import math
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from moto_kwok.market.allocator import PRIORITIZED, SPOT_STRATEGIES, Demand, Limit, Offer, allocate
from moto_kwok.market.decisions import explain
from moto_kwok.market.pool import Pool, Refusal

NO = Refusal("No", "no")
SLACK = 1e-6

offers = st.lists(
    st.builds(
        Offer,
        pool=st.builds(Pool, st.sampled_from("xyz"), st.sampled_from("abc"), st.just("spot")),
        price=st.sampled_from([0.0, 0.1, 0.25, 1.0]),
        weight=st.sampled_from([0.1, 0.5, 1, 1, 3, 8]),
        priority=st.sampled_from([0, 1, math.inf]),
        depth=st.sampled_from([0, 1, 4, 4, math.inf]),
        optional=st.booleans(),
        blocked=st.sampled_from([None, None, None, NO]),
    ),
    min_size=1,
    max_size=8,
)
demands = st.builds(
    Demand,
    target=st.integers(0, 30),
    strategy=st.sampled_from([*SPOT_STRATEGIES, PRIORITIZED]),
    pools=st.integers(0, 4),
    minimum=st.sampled_from([0, 0, 0, 5]),
    budget=st.sampled_from([math.inf, math.inf, 0, 2]),
    single_type=st.booleans(),
    single_zone=st.booleans(),
)


@settings(max_examples=600, derandomize=True, database=None, deadline=None)
@given(offers, demands, st.integers(-2, 60), st.integers(0, 20))
def test_never_over_a_limit_and_never_short_without_a_refusal(offers, demand, quota, addresses):
    def limits_of(offer):
        return [
            Limit(offer, offer.depth, 1, NO),
            Limit("quota", quota, 2, NO),
            Limit(offer.pool.zone, addresses, 1, NO),
        ]

    allocation = allocate(offers, demand, limits_of)
    counts = allocation.counts

    spent = Counter()
    for offer, count in counts.items():
        assert count > 0
        assert not offer.blocked
        spent.update({limit.key: count * limit.cost for limit in limits_of(offer)})
    assert all(spent[limit.key] <= limit.available for offer in counts for limit in limits_of(offer))
    assert sum(offer.price * count for offer, count in counts.items()) <= demand.budget + SLACK
    assert not demand.single_type or len({offer.pool.instance_type for offer in counts}) <= 1
    assert not demand.single_zone or len({offer.pool.zone for offer in counts}) <= 1

    fulfilled = sum(offer.weight * count for offer, count in counts.items())
    assert math.isclose(fulfilled, allocation.fulfilled)
    assert fulfilled == 0 or fulfilled >= demand.minimum - SLACK
    assert not counts or fulfilled < demand.target + max(offer.weight for offer in counts)
    if fulfilled < demand.target - SLACK:
        assert allocation.refusals
        if not (demand.single_type or demand.single_zone or demand.minimum):  # then nothing more would fit
            bill = sum(offer.price * count for offer, count in counts.items())
            for offer in offers:
                exhausted = any(spent[limit.key] + limit.cost > limit.available for limit in limits_of(offer))
                assert offer.blocked or exhausted or bill + offer.price > demand.budget
    assert [verdict.reason.startswith("won") for verdict in explain(allocation, demand)] == [
        o in counts for o in allocation.ranked
    ]
