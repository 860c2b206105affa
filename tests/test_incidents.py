"""The examples of docs/incidents.md, each as a test of this module."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "incidents.md"

for example in re.finditer(r"```python\n(.*?)```", text := PAGE.read_text(), re.DOTALL):
    lines_before = "\n" * text.count(
        "\n", 0, example.start(1)
    )  # so that a failure names its line on the page
    exec(compile(lines_before + example[1], PAGE, "exec"))
