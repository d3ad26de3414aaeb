// Draws nothing. It carries pictures of pages from the server to editor.js, which asks for those in sight.
export default ({ data, setStateValue }) => {
  const pictures = (window.wbPictures ??= {});
  pictures.sent = data;
  pictures.ask = (wanted) => setStateValue("wanted", wanted);
  pictures.show?.();
};
