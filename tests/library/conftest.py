import pytest

from tests.library.streets import street, trained


@pytest.fixture(scope="package")
def panel():
    return street(50)


@pytest.fixture(scope="package")
def model(panel):
    """Trained on the first 30 days."""
    return trained(panel.between(0, 30 * 96))
