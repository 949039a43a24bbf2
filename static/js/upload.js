// Dropping a file on the import page, refusing one that is too large before it is sent, and the upload's progress.

const form = document.getElementById("upload");

if (form) {
  const input = form.elements.file;
  const bar = form.querySelector("progress");

  const send = () => {
    const tooLarge = input.files[0]?.size > Number(input.dataset.limit);
    input.setCustomValidity(tooLarge ? input.dataset.tooLarge : "");
    form.requestSubmit();
  };

  input.addEventListener("change", send);
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    const { files, items } = event.dataTransfer;
    if (!files.length) return;
    if (files.length > 1 || items[0].webkitGetAsEntry()?.isDirectory) {
      input.setCustomValidity("Drop one file at a time, and a folder as a zip.");
      input.reportValidity();
    } else {
      input.files = files;
      send();
    }
  });

  form.addEventListener("htmx:xhr:progress", ({ detail: { loaded, total } }) => {
    bar.hidden = false;
    if (total) bar.value = loaded / total;
  });
  form.addEventListener("htmx:afterRequest", () => (bar.hidden = true));
}
