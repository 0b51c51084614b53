"""Attaching a file to a case in the web app, and how it is served."""

import html
import re

import pytest

from promptgauge.suites.suites import Suites
from tests.support.pictures import PDF, SVG, picture


@pytest.fixture
def files(pro):
    suite = pro.suite(cases=1)
    case = Suites(pro.backend, pro.account).cases(suite.rpartition("/")[2]).items[0]
    return f"{suite}/cases/{case.id}/files"


def attach(visitor, files, content, variable="photo"):
    return visitor.post(files, data={"variable": variable}, files={"file": ("upload.png", content, "image/png")})


def addresses(page):
    return re.findall(r'"(/app/evals/\w+/attachments/[^"]+)"', html.unescape(page.text))


def test_an_image_is_shown_as_a_thumbnail_and_served_as_what_its_bytes_are(pro, files):
    whole, small = map(pro.get, addresses(attach(pro, files, jpeg := picture(kind="JPEG"))))

    assert (whole.headers["content-type"], whole.content) == ("image/jpeg", jpeg)
    assert (whole.headers["x-content-type-options"], len(small.content) < len(jpeg)) == ("nosniff", True)
    assert addresses(pro.post(f"{files}/remove", data={"remove": "photo"})) == []


def test_a_pdf_is_only_a_download(pro, files):
    [address] = addresses(attach(pro, files, PDF))

    reply = pro.get(address)

    assert (reply.headers["content-type"], reply.content) == ("application/pdf", PDF)
    assert reply.headers["content-disposition"].startswith("attachment;")
    assert pro.get(f"{address}/thumbnail").status_code == 404


@pytest.mark.parametrize(
    ("content", "variable", "cause"),
    [
        (SVG, "photo", "upload.png is an SVG"),
        (picture() + bytes(3 << 20), "photo", "larger than 3 MB"),
        (picture(), "input", "Name the variable"),
    ],
    ids=["svg", "large", "input"],
)
def test_a_refused_file_is_explained_and_not_attached(pro, files, content, variable, cause):
    reply = attach(pro, files, content, variable)

    assert (reply.status_code, cause in reply.text, addresses(reply)) == (400, True, [])


def test_compare_shows_a_moved_cases_image(pro, files, fake):
    suite, shown = files.partition("/cases/")[0], addresses(attach(pro, files, picture()))
    fake.script("no idea", "the question is easy")
    baseline, candidate = (pro.run(suite, "a/b").rpartition("/")[2] for _ in range(2))

    page = pro.get("/app/compare", params={"baseline": baseline, "candidate": candidate})

    assert (addresses(page), len(shown)) == (shown, 2)
