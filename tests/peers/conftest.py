import pytest


@pytest.fixture(autouse=True)
def no_network():
    """In place of the other tests' guard: these download from the Hugging Face hub."""
