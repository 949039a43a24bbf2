// Single-key shortcuts. An element with data-key is pressed, or focused, by that key.
import { isBusy, peek } from "./page.js";

const keysAreOn = () => localStorage.getItem("keys") !== "off";

document.addEventListener("click", ({ target }) => {
  const box = document.getElementById("keys-on");
  if (target === box) localStorage.setItem("keys", box.checked ? "on" : "off");
  else if (box && !target.contains(box)) box.checked = keysAreOn();
});

function currentRow() {
  return document.activeElement.closest("[data-row]") ?? document.querySelector("[data-row][aria-current]");
}

function move(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const row = rows[rows.indexOf(currentRow()) + step];
  if (!row) return;
  if (row.closest("[data-opens-rows]")) return row.querySelector("a").click();
  row.querySelector("a")?.focus();
  peek(row);
}

const actions = {
  j: () => move(1),
  k: () => move(-1),
  x: () => currentRow()?.querySelector("[type=checkbox]")?.click(),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (!keysAreOn() || document.querySelector("dialog[open]")) return;
  if (target.matches("textarea, select, input:not([type=checkbox])")) {
    if (key !== "Escape") return;
    target.blur();
    return event.preventDefault(); // Or the browser would empty a search box.
  }
  if (isBusy() || (key === "Enter" && target.closest("a, button, summary"))) return;
  const keyed = [...document.querySelectorAll("[data-key]")].findLast((element) => element.dataset.key === key);
  if (actions[key]) actions[key]();
  else if (!keyed || event.repeat) return; // A key that is held down must not decide a whole queue.
  else if (keyed.matches("input")) keyed.focus();
  else keyed.click();
  event.preventDefault();
});
