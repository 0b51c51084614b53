// Every page works without this file. It adds dialogs, live progress and a guard against double submits.

const POLL_MS = 700;
const POLLS_A_REFRESH = 5;
const POLLS_TO_WORRY = 5;
const dialog = document.querySelector("dialog");
// Only the sheet that was asked for last is shown, and marks are saved in the order that they were set.
let sheetsAsked = 0;
let saving = Promise.resolve();

// The status is 0 when the server cannot be reached.
async function load(url, options) {
  const parse = (text) => new DOMParser().parseFromString(text, "text/html");
  try {
    const reply = await fetch(url, options);
    return { ok: reply.ok, status: reply.status, page: parse(await reply.text()) };
  } catch {
    return { ok: false, status: 0, page: parse("") };
  }
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function trouble(status) {
  if (status === 0) return ["The server cannot be reached."];
  if (status === 404) return ["It has been deleted."];
  if (status !== 401) return [`The server answered with error ${status}.`];
  return ["You have been signed out. ", make("a", { href: "/app/sign-in", target: "_blank" }, "Sign in"), "."];
}

// A warning stays until it is dismissed, or until what it is about has succeeded.
function warn(about, ...words) {
  for (const old of document.querySelectorAll(".warning")) if (old.about === about) old.remove();
  if (!words.length) return;
  const dismiss = make("button", { className: "button small", onclick: () => warn(about) }, "Dismiss");
  const warning = make("div", { className: "warning notice is-error", role: "alert", about }, make("div", {}, ...words), dismiss);
  (dialog.open ? dialog : document.querySelector("main")).prepend(warning);
}

// Returns false for a page that has no sheet, such as the sign-in page.
function showSheet(page) {
  const sheet = page.querySelector(".sheet");
  if (!sheet) return false;
  const focused = dialog.contains(document.activeElement) && document.activeElement.id;
  dialog.replaceChildren(...document.querySelectorAll(".warning"), sheet);
  if (!dialog.open) dialog.showModal();
  else (document.getElementById(focused) ?? dialog.querySelector("[data-close]")).focus({ preventScroll: true });
  return true;
}

async function openSheet(address) {
  const [asked, wasOpen] = [++sheetsAsked, dialog.open];
  const { status, page } = await load(address);
  if (asked !== sheetsAsked || (wasOpen && !dialog.open)) return;
  if (status === 0) return warn("opening", make("strong", {}, "Not opened. "), ...trouble(status));
  warn("opening");
  if (showSheet(page)) dialog.scrollTo(0, 0);
  else location.assign(address);
}

// Changes the elements in place, so that focus, typing and open folds outlive a refresh.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  const left = [...old.childNodes];
  for (const child of [...fresh.childNodes]) {
    const alike = (node) => node.nodeName === child.nodeName && node.id === child.id;
    const place = (child.id ? left : left.slice(0, 1)).findIndex(alike);
    if (place < 0) old.insertBefore(child, left[0] ?? null);
    else {
      for (const skipped of left.splice(0, place)) skipped.remove();
      morph(left.shift(), child);
    }
  }
  for (const rest of left) rest.remove();
}

function swap(page) {
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) morph(part, fresh.cloneNode(true));
  }
}

async function refresh() {
  const address = document.querySelector("[data-address]")?.dataset.address;
  if (address) swap((await load(address)).page);
  document.dispatchEvent(new Event("refreshed"));
}

function stopShowingProgress(going, status) {
  const notice = make("div", { className: "notice is-incomplete", role: "alert" }, make("div", {}, ...trouble(status)));
  if (going.textContent !== notice.textContent) going.replaceChildren(notice);
  for (const stale of document.querySelectorAll("#launch [aria-busy]")) stale.remove();
  if (status === 404) for (const gone of document.querySelectorAll("#latest, #results")) gone.remove();
}

// It goes on asking after a failure, since the server may be restarting or the reader signing in again.
async function follow() {
  const watched = () => document.querySelector("[data-progress]")?.dataset.progress;
  const going = document.querySelector("#going, :has(> [data-progress])");
  let failures = 0;
  for (let address = watched(), polls = 1; address; polls++) {
    const { ok, status, page } = await load(address);
    if (ok) {
      const ended = !page.querySelector("[data-progress]");
      const reading = dialog.open || getSelection().toString();
      if (ended || failures || (polls % POLLS_A_REFRESH === 0 && !reading)) await refresh();
      else swap(page);
      if (ended) document.getElementById("announcer").textContent = document.getElementById("outcome")?.textContent ?? "";
      [address, failures] = [watched(), 0];
    } else if (++failures >= POLLS_TO_WORRY || status === 401 || status === 404) {
      stopShowingProgress(going, status);
      if (status === 404) return;
    }
    await new Promise((resume) => setTimeout(resume, document.hidden ? POLL_MS * 10 : POLL_MS));
  }
}

// By the time that the answer comes, the dialog may be closed or show another result.
async function saveInPlace(form, body) {
  const { ok, status, page } = await load(form.action, { method: "POST", body });
  if (!ok) return warn(form.action, make("strong", {}, "Not saved: "), `${form.dataset.stay}. `, ...trouble(status));
  warn(form.action);
  if (dialog.querySelector("form[data-stay]")?.action === form.action) {
    morph(dialog.querySelector(".sheet"), page.querySelector(".sheet"));
  }
  refresh();
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(source);
    button.textContent = "Selected: now copy it";
  }
  setTimeout(() => (button.textContent = "Copy"), 3000);
}

dialog.addEventListener("close", () => {
  if (dialog.open) return; // the event comes late, and another sheet may have been opened since
  document.querySelector("main").prepend(...dialog.querySelectorAll(".warning"));
});

document.addEventListener("click", (event) => {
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
    openSheet(link.href);
  } else if (event.target.matches("[data-copy]")) {
    copy(event.target);
  } else if (!getSelection().toString()) {
    event.target.closest(".cell .text")?.closest(".cell").querySelector(".open")?.click();
  }
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  if (form.querySelector("[data-sent]")) return event.preventDefault();
  if (dialog.contains(form) && "stay" in form.dataset) {
    event.preventDefault();
    const body = new URLSearchParams(new FormData(form, submitter));
    saving = saving.then(() => saveInPlace(form, body)).catch(reportError);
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
