import pytest


@pytest.fixture(scope="module", autouse=True)
def _without_samples(no_sample_images):
    """Each comparison of two states lists every image."""
