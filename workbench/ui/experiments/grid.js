const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export default ({ data, parentElement, setTriggerValue }) => {
  const grid = parentElement.querySelector(".wb-grid");
  grid.ariaLabel = data.label;
  // The server has escaped all text. Redrawing the same rows would lose the focus.
  if (grid.drawn !== data.html) grid.innerHTML = grid.drawn = data.html;
  if (grid.page !== data.page) grid.scrollTo(0, 0);
  grid.page = data.page;
  // Tab stops at one cell only, and the arrow keys reach the rest.
  grid.querySelectorAll("button").forEach((button, index) => (button.tabIndex = index ? -1 : 0));

  grid.onclick = (event) => {
    const button = event.target.closest("[data-run]");
    if (button) setTriggerValue("open", button.dataset.run);
  };
  grid.onkeydown = (event) => {
    const [step, cell] = [STEPS[event.key], event.target.closest("td")];
    if (!step || !cell) return;
    event.preventDefault();
    const row = cell.closest("table").rows[cell.parentElement.rowIndex + step[0]];
    row?.cells[cell.cellIndex + step[1]]?.querySelector("button")?.focus();
  };
};
