const PAUSE = 450; // Milliseconds without typing before the text is sent.
const LONG = 60_000; // Past this many characters, colouring would make typing lag.
const HUGE = 250_000; // Past this many, line wrapping would make it lag too.

const STRING = String.raw`"(?:[^"\\]|\\.)*"|(?<!\w)'(?:[^'\\]|\\.)*'`;
const NUMBER = String.raw`(?<![\w.-])-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?(?![\w-])`;
const VARIABLE = String.raw`\{\{[^{}]*\}\}|\{%[^%]*%\}`;
const HASH = String.raw`(?<!\S)#.*`;
const grammar = (tokens) =>
  new RegExp(Object.entries(tokens).map(([name, source]) => `(?<${name}>${source})`).join("|"), "g");
const GRAMMARS = {
  json: grammar({
    key: String.raw`(?:${STRING})(?=\s*:)`,
    string: STRING,
    comment: String.raw`(?<!\S)//.*|^\x60{3}.*`,
    number: NUMBER,
    word: String.raw`\b(?:true|false|null)\b`,
  }),
  yaml: grammar({
    key: String.raw`(?:${STRING})(?=\s*:)|(?<=^[ -]{0,80}|[{,] ?)[\w$\u00c0-\uffff][\w$.\u00c0-\uffff-]*(?=:(?: |$))`,
    string: STRING,
    comment: HASH,
    number: NUMBER,
    word: String.raw`\b(?:true|false|null)\b|${VARIABLE}`,
  }),
  python: grammar({
    string: STRING,
    comment: HASH,
    number: NUMBER,
    word: String.raw`\b(?:class|def|from|import|as|return|if|else|for|in|not|and|or|with|await|async|None|True|False)\b`,
    key: String.raw`\b(?:[A-Z]\w*|str|int|float|bool|list|dict)\b`,
  }),
  text: grammar({ word: VARIABLE }),
};

function colour(line, language) {
  const row = document.createElement("div");
  let end = 0;
  for (const match of line.matchAll(GRAMMARS[language])) {
    const token = document.createElement("span");
    token.className = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    token.textContent = match[0];
    row.append(line.slice(end, match.index), token);
    end = match.index + match[0].length;
  }
  row.append(line.slice(end));
  row.source = language + line;
  return row;
}

function mount(root) {
  const [label, frame, copy, area] = root.querySelectorAll("label, .frame, pre, textarea");
  const sent = new Map(); // The text of each sent edit by id, until the server confirms a later one.
  let data = {}, report, timer, isDirty = false, awaited = null, heldLink = null;

  function paint() {
    const { value } = area;
    frame.classList.toggle("long", value.length > LONG);
    frame.classList.toggle("huge", value.length > HUGE);
    const lines = value.length > LONG ? [] : value.split("\n");
    const rows = [...copy.children];
    lines.forEach((line, index) => {
      if (!rows[index]) copy.append(colour(line, data.language));
      else if (rows[index].source !== data.language + line) rows[index].replaceWith(colour(line, data.language));
    });
    rows.slice(lines.length).forEach((row) => row.remove());
    area.scrollTop &&= lines.length ? 0 : area.scrollTop;
  }

  function send() {
    clearTimeout(timer);
    if (!isDirty) return;
    isDirty = false;
    awaited = Math.random().toString(36).slice(2);
    sent.set(awaited, area.value);
    (window.wbSentEdits ??= new Map()).set(data.name, { id: awaited, area }); // For the copy button.
    report("edit", { id: awaited, text: area.value });
  }

  function followLink() {
    const link = heldLink;
    awaited = heldLink = null;
    link?.click();
  }

  // Changing page drops widget values that are still being sent, so delay the link until the edit arrives.
  function holdLink(event) {
    const link = event.target.closest?.("a[href]");
    send();
    if (!link || !awaited) return;
    event.preventDefault();
    event.stopPropagation();
    heldLink = link;
    setTimeout(followLink, 3000);
  }

  // A reload can happen before the server has the last keystrokes, so keep them in sessionStorage.
  function stash() {
    if (!isDirty && !awaited) return;
    const unsent = { text: area.value, bases: [data.text, ...sent.values()] };
    try {
      sessionStorage.setItem(`unsent-${data.name}`, JSON.stringify(unsent));
    } catch {} // Storage is full or disabled.
  }

  function unstash() {
    let unsent;
    try {
      unsent = JSON.parse(sessionStorage.getItem(`unsent-${data.name}`));
      sessionStorage.removeItem(`unsent-${data.name}`);
    } catch {}
    if (!unsent?.bases.includes(data.text)) return; // The text has been replaced since.
    area.value = unsent.text;
    isDirty = true;
    timer = setTimeout(send);
  }

  area.oninput = (event) => {
    isDirty = true;
    clearTimeout(timer);
    if (event.inputType === "insertFromPaste") send();
    else timer = setTimeout(send, PAUSE);
    paint();
  };
  area.onblur = send;
  area.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.ctrlKey || event.metaKey) {
      if (event.key === "Enter") send();
      return;
    }
    // Streamlit cannot see into the shadow root, and would take plain keys for its own shortcuts.
    event.stopPropagation();
    if (event.key === "Enter" && data.language !== "text") {
      const before = area.value.slice(0, area.selectionStart);
      const indent = before.slice(before.lastIndexOf("\n") + 1).match(/^ */)[0];
      // Unlike setting the value, this keeps the undo history.
      if (indent && document.execCommand("insertText", false, "\n" + indent)) event.preventDefault();
    }
  };

  function update(next, setStateValue) {
    const isEcho = sent.get(next.seen) === next.text;
    if (!isEcho && (next.text !== data.text || next.seen !== data.seen)) {
      area.value = next.text;
      isDirty = false;
      sent.clear();
    }
    for (const id of isEcho ? sent.keys() : []) {
      if (id === next.seen) break;
      sent.delete(id);
    }
    if (next.height !== data.height) frame.style.height = next.height;
    const isFirst = !report;
    [data, report] = [next, setStateValue];
    if (isFirst) unstash();
    label.textContent = area.ariaLabel = next.label;
    label.hidden = !next.showLabel;
    area.placeholder = next.placeholder;
    paint();
    if (next.seen === awaited) followLink();
    document.addEventListener("click", holdLink, true);
    window.addEventListener("pagehide", stash);
    return () => {
      document.removeEventListener("click", holdLink, true);
      window.removeEventListener("pagehide", stash);
    };
  }
  return update;
}

// Streamlit calls this again whenever the data changes.
export default ({ data, parentElement, setStateValue }) => {
  const area = parentElement.querySelector("textarea");
  area.update ??= mount(parentElement);
  return area.update(data, setStateValue);
};
