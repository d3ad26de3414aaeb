r"""Decides whether `\t` or `\n` in a string is an escape, or the start of `\times` or of a folder's name.

The question arises only in a string that also has an invalid escape such as `\alpha` or `\Users`, which
shows that the model did not escape its backslashes.
"""

import re

_ESCAPE = re.compile(
    r"""\\(?:(?P<valid>[bfnrt]|u[0-9a-fA-F]{4})|(?P<harmless>["'/])|(?P<double>\\)|.?)""", re.DOTALL
)
_PATH = re.compile(
    r"(?<![^\W_])[A-Za-z]:\\|\A(?:\\\\\w|\.{1,2}\\|~\\|%\w++%\\|HK[A-Z_]++\\"
    r"|[\w.-]{2,}+(?:\\[\w.-]{2,}+){2,}+\Z"
    r"|[\w .-]*+(?:\\[\w .-]++)++(?:(?<=\.\w\w)|(?<=\.\w{3})|(?<=\.\w{4}))\Z)"
)
_COMMANDS = (
    "alpha gamma delta epsilon zeta eta iota kappa lambda mu xi pi sigma upsilon phi chi psi omega Gamma "
    "Delta Theta Lambda Sigma Phi Omega sqrt sum prod int lim log ln exp sin cos cdot cdots ldots div pm "
    "le leq ge geq approx equiv infty partial left in cup cap circ quad"
)
# These begin with a letter that makes a valid escape. So does any longer word after \b, \f, \r or \t.
_LOOK_LIKE_ESCAPES = "to rm nu nabla ne neq neg not notin ni nleq ngeq nmid newline"
_LATEX = re.compile(
    rf"\\(?:[(\[]|[A-Za-z]{{2,}}+\{{|(?:{_COMMANDS.replace(' ', '|')})(?![A-Za-z]))"
    r"|\$[^$\\]{0,200}+\\[A-Za-z]{2}"
)
_COMMAND = re.compile(
    rf"\\(?:[bf][a-z]|[rt][a-z]{{2}}|[a-z]{{2,}}+\{{|(?:{_LOOK_LIKE_ESCAPES.replace(' ', '|')})(?![A-Za-z]))"
)
_FOLDER = re.compile(r"(?:(?<![.,;!?\s])|(?<=\A\.)|(?<=\.\.))\\(?![nrt](?:\\[nrt]|\s|\Z|[A-Z][a-z]))")
_BROKEN_UNICODE = re.compile(r"(?<!\\)(?:\\\\)*+\\u(?![0-9a-fA-F]{4}|[g-z][a-z]++(?![0-9]))")


def literal_backslashes(content: str) -> set[int] | None:
    r"""The offsets of the backslashes that are part of the text, if the string is LaTeX or a Windows path.

    Empty for any other string. None if no reading is safe: the string has both kinds of `\n`, or a broken
    `\u` escape, which has lost a part of a character.
    """
    escapes = list(_ESCAPE.finditer(content))
    invalid = [escape for escape in escapes if not escape.lastgroup]
    if not invalid:
        return set()
    path = _PATH.search(content)
    if not path and not _LATEX.search(content):
        return None if _BROKEN_UNICODE.search(content) else set()
    if path and any(map(str.isspace, content.rpartition("\\_")[0])):
        return None  # After a space, \_ may be a folder or Markdown's escape for an underscore.
    literal, escaping = {escape.start() for escape in invalid}, False
    if any(re.match(r"\\u[0-9a-fA-F]{0,2}[0-9]", content[at : at + 5]) for at in literal):
        return None
    for escape in escapes:
        at = escape.start()
        if escape["double"] and (at == 0 if path else not content[at + 2 : at + 3].isalpha()):
            literal.add(at)  # The start of \\server\share, or LaTeX's line break.
        elif escape["valid"] and len(escape["valid"]) == 1:
            if (at >= path.start() and _FOLDER.match(content, at)) if path else _COMMAND.match(content, at):
                literal.add(at)
            else:
                escaping = True
    has_literal_escape = any(escape["valid"] and escape.start() in literal for escape in escapes)
    return None if escaping and has_literal_escape else literal
