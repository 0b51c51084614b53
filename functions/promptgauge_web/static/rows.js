// Each of these elements shows the JSON list in its textarea as rows made from its <template>, and writes changes back.
// A control's `data-key` names its field in the row. Fields that have no control stay as they are.

class RowList extends HTMLElement {
  connectedCallback() {
    this.text = this.querySelector("textarea[name]");
    this.text.onfilled = () => this.show();
    this.show();
  }

  show() {
    let rows;
    try {
      rows = JSON.parse(this.text.value || "[]");
    } catch {
      return; // the text stays in view, to be mended
    }
    this.rows = rows;
    this.text.hidden = true;
    this.querySelector(":scope > .rows")?.remove();
    this.append(this.list(rows));
  }

  store() {
    this.text.value = this.rows.length ? JSON.stringify(this.rows) : "";
    this.text.dispatchEvent(new Event("input", { bubbles: true }));
  }

  part(selector) {
    return this.querySelector("template").content.querySelector(selector).cloneNode(true);
  }

  list(rows) {
    const list = this.part(".rows");
    const add = list.querySelector("[data-add]");
    const show = (row) => list.insertBefore(this.row(row, rows), add);
    rows.forEach(show);
    add.onclick = () => {
      rows.push({});
      show(rows.at(-1)).querySelector(".control").focus();
      this.store();
    };
    return list;
  }

  row(row, rows) {
    const element = this.part(".entry");
    for (const control of element.querySelectorAll("[data-key]")) {
      control.value = row[control.dataset.key] ?? "";
      control.oninput = () => {
        if (control.value.trim()) row[control.dataset.key] = control.value;
        else delete row[control.dataset.key];
        this.store();
      };
    }
    element.querySelector("[data-remove]").onclick = () => {
      rows.splice(rows.indexOf(row), 1);
      element.parentElement.querySelector(":scope > [data-add]").focus();
      element.remove();
      this.store();
    };
    this.finish(element, row);
    return element;
  }
}

class PromptList extends RowList {
  finish(element, row) {
    for (const part of element.querySelectorAll("[data-messages]")) part.hidden = !row.messages;
    element.querySelector("[data-key=template]").parentElement.hidden = Boolean(row.messages);
  }
}

class CheckList extends RowList {
  finish(element, row) {
    const parts = ["select", "[type=checkbox]", ".hint", "[data-key=value]", "[data-key=threshold]", "details"];
    const [type, negated, hint, value, threshold, more] = parts.map((selector) => element.querySelector(selector));
    const name = (row.type ?? "").replace(/^not-/, "");
    if (![...type.options].some((option) => option.value === name)) type.add(new Option(name));
    [type.value, negated.checked] = [name, name !== (row.type ?? "")];
    more.open = ["threshold", "weight", "metric"].some((key) => key in row);
    const explain = () => {
      const about = type.selectedOptions[0].dataset;
      [hint.textContent, value.placeholder, threshold.placeholder] = [about.hint, about.example, about.threshold].map((text) => text ?? "");
      value.parentElement.hidden = "set" in about;
      element.querySelector(":scope > .rows")?.remove();
      if ("set" in about) more.before(this.list((row.checks ??= [])));
      else delete row.checks;
    };
    type.oninput = negated.oninput = ({ target }) => {
      row.type = (negated.checked ? "not-" : "") + type.value;
      if (target === type) delete row.isData;
      explain();
      this.store();
    };
    explain();
  }
}

customElements.define("prompt-list", PromptList);
customElements.define("check-list", CheckList);
