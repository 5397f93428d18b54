// Keeps a page as the server would give it now. Its own address sends it as events.
const { kind, user, source } = document.body.dataset;
const notice = document.getElementById("notice");
let events, timer;

function localize(page) {
  for (const time of page.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const local = new Date(moment - moment.getTimezoneOffset() * 60000);
    time.textContent = local.toISOString().slice(0, 16).replace("T", " ");
  }
  return page;
}

// In place, so that the focus, a selection, what is typed and what is unfolded all stay.
function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const key = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const unmatched = new Map();
  for (const node of old.childNodes) {
    unmatched.get(key(node))?.push(node) ?? unmatched.set(key(node), [node]);
  }
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(key(node))?.shift(), node]);
  for (const nodes of unmatched.values()) nodes.forEach((node) => node.remove());
  // Elements stay where they are, since one that is moved loses the focus.
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    while (kept?.tagName && next !== kept && next && !next.tagName) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (kept) update(kept, node);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}

function tell(text) {
  const plain = text.replaceAll("`", "");
  if (notice.textContent !== plain) notice.textContent = plain;
}

function leave() {
  events.close();
  location.replace(source);
}

function receive(event) {
  const { kind: now, user: who, html, problem } = JSON.parse(event.data);
  if (now === "away") return tell(kind === now ? "" : `${problem} This page keeps trying.`);
  if (now !== kind || who !== user) {
    // What is typed into a new run must stay, whatever happens.
    if (kind !== "new") leave();
    else if (now === kind) tell(`You are now signed in as ${who || "nobody"}.`);
    else tell(`${problem} Your text stays here: open Runs in another tab to put that right.`);
    return;
  }
  tell("");
  if (!html) return;
  const fresh = localize(new DOMParser().parseFromString(html, "text/html"));
  document.title = fresh.title;
  update(document.querySelector("main"), fresh.querySelector("main"));
  if (document.getElementById("ready")) leave();
}

// Not while the tab is hidden, which would only load the gateway.
function listen() {
  clearTimeout(timer);
  events?.close();
  if (document.hidden || document.getElementById("ready")) return;
  let wasOpen = false;
  events = new EventSource(source);
  events.onmessage = receive;
  events.onopen = () => (wasOpen = true);
  events.onerror = () => {
    // The server ends each stream soon, and the browser then opens the next.
    if (wasOpen) return (wasOpen = false);
    events.close();
    timer = setTimeout(() => {
      tell("schedlab web does not answer. This page keeps trying.");
      listen();
    }, 1000);
  };
}

localize(document);
if (source) {
  listen();
  document.addEventListener("visibilitychange", listen);
}
