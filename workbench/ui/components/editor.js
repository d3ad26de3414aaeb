const PAUSE = 450; // Milliseconds without typing before the text is sent.
// Laying out a long text freezes the page. Past either limit, the editor shows one part of it at a time.
const LONG = { characters: 60_000, lines: 3_000 };
const PART = { characters: 10_000, lines: 300 };
const LAST_PART = { characters: 20_000, lines: 600 }; // Larger, so that no part is a short remainder.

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

// Where a stretch of at most `size` ends: at the end of a line if one is near, and never inside a character.
function endOf(text, start, size) {
  const stretch = text.slice(start, start + size.characters);
  const lines = stretch.split("\n", size.lines + 1);
  if (lines.length <= size.lines && start + stretch.length === text.length) return text.length;
  const wholeLines = lines.slice(0, -1).join("\n").length;
  if (lines.length > size.lines || wholeLines > size.characters / 2) return start + wholeLines;
  return start + stretch.replace(/[\ud800-\udbff]$/, "").length;
}

// The start and end of each part. A line break between two parts belongs to neither.
function partsOf(text) {
  if (endOf(text, 0, LONG) === text.length) return [[0, text.length]];
  const parts = [];
  for (let start = 0, end = 0; end < text.length; start = end + (text[end] === "\n")) {
    end = endOf(text, start, LAST_PART) === text.length ? text.length : endOf(text, start, PART);
    parts.push([start, end]);
  }
  return parts;
}

