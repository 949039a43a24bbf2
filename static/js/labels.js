// The next example can appear between two quick presses. Its buttons rest until a person could have seen it.

const REST_MS = 400;

document.addEventListener("htmx:afterSwap", () => {
  for (const button of document.querySelectorAll("[data-labels] [name=label]")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), REST_MS);
  }
});
