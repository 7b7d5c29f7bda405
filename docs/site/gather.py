"""Lay the site's pages out in `build/pages` as in the repository, so that the same links work."""

import re
import shutil
from pathlib import Path

from nbconvert import MarkdownExporter
from reference import read_modules, reference_page
from tables import refresh_tables

PAGES, TUTORIAL = Path("build/pages"), Path("examples/tutorial.ipynb")
_LINK_TO_A_SOURCE = re.compile(r"(?<=\]\()(?!http)[^)#]+\.(?:py|txt|ipynb)(?=\))")


def write(path: Path, content: bytes) -> None:
    (PAGES / path).parent.mkdir(parents=True, exist_ok=True)
    (PAGES / path).write_bytes(content)


def add_page(path: Path, text: str) -> None:
    """Each source that it links to becomes a page too."""
    write(path, _LINK_TO_A_SOURCE.sub(r"\g<0>.md", text).encode())
    for link in _LINK_TO_A_SOURCE.findall(text):
        if (source := path.parent / link).suffix != ".ipynb":
            code = f"````{source.suffix[1:]}\n{source.read_text('utf-8')}````"
            page = f"---\nsearch: {{exclude: true}}\n---\n# `{source.name}`\n\n{code}"
            write(Path(f"{source}.md"), page.encode())


if __name__ == "__main__":
    modules = read_modules()
    if stale := [str(page) for page in Path("docs").glob("*.md") if refresh_tables(page, modules)]:
        raise SystemExit(f"The tables of {', '.join(stale)} were out of date. Commit the new ones.")
    shutil.rmtree(PAGES, ignore_errors=True)
    for folder in ("docs/images", "docs/data"):
        shutil.copytree(folder, PAGES / folder)
    shutil.copy("docs/site/phone.css", PAGES)
    shutil.copy("CITATION.cff", PAGES)
    for page in (*Path().glob("*.md"), *Path("docs").rglob("*.md")):
        add_page(page, page.read_text("utf-8"))
    tutorial, extras = MarkdownExporter().from_filename(str(TUTORIAL))
    download = f'<a href="{TUTORIAL.name}" download class="md-button">Download this notebook</a>'
    add_page(Path(f"{TUTORIAL}.md"), tutorial.replace("\n\n", f"\n\n{download}\n\n", 1))
    write(TUTORIAL, TUTORIAL.read_bytes())
    for name, picture in extras["outputs"].items():
        write(TUTORIAL.parent / name, picture)
    add_page(Path("reference.md"), reference_page(modules))
