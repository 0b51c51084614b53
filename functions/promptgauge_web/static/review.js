// The review queue's keys. Its buttons work without this file.

document.querySelector(".keys")?.removeAttribute("hidden");

document.addEventListener("keydown", (event) => {
  const comment = document.getElementById("review-comment");
  // A key that is held down would mark outputs that nobody has read.
  if (event.repeat || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.target === comment) return event.key === "Escape" && comment.blur();
  const key = event.key.toLowerCase();
  if (key === "c" && comment) {
    event.preventDefault();
    comment.focus();
  } else {
    document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`)?.click();
  }
});
