// The form of a new run. It is sent from here, so that no error takes its text or its files.
const [form, text, numbers, mark, picker, list, sending] = [
  "editor", "experiment", "numbers", "mark", "files", "attached", "sending",
].map((id) => document.getElementById(id));
const problem = document.getElementById("problem");
const attached = new Map();
let isSending = false;
let isDone = false;

function fit() {
  const lines = text.value.split("\n").length;
  numbers.textContent = Array.from({ length: lines }, (_, index) => index + 1).join("\n");
  text.rows = Math.max(lines + 1, 12);
}

function showLine(line) {
  mark.hidden = !line;
  if (line) {
    const start = text.value.split("\n", line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    mark.style.setProperty("--line", line);
    text.focus({ preventScroll: true });
    text.setSelectionRange(start, start);
    mark.scrollIntoView({ block: "center" });
  }
  if (problem.hasChildNodes()) problem.scrollIntoView({ block: "nearest" });
}

function complain(...nodes) {
  problem.replaceChildren(...nodes);
}

// A picker forgets its files each time that it opens, and a run's may lie in several folders.
function listFiles() {
  const files = new DataTransfer();
  list.replaceChildren();
  for (const [name, file] of attached) {
    files.items.add(file);
    const remove = Object.assign(document.createElement("button"), { type: "button" });
    remove.textContent = "Remove";
    remove.ariaLabel = `Remove ${name}`;
    remove.onclick = () => {
      attached.delete(name);
      listFiles();
      picker.focus();
    };
    list.appendChild(document.createElement("li")).append(`${name} `, remove);
  }
  picker.files = files.files;
}

async function send() {
  if ([...attached.values()].reduce((sum, file) => sum + file.size, 0) > picker.dataset.most) {
    return complain(`The files are over the limit of ${picker.dataset.limit}; compress them, or cut a window out of them.`);
  }
  const options = { method: "POST", body: new FormData(form), headers: { Accept: "text/html" } };
  const response = await fetch(form.action, options);
  if (response.redirected) {
    isDone = true;
    return location.assign(response.url);
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const found = page.getElementById("problem");
  complain(...(found ? found.childNodes : [page.body.textContent]));
  return Number(found?.dataset.line ?? 0);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isSending) return;
  isSending = true;
  sending.textContent = attached.size ? "Sending and checking…" : "Checking…";
  complain();
  showLine(await send().catch(() => complain(
    "It could not be sent. Try again; if a file has changed since you attached it, attach it again.",
  )));
  isSending = false;
  if (!isDone) sending.textContent = "";
});

text.addEventListener("input", () => {
  mark.hidden = true;
  isDone = false;
  fit();
});

picker.addEventListener("change", () => {
  for (const file of picker.files) attached.set(file.name, file);
  listFiles();
});

addEventListener("beforeunload", (event) => {
  if (!isDone && (attached.size || text.value !== text.defaultValue)) event.preventDefault();
});

// Also after Back, when the browser has put back what was typed and attached.
addEventListener("pageshow", () => {
  fit();
  picker.dispatchEvent(new Event("change"));
  sending.textContent = "";
});

fit();
showLine(Number(problem.dataset.line));
