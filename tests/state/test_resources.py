"""After any change, a crash and a restart leave every Describe answer as it was."""

import pytest

from moto_kwok import mock_kwok
from tests.state.describe import describe
from tests.state.stories import STORIES


@pytest.mark.parametrize("name", STORIES)
def test_every_change_outlives_a_crash(name, aws, state, as_after_a_crash):
    tell, services = STORIES[name]
    with mock_kwok(state=state) as kwok:
        crashes = [(what, as_after_a_crash(), describe(aws, services)) for what in tell(aws, kwok)]

    for what, crashed, before in crashes:
        with mock_kwok(state=crashed):
            assert describe(aws, services) == before, f"after {what}"

    with mock_kwok(state=crashed):  # what the restored run wrote is as good as what it read
        assert describe(aws, services) == before
