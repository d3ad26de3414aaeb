export default ({ data, parentElement, setTriggerValue }) => {
  const list = parentElement.querySelector(".wb-picker");
  const mark = (index) => {
    list.chosen = index;
    [...list.children].forEach((row, at) => row.setAttribute("aria-selected", at === index));
  };
  const choose = (index) => {
    if (!list.children[index]) return;
    mark(index);
    list.children[index].scrollIntoView({ block: "nearest" });
    setTriggerValue("pick", data.ids[index]);
  };

  list.ariaLabel = data.label;
  list.style.maxHeight = data.height;
  // Rows arrive escaped. Redrawing the same ones would lose the scroll position.
  const html = data.rows.map((row) => `<div role="option">${row}</div>`).join("");
  if (list.drawn !== html) {
    list.innerHTML = list.drawn = html;
    if (data.chosen === data.ids[0]) list.scrollTo(0, 0);
  }
  mark(data.ids.indexOf(data.chosen));
  list.onclick = (event) => choose([...list.children].indexOf(event.target.closest("[role=option]")));
  list.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    choose(list.chosen + step);
  };
};
