// Forms work without this file. It makes sure that nothing typed is lost, and shows what a form will do.
//   data-keep: its draft outlives the page, for as long as the tab is open.
//   data-save: it is sent without leaving the page, so a refusal or a failure leaves it as it is.

function countCalls() {
  const shown = document.getElementById("calls");
  if (!shown) return;
  const { models, judgeModel, repeat, stopEarly, pick, sample } = document.getElementById("run-form").elements;
  const ids = new Set(models.value.split(",").map((id) => id.trim()).filter(Boolean));
  const each = Number(shown.dataset.each) + (judgeModel.value.trim() ? Number(shown.dataset.judged) : 0);
  const calls = each * ids.size * Math.max(parseInt(repeat.value) || 1, 1);
  const whole = stopEarly.checked || pick.checked || sample.value.trim() ? " for a whole run" : "";
  shown.textContent = `${calls.toLocaleString("en")} ${calls === 1 ? "call" : "calls"}${whole}`;
}

async function showTerms(field) {
  const text = field.value;
  const query = new URLSearchParams({ field: field.name, text });
  const reply = await fetch(`${field.dataset.terms}?${query}`).catch(() => null);
  const terms = reply && (await pageOf(reply)).querySelector(".terms");
  if (field.value === text) field.parentElement.querySelector(".terms").replaceChildren(...(terms?.childNodes ?? []));
}

const pageOf = async (reply) => new DOMParser().parseFromString(await reply.text(), "text/html");
const controls = (form) => [...form.querySelectorAll(".control[name]")];
const valuesOf = (form, kind = "value") => Object.fromEntries(controls(form).map((one) => [one.name, one[kind]]));
const draftKey = (form) => `draft ${form.getAttribute("action")}`;
// What each form held when the page came. A draft is only put back over the values that it was typed over.
const openedWith = new Map();

function fill(form, values) {
  for (const field of controls(form)) {
    if ((values[field.name] ?? field.value) === field.value) continue;
    field.value = values[field.name];
    if (field.onfilled) {
      field.onfilled();
      continue;
    }
    field.closest("details")?.setAttribute("open", "");
    field.closest("[hidden]")?.removeAttribute("hidden");
    if (field.dataset.terms) showTerms(field);
  }
}

function keepDraft(form) {
  if (!form?.matches("[data-keep]")) return;
  const draft = { over: openedWith.get(draftKey(form)), values: valuesOf(form) };
  sessionStorage.setItem(draftKey(form), JSON.stringify(draft));
}

function restoreDraft(form) {
  const over = JSON.stringify(valuesOf(form, "defaultValue"));
  const draft = JSON.parse(sessionStorage.getItem(draftKey(form)));
  openedWith.set(draftKey(form), over);
  if (draft?.over === over) fill(form, draft.values);
}

async function save(form, submitter) {
  const sent = valuesOf(form);
  const body = new URLSearchParams(new FormData(form, submitter));
  let reply, page;
  try {
    reply = await fetch(form.action, { method: "POST", body, headers: { "X-Redirect": "manual" } });
    page = await pageOf(reply);
  } catch {
    return sayNotSaved(form, submitter, "The server did not answer. Check your connection, and try again.");
  }
  if (reply.headers.has("Location")) {
    sessionStorage.removeItem(draftKey(form));
    delete form.dataset.changed;
    return location.assign(reply.headers.get("Location"));
  }
  const fresh = [...page.forms].find((one) => draftKey(one) === draftKey(form));
  if (reply.status === 401) return sayNotSaved(form, submitter, "Sign in from a new tab, then try again here.");
  if (!fresh) return sayNotSaved(form, submitter, page.querySelector("main p")?.textContent ?? "Try again.");
  const typedMeanwhile = Object.entries(valuesOf(form)).filter(([name, value]) => value !== sent[name]);
  form.replaceWith(fresh);
  fill(fresh, Object.fromEntries(typedMeanwhile));
  keepDraft(fresh);
  (fresh.querySelector("[data-attention]") ?? fresh.elements.promptTemplate)?.focus();
}

function sayNotSaved(form, submitter, why) {
  const notice = document.getElementById("not-saved").content.firstElementChild.cloneNode(true);
  notice.querySelector("p").textContent = why;
  form.querySelector("[role=alert]")?.remove();
  form.lastElementChild.before(notice);
  notice.focus();
  submitter?.removeAttribute("aria-busy");
  submitter?.removeAttribute("data-sent");
}

// An edit has no draft, since what it changes may have moved on by the next visit. Leaving it asks first.
const unsavedEdit = () => document.querySelector("form[data-changed]");

function askBeforeClosing(event) {
  const form = unsavedEdit();
  if (!form) return;
  if (confirm("Discard your changes?")) return delete form.dataset.changed;
  event.preventDefault();
  event.stopImmediatePropagation();
}

function showSelection() {
  const list = document.getElementById("case-list");
  if (!list) return;
  const all = list.querySelector("[data-select-all]");
  all.parentElement.hidden = false;
  all.checked = !list.querySelector("li :not(:checked)[type=checkbox]");
  list.querySelector("button").disabled = !list.querySelector("li :checked");
}

// A browser lets a page refuse a dialog's `cancel` only once in a row, so Escape is caught as a key.
addEventListener("keydown", (event) => event.key === "Escape" && event.target.closest("dialog") && askBeforeClosing(event), true);
addEventListener("cancel", askBeforeClosing, true);
addEventListener("click", (event) => event.target.closest("[data-close]") && askBeforeClosing(event), true);
addEventListener("beforeunload", (event) => unsavedEdit() && event.preventDefault());

// On the window, so that the guard against double submits has had its turn.
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches(".who")) sessionStorage.clear();
  if (event.defaultPrevented || !form.matches("[data-save]")) return;
  event.preventDefault();
  save(form, event.submitter);
});

document.addEventListener("refreshed", countCalls);
document.addEventListener("input", ({ target }) => {
  if (target.form?.matches("[data-save]:not([data-keep])")) target.form.dataset.changed = "";
  if (target.dataset.terms) {
    clearTimeout(target.pause);
    target.pause = setTimeout(showTerms, 200, target);
  }
  if (target.matches("[data-select-all]")) {
    for (const box of target.form.querySelectorAll("li [type=checkbox]")) box.checked = target.checked;
  }
  showSelection();
  countCalls();
  keepDraft(target.form);
});
document.addEventListener("change", ({ target }) => {
  if (!target.dataset.maxBytes) return;
  const most = Number(target.dataset.maxBytes);
  target.setCustomValidity(target.files[0]?.size > most ? `Choose a file of up to ${most / 2 ** 20} MB.` : "");
});
document.querySelectorAll("form[data-keep]").forEach(restoreDraft);
showSelection();
countCalls();
