// The latest launches and calls. An entry never changes, and opens to more. `read(route, query)` asks the server.

import { badge, button, byId, clock, count, element, price, update } from "./dom.js";
import { arrange, fillTable } from "./rows.js";
import { POOL, because, toned } from "./views.js";

const MAX_PARAMS_SHOWN = 100_000; // characters
const GONE = "It has left the server's log.";

function showLog(id, items, makeEntry, empty, view) {
  const make = (item) => {
    const entry = makeEntry(item);
    entry.addEventListener("click", () => (entry.dataset.chosen = "yes"));
    return entry;
  };
  if (items.length) arrange(byId(id), items, { key: (item) => `${item.number} ${item.time}`, make, view: `?${view}` });
  else arrange(byId(id), [empty], { key: String, make: () => element("span", "quiet", empty), view: empty });
}

function poolTable(launch) {
  const why = ({ launched, error, reason, rule }) =>
    element("span", launched ? "good" : error ? "bad" : "quiet", reason, because(launch.rules[rule]));
  const columns = [
    ...POOL,
    ["Price", "right", (pool) => price(pool.price)],
    ["Launched", "right labelled", (pool) => toned(pool.launched, "good")],
    ["Why", "fill", why],
  ];
  const pools = launch.pools.map((pool, index) => ({ ...pool, name: String(index) }));
  return fillTable(element("table", "stack"), columns, pools);
}

export function showLaunches(launches, read) {
  const make = (launch) => {
    const tone = launch.fulfilled >= launch.target ? "good" : launch.fulfilled ? "warn" : "bad";
    const summary = element(
      "summary",
      "",
      element("span", "quiet", clock(new Date(launch.time))),
      element("span", "id", launch.requester),
      badge(`${count(launch.fulfilled)} of ${count(launch.target)}`, tone),
      element("span", "quiet", `${launch.strategy} · pools: ${count(launch.pool_count)}`),
    );
    const body = element("div", "", poolTable(launch));
    const showAll = async () => {
      const found = await read("launches", { number: launch.number });
      if (found) body.replaceChildren(found.length ? poolTable(found[0]) : GONE);
      summary.focus({ preventScroll: true });
    };
    if (launch.pools.length < launch.pool_count) {
      body.append(button(`Show all ${count(launch.pool_count)} pools`, showAll));
    }
    return element("details", "", summary, body);
  };
  showLog("launches", launches, make, "No fleets yet.");
  for (const entry of byId("launches").querySelectorAll(":scope > :not([data-chosen])")) {
    entry.open = !entry.previousElementSibling;
  }
}

function describeCall(call) {
  const params = JSON.stringify(call.params, (_, value) => value?.$time ?? value, 2);
  const rest = params.length > MAX_PARAMS_SHOWN ? "\n… `moto-kwok calls` prints the rest." : "";
  return [
    ...(call.error ? [element("p", "bad", `HTTP ${call.status} ${call.error}: ${call.message}`)] : []),
    ...call.notes.map((note) => element("p", "warn", note)),
    element("pre", "", params.slice(0, MAX_PARAMS_SHOWN) + rest),
    element("p", "quiet", [call.account, call.region, call.user_agent].join(" · ")),
  ];
}

export function showRecentCalls(calls, read, query) {
  const make = (call) => {
    const summary = element(
      "summary",
      "",
      element("span", "quiet", clock(new Date(call.time))),
      element("span", "", `${call.service}:${call.action}`),
      badge(call.error ?? (call.notes.length ? "ok, with a note" : "ok"), call.error ? "bad" : call.notes.length ? "warn" : "good"),
      element("span", "quiet", `${count(Math.ceil(call.seconds * 1000))} ms`),
    );
    const body = element("div");
    const entry = element("details", "", summary, body);
    entry.addEventListener("toggle", async () => {
      if (body.children.length) return;
      const found = await read("recent-calls", { number: call.number });
      if (found) update(body, found.length ? describeCall(found[0]) : [element("p", "quiet", GONE)]);
    });
    return entry;
  };
  showLog("recent-calls", calls, make, query ? "No calls match." : "No AWS calls yet.", query);
}
