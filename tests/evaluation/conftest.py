import json

import pytest

RECIPE = """
name: weather
prompt: {instructions: Extract the city.}
schema:
  type: object
  properties:
    city: {type: [string, "null"]}
    day: {enum: [today, tomorrow, null]}
retry: {attempts: 1}
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Works in an empty folder with weather.yaml, and writes text, or rows as JSON Lines."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return name

    write("weather.yaml", RECIPE)
    return write
