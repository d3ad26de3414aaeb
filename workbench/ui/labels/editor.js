const KEYS = {
  a: "accept", e: "edit", z: "undo",
  ArrowDown: "next", ArrowUp: "previous", ArrowLeft: "left", ArrowRight: "right", j: "next", k: "previous",
};
const MOVES = ["next", "previous", "left", "right"];
const MODIFIERS = ["Shift", "Control", "Alt", "Meta", "CapsLock"];
const IGNORED = "Keys that were pressed before this input was on screen did nothing. Check it, and press them again.";
const FRAME = `<div class="wb-line wb-label-buttons"></div><p role="alert" class="wb-label-error wb-text"></p>
  <div class="wb-label-panes"></div><p class="wb-line wb-quiet wb-label-keys"><span></span>
  <span>↑ ↓ Tab move · Alt+↓ next marked field · Alt+Enter add a row · Alt+Delete delete it · Esc leave</span></p>`;
const pictures = (window.wbPictures ??= {}); // Shared with pictures.js.

const all = (parent, selector) => [...parent.querySelectorAll(selector)];
const boxIn = (row, column = 0) => row?.querySelectorAll("[data-field]")[column];
const rowsOf = (list) => all(list, "[data-row]");
const keptRows = (list) => rowsOf(list).filter((row) => !row.hasAttribute("data-deleted"));
const positions = (rows) => rows.map((row) => Number(row.dataset.row));

// The form

/** What differs from the form as the server drew it, or null. */
function changesIn(root) {
  const changed = all(root, ".wb-changed").filter((box) => !box.closest("[data-deleted]"));
  const { json, ...texts } = Object.fromEntries(changed.map((box) => [box.dataset.field, box.value]));
  const rows = {};
  for (const list of all(root, "[data-list]")) {
    const kept = positions(keptRows(list));
    if (String(kept) !== list.asDrawn) rows[list.dataset.list] = kept;
    list.querySelector("[data-count]").textContent = `${kept.length} ${kept.length === 1 ? "row" : "rows"}`;
  }
  return changed.length || Object.keys(rows).length ? { json, texts, rows } : null;
}

function restore(root, { json, texts = {}, rows = {} }) {
  for (const list of all(root, "[data-list]")) {
    const drawn = rowsOf(list);
    const usual = positions(drawn.filter((row) => !row.hasAttribute("data-extra")));
    const kept = new Set(rows[list.dataset.list] ?? usual);
    list.asDrawn = String(usual);
    list.nextRow = drawn.length;
    drawn.forEach((row, position) => row.toggleAttribute("data-deleted", !kept.has(position)));
    let above;
    for (const position of kept) above = drawn[position] ?? addRow(list, above, position);
  }
  for (const box of all(root, "[data-field]")) {
    const text = box.dataset.field === "json" ? json : texts[box.dataset.field];
    if (text === undefined) continue;
    box.value = text;
    box.classList.add("wb-changed");
  }
  root.classList.toggle("wb-as-json", json !== undefined);
}

function addRow(list, above, position = list.nextRow) {
  const row = list.querySelector("template").content.firstElementChild.cloneNode(true);
  const depth = JSON.parse(list.dataset.list).length;
  list.nextRow = Math.max(list.nextRow, position + 1);
  row.dataset.row = position;
  row.dataset.new = "";
  for (const box of all(row, "[data-field]")) {
    box.dataset.field = JSON.stringify(JSON.parse(box.dataset.field).with(depth, position));
    box.ariaLabel = box.ariaLabel.replace("[-1]", `[${position}]`);
  }
  list.querySelector(".wb-rows").insertBefore(row, above ? above.nextSibling : (rowsOf(list)[0] ?? null));
  return row;
}

function focusBox(box) {
  box?.focus({ preventScroll: true });
  box?.select();
  box?.scrollIntoView({ block: "nearest" });
}

const markedBoxes = (root) => all(root, "[data-rank]").sort((a, b) => a.dataset.rank - b.dataset.rank);

