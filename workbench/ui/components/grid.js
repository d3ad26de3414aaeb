const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

// Only the cells that changed are replaced, so that a click or the focus on another is not lost as replies come.
function redraw(grid, html) {
  const next = document.createElement("div");
  next.innerHTML = grid.drawn = html;
  const [before, after] = [grid, next].map((each) => [...each.querySelectorAll("th, td")]);
  const [wasWide, isWide] = [grid, next].map((each) => each.querySelectorAll("thead th").length);
  if (before.length !== after.length || wasWide !== isWide) return grid.replaceChildren(...next.childNodes);
  after.forEach((cell, index) => {
    const old = before[index];
    if (old.source !== cell.innerHTML) old.innerHTML = old.source = cell.innerHTML;
  });
}

export default ({ data, parentElement, setTriggerValue }) => {
  const grid = parentElement.querySelector(".wb-grid");
  grid.ariaLabel = data.label;
  // The server has escaped all text. Redrawing the same rows would lose the focus.
  if (grid.drawn !== data.html) redraw(grid, data.html);
  if (grid.page !== data.page) grid.scrollTo(0, 0);
  grid.page = data.page;
  // Tab stops at one cell only, and the arrow keys reach the rest.
  grid.querySelectorAll("tbody button").forEach((button, index) => (button.tabIndex = index ? -1 : 0));

  grid.onclick = (event) => {
    const button = event.target.closest("button");
    if (button) setTriggerValue("open", button.value);
  };
  grid.onkeydown = (event) => {
    const [step, cell] = [STEPS[event.key], event.target.closest("tbody :is(td, th)")];
    if (!step || !cell) return;
    event.preventDefault();
    const row = cell.closest("table").rows[cell.parentElement.rowIndex + step[0]];
    row?.cells[cell.cellIndex + step[1]]?.querySelector("button")?.focus();
  };
};
