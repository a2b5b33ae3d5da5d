"""Writing measured figures into the manual, so that nobody copies them by hand."""

import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def markdown(cells, corner=""):
    """Turn a DataFrame into a Markdown table, with `corner` above its index."""
    rows = [[corner, *cells.columns], ["---", *["--:"] * cells.shape[1]], *cells.fillna("").itertuples()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def rewrite_blocks(page, blocks):
    """Put each text between its `<!-- name -->` and the next `<!-- end -->`, and print it.

    Args:
        page: A file's path, from `docs/`.
        blocks: The text of each name.
    """
    text = (DOCS / page).read_text("utf-8")
    for name, content in blocks.items():
        print(content, end="\n\n", flush=True)
        before, opening, rest = text.partition(f"<!-- {name} -->\n")
        if not opening or opening in rest:
            sys.exit(f"{page} must have one block named {name!r}.")
        text = f"{before}{opening}\n{content}\n\n<!-- end -->{rest.split('<!-- end -->', 1)[1]}"
    (DOCS / page).write_text(text, "utf-8")
