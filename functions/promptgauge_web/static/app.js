// Every page works without this file. It adds dialogs, live progress and a guard against double submits.

const POLL_MS = 700;
const POLLS_A_REFRESH = 5;
const dialog = document.querySelector("dialog");

async function load(url, options) {
  const reply = await fetch(url, options);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  return { ok: reply.ok, status: reply.status, page };
}

// Returns false for a page that has no sheet, such as the sign-in page.
function showSheet(page) {
  const sheet = page.querySelector(".sheet");
  if (!sheet) return false;
  const focused = dialog.contains(document.activeElement) && document.activeElement.id;
  dialog.replaceChildren(sheet);
  if (!dialog.open) dialog.showModal();
  else (document.getElementById(focused) ?? dialog.querySelector("[data-close]")).focus({ preventScroll: true });
  return true;
}

// Replaces only the parts that a run changes, so that whatever is being typed elsewhere stays.
function swap(page) {
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.isEqualNode(part)) continue;
    const focused = part.contains(document.activeElement) && document.activeElement.id;
    part.replaceWith(fresh);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
}

async function refresh() {
  const address = document.querySelector("[data-address]")?.dataset.address;
  if (address) swap((await load(address)).page);
  document.dispatchEvent(new Event("refreshed"));
}

async function follow(polls = 1) {
  const going = document.querySelector("[data-progress]");
  if (!going) return;
  try {
    const { ok, status, page } = await load(going.dataset.progress);
    if (status === 401 || status === 404) return;
    if (ok && !page.querySelector("[data-progress]")) {
      await refresh();
      document.getElementById("announcer").textContent = document.getElementById("outcome")?.textContent ?? "";
    } else if (polls % POLLS_A_REFRESH === 0 && !isReading()) await refresh();
    else swap(page);
  } catch {
    // The server may be restarting; the run goes on regardless.
  }
  setTimeout(follow, document.hidden ? POLL_MS * 10 : POLL_MS, polls + 1);
}

function isReading() {
  return dialog.open || getSelection().toString() || document.activeElement.matches("[data-live] input");
}

document.addEventListener("click", async (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(event.target) || event.target.closest("a")) menu.open = false;
  }
  if (event.metaKey || event.ctrlKey || event.shiftKey) return;
  const link = event.target.closest("a[data-sheet]");
  const outside = event.target === dialog && !dialog.querySelector("textarea");
  if (dialog.open && (outside || event.target.closest("[data-close]"))) {
    event.preventDefault();
    dialog.close();
  } else if (link) {
    event.preventDefault();
    const shown = await load(link.href).then(({ page }) => showSheet(page), () => false);
    if (shown) dialog.scrollTo(0, 0);
    else location.assign(link.href);
  } else if (!getSelection().toString()) {
    event.target.closest(".cell .text")?.closest(".cell").querySelector(".open")?.click();
  }
});

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  if (form.querySelector("[data-sent]")) return event.preventDefault();
  if (dialog.contains(form) && "stay" in form.dataset) {
    event.preventDefault();
    const body = new URLSearchParams(new FormData(form, submitter));
    if (!showSheet((await load(form.action, { method: "POST", body })).page)) location.reload();
    dialog.addEventListener("close", refresh, { once: true });
    return;
  }
  submitter?.setAttribute("aria-busy", "true");
  submitter?.setAttribute("data-sent", "");
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
});

addEventListener("pageshow", () => {
  for (const button of document.querySelectorAll("[data-sent]")) {
    button.removeAttribute("aria-busy");
    button.removeAttribute("data-sent");
  }
});

// A reload should not announce the same news again.
const address = new URL(location);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}
document.querySelector("[data-at-end]")?.scrollBy(0, 1e6);
document.querySelector("[data-attention]")?.focus();
follow();
