"""The differential flame graph as SVG, in a real browser."""

import pytest

MARKUP = "<img src=x onerror=alert(1)></script>"


@pytest.fixture
def opened(browser, cli, tmp_path):
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    (tmp_path / "a").write_text(f"main;same 600\nmain;{MARKUP} 300\nmain;old 100\n")
    (tmp_path / "b").write_text(f"main;same 600\nmain;{MARKUP} 900\nmain;fresh 50\n")

    def open_page(name):
        flags = "--fail-above", 10, "-o", tmp_path / name
        assert cli("diff", tmp_path / "a", tmp_path / "b", *flags).status == 3
        page.goto((tmp_path / name).as_uri())
        return page

    yield open_page
    page.close()
    assert trouble == []


def test_the_picture_colours_each_path_as_its_legend_says(opened):
    legend = opened("diff.svg").evaluate(
        """() => Object.fromEntries([...document.querySelectorAll("#boxes svg")].map((box) => [
          box.firstChild.textContent.split("\\n")[0],
          document.querySelector(`g > rect.${box.children[1].classList[0]} + text`).textContent,
        ]))"""
    )
    assert legend == {
        **dict.fromkeys(["(all)", "main", MARKUP], "+50% or more"),
        "same": "within 5%",
        "old": "gone",
        "fresh": "new",
    }
