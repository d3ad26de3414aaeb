"""From a log to what goes wrong in it, on the Failures page."""

from workbench.ui.components.messages import caption
from workbench.ui.components.session import workspace
from workbench.ui.navigation import go_to
from workbench.ui.start.given_file import ask_for_file
from workbench.ui.start.ways import close
from workbench.ui.workspace.user_file import UserFile


def show() -> None:
    caption(
        "Any table with a column of replies, a provider's responses or batch file, or an export of a tracing "
        "tool such as Langfuse or LangSmith. No model is called."
    )
    ask_for_file("log", workspace().start.bind("log_text"), '{"input": "…", "text": "the reply"}', _open)


def _open(file: UserFile) -> None:
    workspace().failures.import_log(file)
    workspace().start.log_text = ""
    close()
    go_to("failures")
