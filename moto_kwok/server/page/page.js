// Polls the control routes, and wires the controls to them.

import { byId, setText } from "./dom.js";
import { showHistory, showInstances, showLaunches, showStatus } from "./views.js";

const PAGE_SIZE = 25;
const POLL_MS = 2000;
const REST_FACTOR = 10; // a slow answer means a busy server, so rest this many times as long
const LONGEST_REST_MS = 15000;
const TOKEN = "moto-kwok-token";

let offset = 0;
let latestRefresh = 0;
let pollTimer, noticeTimer, searchTimer;

async function call(route, body) {
  const token = sessionStorage.getItem(TOKEN);
  // A header holds bytes, and the server compares UTF-8.
  const bytes = token && String.fromCharCode(...new TextEncoder().encode(token));
  const response = await fetch(route, {
    method: body ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${bytes}` } : {},
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

function showConnection(word, tone, problem) {
  setText("connection", word);
  byId("connection").className = `badge ${tone}`;
  setText("problem", problem ?? "");
  byId("problem").hidden = !problem;
}

function showSignIn(needed) {
  byId("sign-in").hidden = !needed;
  document.querySelector("main").hidden = needed;
}

async function refresh() {
  clearTimeout(pollTimer);
  const [serial, started] = [++latestRefresh, performance.now()];
  const search = new URLSearchParams({ q: byId("search").value, offset, limit: PAGE_SIZE });
  try {
    const routes = ["status", `history?seconds=${byId("span").value}`, "launches", `instances?${search}`];
    const [status, history, launches, page] = await Promise.all(routes.map((route) => call(route)));
    if (serial !== latestRefresh) return;
    if (offset && offset >= page.total) return turnTo(Math.floor((page.total - 1) / PAGE_SIZE) * PAGE_SIZE);
    const failures = [
      status.sync.last_error && `The Node sync is failing, and will retry: ${status.sync.last_error}`,
      status.store_problem && `The state is not being stored: ${status.store_problem}`,
      status.background.errors &&
        `Timers and follow-ups have failed (${status.background.errors}), last with ${status.background.last_error}`,
    ];
    showSignIn(false);
    showConnection("live", "good", failures.filter(Boolean).join("\n"));
    showStatus(status, act);
    showHistory(history);
    showLaunches(launches);
    showInstances(page, act);
  } catch (error) {
    if (serial !== latestRefresh) return;
    if (error.status === 401) {
      showConnection("locked", "warn", sessionStorage.getItem(TOKEN) && "That is not this server's token.");
      return showSignIn(true);
    }
    showConnection("offline", "bad", error.status ? error.message : "The server does not answer. Retrying.");
  }
  const rest = Math.min(Math.max(POLL_MS, REST_FACTOR * (performance.now() - started)), LONGEST_REST_MS);
  pollTimer = setTimeout(() => document.hidden || refresh(), rest);
}

function turnTo(position) {
  offset = Math.max(0, position);
  return refresh();
}

async function act(step, given, words) {
  const [text, tone] = await call(step, given).then(
    () => [words, "good"],
    (error) => [error.message, "bad"],
  );
  Object.assign(byId("notice"), { textContent: text, className: tone, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (byId("notice").hidden = true), 8000);
  await refresh();
}

function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    const fields = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    handle(Object.fromEntries(fields.filter(([, value]) => value)));
  });
}

// A fragment never reaches a server or its logs. It is dropped, so that a copied address holds no token.
function takeTokenFromAddress() {
  const given = /^#token=(.+)/.exec(location.hash);
  if (given) {
    history.replaceState(null, "", location.pathname);
    sessionStorage.setItem(TOKEN, new URLSearchParams(`t=${given[1].replaceAll("+", "%2B")}`).get("t"));
  }
  refresh();
}

const account = () => byId("account").value.trim() || null;

onSubmit("interrupt", (given) => act("interrupt", given, `Interrupted ${given.instance_id}.`));
onSubmit("drain", (given) =>
  act("set_capacity", { ...given, count: 0, account: account() }, `Drained ${given.instance_type}.`),
);
onSubmit("fail-zone", (given) => act("fail_zone", { ...given, account: account() }, `Took ${given.zone} down.`));
onSubmit("sign-in", ({ token }) => {
  sessionStorage.setItem(TOKEN, token ?? "");
  byId("sign-in").reset();
  refresh();
});
byId("clear-rules").addEventListener("click", () => act("clear_rules", {}, "Lifted every rule."));
byId("previous").addEventListener("click", () => turnTo(offset - PAGE_SIZE));
byId("next").addEventListener("click", () => turnTo(offset + PAGE_SIZE));
byId("span").addEventListener("change", refresh);
byId("search").addEventListener("input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => turnTo(0), 200);
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
window.addEventListener("hashchange", takeTokenFromAddress);
takeTokenFromAddress();
