"""Each test of the page runs in both browsers."""

import itertools

import pytest

import profedit
from support.browsers import DESKTOP, PHONE, Browser


@pytest.fixture(scope="session", params=["chrome", "firefox"])
def page(request):
    started = Browser(request.param)
    yield started
    started.close()


@pytest.fixture(params=[DESKTOP, PHONE])
def width(request):
    return request.param


@pytest.fixture
def show(page, tmp_path):
    """Save a profile and open it."""
    numbers = itertools.count()

    def open_page(profile, place="", width=DESKTOP, **options):
        path = tmp_path / f"report{next(numbers)}.html"
        profedit.save(profile, path, **{"notes": profedit.Notes()} | options)
        return page.open(path, place, width)

    return open_page
