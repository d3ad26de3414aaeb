// Mends two habits of Streamlit. It may run more than once in a tab, so it only assigns.

// Streamlit adds a history entry whenever the tab's id is put in the URL, so Back would take two clicks.
history.pushState = (state, title, url) => {
  const isSamePage = new URL(url, location).pathname === location.pathname;
  History.prototype[isSamePage ? "replaceState" : "pushState"].call(history, state, title, url);
};

// A dialog hears Escape only while it holds the focus, which it loses when a rerun disables its tabs.
document.onkeydown = (event) => {
  if (event.key !== "Escape" || event.target !== document.body) return;
  document.querySelector("[data-testid=stDialog] button[aria-label=Close]")?.click();
};
