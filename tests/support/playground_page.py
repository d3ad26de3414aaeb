"""What a user does on the Playground, for the `AppTest` tests."""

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


def outcomes(tab, batch="Latest"):
    keys = [button.key for button in tab.app.button if (button.key or "").startswith("pg-run-")]
    return [key.split("-")[2] for key in keys if key.split("-")[4] == batch]


def send(tab):
    """Press Send, wait for the batch to end, and return its outcomes."""
    tab.workspace.playground.last_sent = None  # Or two quick sends would count as a double click.
    tab.click("Send")
    tab.until(lambda: not tab.widget("Send").disabled)
    return outcomes(tab)


def refusal(tab):
    """Press Send, and return the message that says why nothing was sent."""
    message = tab.click("Send").toasts[-1]
    assert message.startswith("Nothing was sent")
    return message


def downloaded(tab):
    return Recipe.from_yaml(tab.open("Save").download("Download as YAML").decode())