/** The box above or below: in a table, that of the same column. */
function neighbour(root, box, step) {
  const row = box.closest("[data-row]");
  const next = step > 0 ? row?.nextElementSibling : row?.previousElementSibling;
  if (next?.dataset.row) return boxIn(next, all(row, "[data-field]").indexOf(box));
  const boxes = all(root, "[data-view=fields] [data-field]");
  return boxes[boxes.indexOf(row ? all(row, "[data-field]").at(step > 0 ? -1 : 0) : box) + step];
}

// The document

/** Scroll to the field's place or, if it has none, to its row's. */
function showPlace(root, box) {
  const source = root.querySelector(".wb-source");
  const placed = box?.dataset.at ? box : box?.closest("[data-row]")?.querySelector("[data-at]");
  for (const mark of all(source, ".wb-current")) mark.classList.remove("wb-current");
  root.awaitedPlace = null;
  if (!placed) return;
  const marks = all(source, `[data-place~="${placed.dataset.at}"]`);
  if (placed === box) for (const mark of marks) mark.classList.add("wb-current");
  const page = source.querySelector(`[data-page="${placed.dataset.onPage}"]:empty`);
  if (page) root.awaitedPlace = box;
  const place = (marks[0] ?? page)?.getBoundingClientRect();
  const pane = source.getBoundingClientRect();
  if (!place) return;
  if (place.top < pane.top + 24 || place.bottom > pane.bottom - 24) source.scrollTop += place.top - pane.top - pane.height / 3;
  if (place.left < pane.left || place.right > pane.right) source.scrollLeft += place.left - pane.left - pane.width / 3;
}

function colourMarks(root) {
  for (const box of all(root, "[data-rank][data-at]").slice(0, 200)) {
    for (const mark of all(root, `[data-place~="${box.dataset.at}"]`)) mark.classList.add(box.parentElement.className);
  }
}

/** Put in the pictures that have come, and ask for the others that are in sight. */
function watchPages(root, run) {
  const inSight = new Set();
  let asked, timer;
  pictures.show = () => {
    for (const [number, html] of Object.entries(pictures.sent?.run === run ? pictures.sent.pages : {})) {
      const page = root.querySelector(`[data-page="${number}"]:empty`);
      if (!page) continue;
      page.innerHTML = html;
      colourMarks(root);
      if (root.awaitedPlace?.dataset.onPage === number) showPlace(root, root.awaitedPlace);
    }
    const pages = [...inSight].filter((page) => !page.firstChild).map((page) => Number(page.dataset.page));
    if (!pages.length || !pictures.ask || pictures.sent.run !== run || asked === String(pages)) return;
    asked = String(pages);
    pictures.ask({ run, pages });
  };
  root.observer?.disconnect();
  root.observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) isIntersecting ? inSight.add(target) : inSight.delete(target);
      clearTimeout(timer);
      timer = setTimeout(() => pictures.show(), 60); // Pages that fly past are not drawn.
    },
    { root: root.querySelector(".wb-source"), rootMargin: "50% 0px" },
  );
  for (const page of all(root, "[data-page]")) root.observer.observe(page);
  pictures.show();
}

/** The panes end at the foot of the window. Far down a page, they are as high as the window. */
function fit(root) {
  const panes = root.querySelector(".wb-label-panes");
  const room = innerHeight - Math.max(panes.getBoundingClientRect().top, 110) - 44;
  panes.style.setProperty("--height", `${room < 340 ? innerHeight - 160 : room}px`);
}

