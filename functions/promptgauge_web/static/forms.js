// Forms work without this file. It keeps what has been typed, and counts a run's calls as its form is filled in.

function countCalls() {
  const shown = document.getElementById("calls");
  if (!shown) return;
  const { models, judgeModel, repeat } = document.getElementById("run-form").elements;
  const ids = new Set(models.value.split(",").map((id) => id.trim()).filter(Boolean));
  const each = Number(shown.dataset.each) + (judgeModel.value.trim() ? Number(shown.dataset.judged) : 0);
  const calls = each * ids.size * Math.max(parseInt(repeat.value) || 1, 1);
  shown.textContent = `${calls.toLocaleString("en")} ${calls === 1 ? "call" : "calls"}`;
}

function draftFields() {
  const fields = document.querySelectorAll("form[data-keep] .control");
  return new Map([...fields].map((field) => [`${field.form.action} ${field.name}`, field]));
}

// Sending one form loads a new page, which would empty the others.
function keepDrafts(sent) {
  const changed = [...draftFields()].filter(([, field]) => field.form !== sent && field.value !== field.defaultValue);
  sessionStorage.setItem("drafts", JSON.stringify(changed.map(([key, field]) => [key, field.value])));
}

function restoreDrafts() {
  const fields = draftFields();
  if (!fields.size) return;
  for (const [key, value] of JSON.parse(sessionStorage.getItem("drafts")) ?? []) {
    if (fields.has(key)) fields.get(key).value = value;
  }
  sessionStorage.removeItem("drafts");
  countCalls();
}

document.addEventListener("submit", ({ target: form }) => {
  if (form.matches(".who")) sessionStorage.clear();
  else if (form.method === "post" && document.querySelector("form[data-keep]")) keepDrafts(form);
});

document.addEventListener("refreshed", countCalls);
document.addEventListener("input", countCalls);
document.addEventListener("change", ({ target }) => {
  if (!target.dataset.maxBytes) return;
  const most = Number(target.dataset.maxBytes);
  target.setCustomValidity(target.files[0]?.size > most ? `Choose a file of up to ${most / 2 ** 20} MB.` : "");
});
restoreDrafts();
