// Two workarounds for Streamlit. This may run several times in a tab, so it assigns handlers and adds none.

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