function mount(root) {
  const [label, frame, pager, copy, area] = root.querySelectorAll("label, .frame, .pager, pre, textarea");
  const [position, back, forward] = pager.children;
  const sent = new Map(); // The text of each sent edit by id, until the server confirms a later one.
  let data = {}, report, timer, isDirty = false, awaited = null, heldLink = null;
  let before = "", after = ""; // The text on each side of the part that the textarea holds.
  let replaced = null; // The text before the last edit, if the browser's own undo does not know that edit.
  let typedAfter = null; // How often the recipe's file had been loaded when the unsent typing began.
  const wholeText = () => before + area.value + after;

  // Show the part that has the position `caret`.
  function show(text, caret = 0) {
    text = text.replace(/\r\n?/g, "\n"); // As a textarea does.
    const parts = partsOf(text);
    const index = parts.findLastIndex(([start]) => start <= caret);
    const [start, end] = parts[index];
    [before, area.value, after] = [text.slice(0, start), text.slice(start, end), text.slice(end)];
    area.setSelectionRange(caret - start, caret - start);
    copy.style.counterReset = `line ${before.split("\n").length - 1}`;
    pager.hidden = parts.length === 1;
    position.textContent = `A long text: part ${index + 1} of ${parts.length}`;
    [back.ariaDisabled, forward.ariaDisabled] = [!before, !after];
    paint();
  }

  function turn(by) {
    const text = wholeText(), parts = partsOf(text);
    const part = parts[parts.findLastIndex(([start]) => start <= before.length) + by];
    if (!part) return;
    show(text, part[0]);
    frame.scrollTop = 0;
  }
  back.onclick = () => turn(-1);
  forward.onclick = () => turn(1);

  function paint() {
    const lines = area.value.split("\n");
    const rows = [...copy.children];
    lines.forEach((line, index) => {
      if (!rows[index]) copy.append(colour(line, data.language));
      else if (rows[index].source !== data.language + line) rows[index].replaceWith(colour(line, data.language));
    });
    rows.slice(lines.length).forEach((row) => row.remove());
    area.scrollTop &&= 0;
  }

  function send() {
    clearTimeout(timer);
    if (!isDirty) return;
    isDirty = false;
    awaited = Math.random().toString(36).slice(2);
    sent.set(awaited, wholeText());
    (window.wbSentEdits ??= new Map()).set(data.name, { id: awaited, area }); // For the copy button.
    report("edit", { id: awaited, text: wholeText(), session: data.session, fileLoads: typedAfter ?? data.fileLoads });
    typedAfter = null;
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
    const unsent = { text: wholeText(), bases: [data.text, ...sent.values()] };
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
    show(unsent.text);
    isDirty = true;
    timer = setTimeout(send);
  }

  function edited(isPaste) {
    typedAfter ??= data.fileLoads;
    isDirty = true;
    clearTimeout(timer);
    if (isPaste) send();
    else timer = setTimeout(send, PAUSE);
  }

  // Selecting all of a part selects the whole text, so that a paste replaces it and a copy has all of it.
  const isAllSelected = () => !pager.hidden && area.value && area.selectionEnd - area.selectionStart === area.value.length;

  function replaceSelection(added) {
    replaced = wholeText();
    const { selectionStart, selectionEnd } = area;
    const [start, end] = isAllSelected() ? [0, replaced.length] : [before.length + selectionStart, before.length + selectionEnd];
    const isLong = partsOf(added).length > 1;
    show(replaced.slice(0, start) + added + replaced.slice(end), isLong ? start : start + added.length);
    edited(added.length > 1);
  }

  area.onbeforeinput = (event) => {
    const added = event.data ?? "";
    if (!event.cancelable || !/^(insert(Text|FromPaste)|delete(Content|Word))/.test(event.inputType)) return;
    if (!isAllSelected() && partsOf(added).length === 1) return;
    event.preventDefault();
    replaceSelection(added);
  };
  area.oncopy = area.oncut = (event) => {
    if (!isAllSelected()) return;
    event.preventDefault();
    event.clipboardData.setData("text/plain", wholeText());
    if (event.type === "cut") replaceSelection("");
  };
  area.oninput = (event) => {
    replaced = null;
    edited(event.inputType === "insertFromPaste");
    if (partsOf(area.value).length > 1) show(wholeText(), before.length + area.selectionEnd);
    else paint();
  };
  area.onblur = send;
  area.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.ctrlKey || event.metaKey) {
      if (event.key === "Enter") send();
      if (event.key === "z" && replaced !== null) {
        event.preventDefault();
        show(replaced);
        replaced = null;
        edited(true);
      }
      return;
    }
    // Streamlit cannot see into the shadow root, and would take plain keys for its own shortcuts.
    event.stopPropagation();
    if (event.key === "Enter" && data.language !== "text") {
      const typed = area.value.slice(0, area.selectionStart);
      const indent = typed.slice(typed.lastIndexOf("\n") + 1).match(/^ */)[0];
      // Unlike setting the value, this keeps the undo history.
      if (indent && document.execCommand("insertText", false, "\n" + indent)) event.preventDefault();
    }
  };

  function update(next, setStateValue) {
    const previous = data, isFirst = !report;
    [data, report] = [next, setStateValue];
    const isEcho = sent.get(next.seen) === next.text;
    const isUnconfirmed = isDirty || awaited !== null;
    const isRestart = !isFirst && next.session !== previous.session;
    // Typing goes on over a change to the recipe's file. The server then asks which version to keep.
    const isOvertaken = isUnconfirmed && !isRestart && next.fileLoads > previous.fileLoads;
    if (isRestart) {
      window.wbSentEdits?.delete(next.name);
      awaited = typedAfter = null;
    }
    if (isRestart && isUnconfirmed && [previous.text, ...sent.values()].includes(next.text)) {
      edited(false); // It was typed while the app was down, over the text that the app still has.
    } else if (!isEcho && !isOvertaken && (isRestart || next.text !== previous.text || next.seen !== previous.seen)) {
      if (next.text !== wholeText()) show(next.text);
      [isDirty, replaced, typedAfter] = [false, null, null];
      sent.clear();
    }
    for (const id of isEcho ? sent.keys() : []) {
      if (id === next.seen) break;
      sent.delete(id);
    }
    if (next.height !== previous.height) frame.style.height = next.height;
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