export default ({ data, parentElement, setTriggerValue }) => {
  const root = parentElement.querySelector(".wb-labeller");
  const part = (name) => root.querySelector(`.wb-label-${name}`);
  const isJson = () => root.classList.contains("wb-as-json");
  // The browser keeps what is typed, so that it outlasts a step to another input, a reload and a restart.
  const draftKey = `wb-draft ${data.draft}`;
  const remember = () => {
    const changes = changesIn(root);
    root.classList.toggle("wb-typed", changes !== null);
    changes ? sessionStorage.setItem(draftKey, JSON.stringify(changes)) : sessionStorage.removeItem(draftKey);
  };
  const draw = () => {
    const hadFocus = root.contains(document.activeElement);
    part("panes").innerHTML = data.html; // The server has escaped all text in it.
    root.drawn = { draftKey, html: data.html };
    restore(root, JSON.parse(sessionStorage.getItem(draftKey) ?? "{}"));
    remember();
    fit(root);
    colourMarks(root);
    showPlace(root, markedBoxes(root)[0]);
    watchPages(root, data.run);
    // Keys that are being typed elsewhere, as in the prompt, must not start to label.
    const mayFocus = () => data.takesFocus && !document.activeElement.matches("textarea, input:not([type=radio])");
    if (hadFocus || mayFocus()) root.focus({ preventScroll: true });
    // A dialog moves, and takes the focus for itself, as it opens.
    setTimeout(() => {
      fit(root);
      if (mayFocus() && !root.contains(document.activeElement)) root.focus({ preventScroll: true });
    }, 150);
  };

  if (!root.firstChild) root.innerHTML = FRAME;
  if (root.waitingFor && root.waitingFor.id === data.handled) {
    if (root.waitingFor.isSave && !data.error) {
      sessionStorage.removeItem(root.waitingFor.draftKey);
      root.drawn = null;
    }
    root.waitingFor = null;
  }
  if (root.buttons !== data.buttons) {
    if (part("buttons").contains(document.activeElement)) root.focus({ preventScroll: true });
    part("buttons").innerHTML = root.buttons = data.buttons;
  }
  part("error").textContent = data.error;
  part("keys").firstChild.textContent = `Labels are saved in ${data.file}`;
  if (root.drawn?.draftKey !== draftKey || root.drawn.html !== data.html) draw();
  else fit(root);
  root.ariaLabel = data.label;
  root.ariaBusy = Boolean(root.waitingFor);
  root.dataset.run = data.run;

  // Until the server has answered, the next input is not on screen, so further keys are held for it.
  const isWaiting = () => root.waitingFor && Date.now() - root.waitingFor.at < 10000;
  let [isReplaying, hasTyped] = [false, false];
  const ignoreHeld = () => {
    root.held = [];
    part("error").textContent ||= IGNORED;
  };
  const send = (event) => {
    if (isWaiting()) return;
    // Nobody has seen this answer yet, so it is accepted only if the very same was typed.
    if (isReplaying && event.do === "accept" && !hasTyped) return ignoreHeld();
    const id = `${Date.now()}-${Math.random()}`;
    root.waitingFor = { id, draftKey, at: Date.now(), isSave: ["correct", "json"].includes(event.do) };
    root.ariaBusy = true;
    setTriggerValue("event", { ...event, id, run: data.run });
  };
  const save = (name) => {
    const { json, texts, rows } = changesIn(root) ?? {};
    if (json !== undefined) send({ do: "json", text: json });
    else if (texts) send({ do: "correct", texts, rows });
    else if (name === "accept" || !root.querySelector("[data-do=remove]")) send({ do: "accept" });
    else if (data.takesFocus) send({ do: "next" });
    else root.focus();
  };
  const act = (name, target) => {
    const [row, list] = [target.closest("[data-row]"), target.closest("[data-list]")];
    if (name === "toggle") {
      root.classList.toggle("wb-as-json");
      act("edit", root);
    } else if (name === "edit") {
      if (isJson()) root.querySelector("[data-field=json]").focus();
      else focusBox(markedBoxes(root)[0] ?? root.querySelector("[data-field]"));
    } else if (name === "add") {
      if (list) focusBox(boxIn(addRow(list, row ?? rowsOf(list).at(-1))));
      remember();
    } else if (name === "delete") {
      row?.toggleAttribute("data-deleted");
      remember();
    } else if (name === "discard") {
      sessionStorage.removeItem(draftKey);
      draw();
    } else if (name === "accept" || name === "save") {
      save(name);
    } else if (!MOVES.includes(name) || data.takesFocus) {
      send({ do: name });
    }
  };
  /** What a key does in a box. Null leaves it to the browser. */
  const inBox = ({ key, target: box, altKey, shiftKey, ctrlKey, metaKey }) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (key === "Escape") return () => root.focus({ preventScroll: true }); // The next one closes a dialog.
    if (isJson()) return key === "Enter" && (ctrlKey || metaKey) ? () => save("save") : null;
    if (key === "Enter" && !shiftKey) return () => act(altKey ? "add" : "save", box);
    if (key === "Delete" && altKey) return () => act("delete", box);
    if (step && altKey) {
      const marked = markedBoxes(root);
      return () => focusBox(marked.at((marked.indexOf(box) + step) % marked.length));
    }
    const needsArrows = shiftKey || box.list || box.value.includes("\n");
    return step && !needsArrows ? () => focusBox(neighbour(root, box, step)) : null;
  };

  const boxAt = (mark) => root.querySelector(`[data-at="${mark.dataset.place.split(" ")[0]}"]`);
  root.onclick = ({ target }) => {
    const { do: name, go } = target.closest("button")?.dataset ?? {};
    if (name) act(name, target);
    else if (go) focusBox(all(root, "[data-field]").find((box) => box.dataset.field === go));
    else if (target.dataset.place && getSelection().isCollapsed) focusBox(boxAt(target));
  };
  root.ondblclick = ({ target }) => {
    if (!target.matches(".wb-page img")) return;
    const source = target.closest(".wb-source");
    const share = source.scrollTop / source.scrollHeight;
    source.classList.toggle("wb-zoomed");
    source.scrollTop = share * source.scrollHeight;
  };
  root.onmouseover = ({ target }) => {
    if (target.dataset.place) target.title = boxAt(target).ariaLabel.replace("Right answer for ", "");
  };
  root.oninput = ({ target: box }) => {
    box.classList.toggle("wb-changed", box.value !== box.defaultValue);
    box.closest("[data-deleted]")?.removeAttribute("data-deleted");
    remember();
  };
  /** What a key does. Null leaves it to the browser. */
  const onKey = (event) => {
    if (event.target.dataset.field) return event.isComposing ? null : inBox(event);
    if (event.ctrlKey || event.metaKey || event.altKey) return null;
    const isSave = event.key === "Enter" && event.target === root && root.classList.contains("wb-typed");
    const name = isSave ? "save" : (KEYS[event.key] ?? KEYS[event.key.toLowerCase()]);
    // Holding a key down may scroll through the inputs, but must not label them.
    return name && (!event.repeat || MOVES.includes(name)) ? () => act(name, root) : null;
  };
  const hold = ({ key, shiftKey, altKey, ctrlKey, metaKey, repeat }) => {
    if (ctrlKey || metaKey || key === "Escape" || MODIFIERS.includes(key)) return null;
    return () => repeat || root.held.push({ key, shiftKey, altKey });
  };
  const replay = (press) => {
    const target = root.contains(document.activeElement) ? document.activeElement : null;
    const run = target && onKey({ ...press, target });
    if (run) return run();
    if (!target?.dataset.field || [...press.key].length > 1) return ignoreHeld();
    target.setRangeText(press.key, target.selectionStart, target.selectionEnd, "end");
    root.oninput({ target });
    hasTyped = true;
  };
  root.onkeydown = (event) => {
    if (!isWaiting() && root.held.length) ignoreHeld(); // The server never answered.
    const run = isWaiting() ? hold(event) : onKey(event);
    if (!run) return;
    event.preventDefault();
    event.stopPropagation(); // Streamlit has single-key shortcuts of its own.
    run();
  };
  if (!root.isWatched) {
    root.isWatched = true;
    root.addEventListener("focusin", ({ target }) => target.dataset.field && showPlace(root, target));
  }
  root.held ??= [];
  if (data.error && !root.waitingFor) root.held = []; // They were meant for the next input.
  // After this render, which must not send an event itself.
  setTimeout(() => root.replayHeld());
  root.replayHeld = () => {
    [isReplaying, hasTyped] = [true, false];
    while (root.held.length && !root.waitingFor) replay(root.held.shift());
    isReplaying = false;
  };
  const refit = () => fit(root);
  // A click on the page around the editor, or on a switch that is already chosen, draws nothing anew.
  const refocus = () =>
    setTimeout(() => {
      const focused = document.activeElement;
      const isIdle = focused.contains(root) || focused.closest("[role=radiogroup]");
      if (data.takesFocus && isIdle && getSelection().isCollapsed) root.focus({ preventScroll: true });
    }, 50); // After the switch has taken the focus.
  addEventListener("resize", refit);
  addEventListener("pointerup", refocus, true);
  return () => {
    removeEventListener("resize", refit);
    removeEventListener("pointerup", refocus, true);
  };
};
