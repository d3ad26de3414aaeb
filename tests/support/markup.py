"""Read rendered HTML back, as a browser would."""

from html.parser import HTMLParser

HOSTILE = (
    '"\'><script>window.ran=1</script><img src="http://fetched.invalid/a.png" onerror="window.ran=1"> '
    "![a](http://fetched.invalid/b.png) [b](http://fetched.invalid/) {{ 7*7 }} :red[c] $d$ **e** </style>"
)


class Markup(HTMLParser):
    """`elements` holds each element's tag, attributes and text, in document order."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._open, self.text = [], [], ""
        self.feed(html)
        assert not self._open, f"<{self._open[-1]['tag']}> is never closed"

    def handle_starttag(self, tag, attrs):
        self.elements.append({"tag": tag, "text": "", **dict(attrs)})
        if tag not in ("col", "input", "meta"):
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()["tag"] == tag

    def handle_data(self, data):
        self.text += data
        for element in self._open:
            element["text"] += data

    def texts(self, name):
        """The text of each element with this tag or class."""
        return [e["text"] for e in self.elements if name == e["tag"] or name in e.get("class", "").split()]

    def is_inert(self):
        """Whether nothing in it could run or fetch."""
        return not any(
            element["tag"] in ("script", "img", "a", "iframe", "link")
            or any(name in ("src", "href") or name.startswith("on") for name in element)
            for element in self.elements
        )
