const KEYS = {
  a: "accept", e: "edit", z: "undo",
  ArrowDown: "next", ArrowUp: "previous", ArrowLeft: "left", ArrowRight: "right", j: "next", k: "previous",
};
const MOVES = ["next", "previous", "left", "right"];
const unsaved = new Map(); // Typed corrections by `data.draft`, so that stepping to another row does not lose them.

export default ({ data, parentElement, setTriggerValue }) => {
  const root = parentElement.querySelector(".wb-labeller");
  const boxes = () => [...root.querySelectorAll("textarea")];
  const isJson = () => root.classList.contains("wb-as-json");
  const typed = () =>
    Object.fromEntries(boxes().filter((box) => box.value !== box.defaultValue).map((box) => [box.dataset.field, box.value]));
  const markTyped = () => root.classList.toggle("wb-typed", Object.keys(typed()).length > 0);

  if (root.waitingFor && root.waitingFor.id === data.handled) {
    if (root.waitingFor.isSave && !data.error) {
      unsaved.delete(root.waitingFor.draft);
      root.drawn = null;
    }
    root.waitingFor = null;
  }
  if (root.drawn !== data.draft + data.html) {
    const hadFocus = root.contains(document.activeElement);
    root.innerHTML = data.html; // The server has escaped all text in it.
    root.drawn = data.draft + data.html;
    const earlier = unsaved.get(data.draft) ?? {};
    for (const box of boxes()) box.value = earlier[box.dataset.field] ?? box.defaultValue;
    root.classList.toggle("wb-as-json", "json" in earlier);
    markTyped();
    if (hadFocus || data.takesFocus) root.focus({ preventScroll: true });
    // A dialog takes the focus for itself as it opens.
    if (data.takesFocus) setTimeout(() => root.contains(document.activeElement) || root.focus({ preventScroll: true }), 150);
  }
  root.ariaLabel = data.label;
  root.ariaBusy = Boolean(root.waitingFor);
  root.dataset.run = data.run;
  root.querySelector(".wb-label-error").textContent = data.error;

  // Until the server has answered, the next row is not on screen, so further keys must not act on it.
  const send = (event) => {
    if (root.waitingFor && Date.now() - root.waitingFor.at < 10000) return;
    const id = `${Date.now()}-${Math.random()}`;
    root.waitingFor = { id, draft: data.draft, at: Date.now(), isSave: ["correct", "json"].includes(event.do) };
    root.ariaBusy = true;
    setTriggerValue("event", { ...event, id, run: data.run });
  };
  const act = (name) => {
    const { json, ...texts } = typed();
    if (name === "toggle") {
      root.classList.toggle("wb-as-json");
      act("edit");
    } else if (name === "edit") {
      const box = boxes().at(isJson() ? -1 : 0);
      box.focus();
      if (!isJson()) box.select();
    } else if (name === "accept" || name === "save") {
      if (isJson() && json !== undefined) send({ do: "json", text: json });
      else if (Object.keys(texts).length) send({ do: "correct", texts });
      else if (name === "accept") send({ do: "accept" });
      else if (root.querySelector("[data-do=remove]")) data.takesFocus ? send({ do: "next" }) : root.focus();
      else send({ do: "accept" });
    } else if (!MOVES.includes(name) || data.takesFocus) {
      send({ do: name });
    }
  };

  root.onclick = (event) => {
    const button = event.target.closest("[data-do]");
    if (button) act(button.dataset.do);
  };
  root.oninput = () => {
    unsaved.set(data.draft, typed());
    markTyped();
  };
  root.onkeydown = (event) => {
    let name;
    if (event.target.tagName !== "TEXTAREA") {
      const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
      name = isPlain && (KEYS[event.key] ?? KEYS[event.key.toLowerCase()]);
      // Holding a key down may scroll through the rows, but must not label them.
      if (event.repeat && !MOVES.includes(name)) name = null;
    } else if (event.key === "Escape") {
      event.stopPropagation(); // The first Escape leaves the text box. The second closes the dialog.
      root.focus();
    } else if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      name = (!isJson() || event.ctrlKey || event.metaKey) && "save";
    }
    if (!name) return;
    event.preventDefault();
    event.stopPropagation(); // Streamlit has single-key shortcuts of its own.
    act(name);
  };
};
