"""What a user does on the Playground, for the `AppTest` tests."""

import html
import re

from tests.support.app import text_of
from workbench.recipes.recipe import Recipe

SCORE = """\
format: 1
name: score
prompt:
  instructions: Score the text.
schema:
  type: object
  properties: {score: {type: integer, maximum: 10}}
  required: [score]
inputs:
  - input: Some text.
"""


def upload(tab, recipe=SCORE):
    return tab.click("New or open").upload("A recipe as YAML", recipe.encode(), "recipe.yaml")


def open_recipe(tab, name):
    return tab.click("New or open").click(name)


def go_live(tab, url, *, key=None, model="scripted"):
    tab.set("Provider", "Base URL").set("Base URL", url)
    if key:
        tab.set("API key", key)
    return tab.set("Model", model)


def start(tab, server, *, recipe=SCORE, runs=1, key=None):
    """Open a small recipe, connected to the scripted server."""
    server.default = '{"score": 7}'
    return go_live(upload(tab, recipe), server.url, key=key).set("Runs", runs)


def outcomes(tab):
    """Of the open input's runs."""
    for pills in tab.app.get("button_group"):
        if pills.label == "Runs":
            return [option.split()[-1] for option in pills.options]
    return re.findall(r'class="wb-verdict wb-(\w+)"', tab.html)[:1]


def send(tab, button="Send"):
    """Press Send, wait for the runs to end, and return the open input's outcomes."""
    tab.click(button)
    tab.until(lambda: not tab.widget("Send").disabled)
    return outcomes(tab)


def add_lines(tab, lines):
    """Make these the inputs."""
    tab.click("Add inputs").click("Remove all inputs")
    if lines:
        tab.click("Add inputs").write("Or type or paste", "\n".join(lines)).click("Add each line as an input")
    return tab


def drop_files(tab, files):
    uploads = [(name, content, "application/octet-stream") for name, content in files.items()]
    tab.widget("Drop documents", ("file_uploader",)).set_value(uploads)
    return tab.rerun()


def compare(tab, *, model="", temperature=None):
    tab.click("Compare").set("Other temperature", temperature)
    return (tab.set("Other model", model) if model else tab).click("Add")


def grid(tab):
    """The grid's text: its header, and then a list for each row."""
    rows = re.findall(r"<tr>(.*?)</tr>", tab.component("Grid")[1]["html"], flags=re.DOTALL)
    return [
        [text_of(cell) for cell in re.findall(r"<t[hd]\b.*?</t[hd]>", row, flags=re.DOTALL)] for row in rows
    ]


def press_in_grid(tab, starting):
    """Press the first button whose value starts like this, such as "use - v2"."""
    values = map(html.unescape, re.findall(r'value="(.*?)"', tab.component("Grid")[1]["html"]))
    return tab.trigger("Grid", "open", next(value for value in values if re.match(starting, value)))


def refusal(tab):
    """Press Send, and return the message that says why nothing was sent."""
    message = tab.click("Send").toasts[-1]
    assert message.startswith("Nothing was sent")
    return message


def downloaded(tab):
    return Recipe.from_yaml(tab.open("Save").download("Download as YAML").decode())
