import pytest

from tests.support.links import broken_links
from tests.support.manual import follow
from tests.support.programs import ROOT


@pytest.mark.parametrize(
    "page",
    [
        "docs/tutorial.md",
        "docs/writing-a-policy.md",
        "docs/writing-a-scheduler.md",
        "docs/python.md",
        "docs/search.md",
        "docs/slurm-jobs.md",
    ],
)
def test_a_pages_commands_and_code_run_and_print_what_it_shows(page, tmp_path):
    follow(ROOT / page, tmp_path)


def test_the_readme_does_too(tmp_path):
    follow(ROOT / "README.md", tmp_path)


@pytest.mark.long
def test_so_does_the_tutorial_on_a_real_log(tmp_path, test_data):
    (tmp_path / "KTH-SP2.swf.gz").symlink_to(test_data / "swf/KTH-SP2.swf.gz")
    follow(ROOT / "docs/purchase-tutorial.md", tmp_path)


@pytest.mark.long
def test_so_does_the_tutorial_on_training(tmp_path):
    follow(ROOT / "docs/training-tutorial.md", tmp_path)


BROKEN = {
    "command": ("```sh\nfalse\ntrue\n```", "line 1: status 1"),
    "code": ("```python\nx = 0\n```\n```python\n1 / x\n```", "(?s)line 5.*ZeroDivisionError"),
    "output": ("```sh\necho 12\n```\n<!-- output -->\n```text\n1\n```", "line 5: shows"),
    "nothing run": ("<!-- not run: why -->\n```sh\ntrue\n```", "no block to run"),
}


@pytest.mark.parametrize(("text", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_page_is_caught(text, message, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=message):
        follow(tmp_path / "page.md", tmp_path)


def test_every_link_leads_to_a_file_and_a_heading():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
    assert {page.name: broken for page in pages if (broken := broken_links(page))} == {}


def test_a_broken_link_is_caught(tmp_path):
    (tmp_path / "other.md").write_text("# The `--set` flag\n## JSON\n## JSON\n```sh\n# code\n```\n")
    sound = ["other.md", "other.md#the---set-flag", "other.md#json-1", "#top", ".", "https://a.b"]
    broken = ["gone.md", "gone.md#top", "other.md#top", "other.md#code", "#json"]
    links = "".join(f"[a\nlink]({target})\n" for target in sound + broken)
    (tmp_path / "page.md").write_text(f"# Top\n{links}`f[0](x)` ![an image](gone.png)\n")
    assert broken_links(tmp_path / "page.md") == [*broken, "gone.png"]
