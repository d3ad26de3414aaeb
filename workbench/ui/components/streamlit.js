// Small changes to Streamlit's behaviour. This may run several times in a tab, so it assigns handlers and adds none.

// Streamlit adds a history entry whenever the tab's id is put in the URL, so Back would take two clicks.
history.pushState = (state, title, url) => {
  const isSamePage = new URL(url, location).pathname === location.pathname;
  History.prototype[isSamePage ? "replaceState" : "pushState"].call(history, state, title, url);
};

// A dialog receives Escape only while it has the focus, which it loses when a rerun disables its tabs.
document.onkeydown = (event) => {
  if (event.key !== "Escape" || event.target !== document.body) return;
  document.querySelector("[data-testid=stDialog] button[aria-label=Close]")?.click();
};

// A group of settings on the Playground opens below the edge of its pane. Follow it while its content arrives.
document.onclick = (event) => {
  const details = event.target.closest?.("[class*=st-key-pg-fold-] > * > details > summary")?.parentElement;
  if (!details) return;
  const observer = new ResizeObserver(() => details.open && details.scrollIntoView({ block: "nearest" }));
  observer.observe(details);
  for (const type of ["wheel", "pointerdown", "keydown", "input"]) {
    addEventListener(type, () => observer.disconnect(), { once: true, capture: true });
  }
};

// While files are dragged over the page, the Playground's place to drop them grows.
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  document.body.classList.add("wb-dragging");
  clearTimeout(window.wbDragEnds);
  window.wbDragEnds = setTimeout(() => document.body.classList.remove("wb-dragging"), 400);
};
