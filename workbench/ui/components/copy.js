const PATIENCE = 20_000; // Milliseconds to wait for the server to process an edit.

// The click may come straight after an edit, when the button still holds the text from before that edit.
async function currentText(button) {
  const isStale = () =>
    [...(window.wbSentEdits ?? [])].some(([name, { id, area }]) => area.isConnected && button.data.edits[name] !== id);
  for (const deadline = Date.now() + PATIENCE; isStale(); ) {
    if (Date.now() > deadline) throw new Error("The edit was not processed.");
    await new Promise((resume) => setTimeout(resume, 30));
  }
  if (button.data.text === null) throw new Error("There is nothing to copy.");
  return new Blob([button.data.text], { type: "text/plain" });
}

export default ({ data, parentElement }) => {
  const [button, icon, label] = parentElement.querySelectorAll("button, i, span");
  button.data = data;
  label.textContent = data.label;
  button.disabled = data.text === null;
  button.onclick = async () => {
    clearTimeout(button.reset);
    icon.textContent = "content_copy"; // The tick of an earlier copy must not stand for this one.
    // Browsers allow a write only during the click, so the clipboard is given a promise of the text.
    const item = new ClipboardItem({ "text/plain": currentText(button) });
    icon.textContent = await navigator.clipboard.write([item]).then(() => "check", () => "error");
    button.reset = setTimeout(() => (icon.textContent = "content_copy"), 1500);
  };
};
