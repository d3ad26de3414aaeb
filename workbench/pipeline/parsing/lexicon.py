"""Regular-expression fragments shared by the JSON reader. Look-aheads are bounded to keep it linear."""

import re

INVISIBLE = "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\u00ad"
DOUBLE_QUOTES = '"“”„＂'
SINGLE_QUOTES = "'‘’"
QUOTES = DOUBLE_QUOTES + SINGLE_QUOTES

SPACE = rf"[\s{INVISIBLE}]"
COMMA = "[,，、]"
COLON = "[:：]"
CLOSER = r"[}\]｝］]"
OPENER = r"[{\[｛［]"
NUMBER = r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?"
STRING = r'"(?:[^"\\]++|\\.)*+"'
ELLIPSIS = r"(?:\.{3,}+|…++)"

# `#` needs a space after it, or the colour in `[#fff, #000]` would be removed as a comment.
LINE_COMMENT = r"(?://|\#(?=[\s#]))"
_COMMENT = rf"{LINE_COMMENT}[^\n]{{0,500}}+|/\*[\s\S]{{0,500}}?\*/"
SPELLED_SPACE = r"\\[nrt]"
BLANK = rf"{SPACE}*+(?:(?:{_COMMENT}|{SPELLED_SPACE}){SPACE}*+){{0,20}}+"

_KEY_WORD = rf"(?:[^\s{INVISIBLE}{QUOTES},，:：{{}}\[\]｛｝［］()<>=;`/\\#*]|\\_|(?<=\w)/(?=\w)){{1,100}}+"
BARE_KEY = rf"{_KEY_WORD}(?:[ ]{_KEY_WORD}){{0,4}}"
QUOTED_KEY = (
    r'(?:"(?:[^"\\\n]|\\.){0,300}+"'
    rf"|[{DOUBLE_QUOTES}][^{DOUBLE_QUOTES}\n]{{0,300}}+[{DOUBLE_QUOTES}]"
    rf"|[{SINGLE_QUOTES}](?:[^{SINGLE_QUOTES}\\\n]|\\.|(?<=\w)['’](?=\w)){{0,300}}+[{SINGLE_QUOTES}])"
)
# A key that lacks its closing quote, as in `"answer: "Sn"`. A JSON value must follow the colon,
# because `"note: hello"` is an ordinary string.
UNCLOSED_KEY = rf'"[\w \-]{{1,100}}+(?=:[ ]*+(?:["{{\[]|(?:{NUMBER}|true|false|null)\s*+[,}}]))'
# As in `**limit**: 5`, `**limit:** 5`, `- "limit": 5`, `\"limit\": 5` and `""limit": 5`.
KEY_MARKS = '*`"\\'
MARKED_KEY = (
    r'(?:(?:[-*•] (?=["*])|[*`]|\\(?="))[*`]{0,2}+"?\w[\w \-]{0,100}+\\?"?[*`]{0,2}+'
    r'|""\w{1,100}+""?|"?(?:\*\*)?\w{1,100}+(?:""|\*\*))'
)
_WHOLE_VALUE = rf'(?:[{{\[]|(?:"[^"\n]{{0,500}}+"|{NUMBER}|true|false|null)\s*+[,}}])'
KEY_WITHOUT_COLON = rf'"\w{{1,100}}+"(?=[ ]*+{_WHOLE_VALUE})'
ANY_KEY = (
    rf'(?:(?:{QUOTED_KEY}|{BARE_KEY}"?|{MARKED_KEY}){BLANK}{COLON}(?!//)|{UNCLOSED_KEY}|{KEY_WITHOUT_COLON})'
)

# Where a value may end without its closing brackets: at the end of the text, of a fence or of a tag.
END = r"(?:\Z|```|~~~|</[\w:|-]{1,40}>(?!\")|<[|｜]|<(?:end_of_turn|eos)>|\[/[A-Z_]{1,20}\])"
END_TOKEN = r"(?:<[|｜][^<>\n]{1,30}[|｜]>|<end_of_turn>|<eos>|</s>)"
# Final sentences, such as "Hope this helps!", with no quotes, brackets or keys in them.
SIGN_OFF = r"[ \t\r]*+\n\s*+(?![a-z]|[^\n:：]{0,40}+[:：])[^\W\d_][^\"{}\[\]]{3,1000}(?<=[.!?。！？])\s*+\Z"

AT_END = re.compile(END)
AT_KEY = re.compile(ANY_KEY)

_NESTING = dict.fromkeys("{[(｛［", 1) | dict.fromkeys("}])｝］", -1)


def nesting(token: str) -> int:
    """How a token changes the number of open brackets."""
    return _NESTING.get(token, 0)
