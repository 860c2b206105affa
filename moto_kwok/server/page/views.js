// Each function shows one route's answer. `act(step, arguments, words)` runs a scenario step.

import { drawChart } from "./chart.js";
import { badge, button, byId, clock, count, dollars, element, fillTable, price, setText, update } from "./dom.js";

const STATE_TONES = { running: "good", pending: "warn", stopping: "warn", "shutting-down": "warn" };
const MOST_ROWS = 200;

const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);
const toned = (number, tone) => element("span", number ? tone : "quiet", count(number));
const pairs = (object, separator) => Object.entries(object).map((pair) => pair.join(separator)).join(", ");

const POOL = [
  ["Type", "", (row) => row.instance_type],
  ["Zone", "", (row) => row.zone],
  ["Market", "", (row) => row.capacity_type],
];
const FIGURES = [
  ["Instances", "right", (row) => count(row.instances)],
  ["Nodes", "right", (row) => count(row.nodes)],
  ["An hour", "right", (row) => dollars(row.hourly_cost)],
];

export function showStatus(status, act) {
  showFigures(status);
  showShares("zones", status.zones);
  showShares("types", status.instance_types);
  showShares("markets", status.capacity_types);
  showCalls(status.calls);
  showPools(status, act);
  showRules(status.rules, act);
  update(byId("zone-names"), status.zones.map(({ name }) => new Option(name)));
  update(byId("type-names"), status.instance_types.map(({ name }) => new Option(name)));
}

function showFigures(status) {
  const states = Object.keys(status.states).sort().map((state) => `${count(status.states[state])} ${state}`);
  const [throttled, errors] = ["throttled", "errors"].map((field) => count(sum(status.calls, field)));
  setText("about", [status.version, status.cluster, status.store].filter(Boolean).join(" · "));
  setText("instance-count", count(status.instances));
  setText("states", states.join(" · ") || "none launched yet");
  setText("node-count", count(status.nodes));
  setText("owner", `owner ${status.owner}`);
  setText("hourly-cost", dollars(status.hourly_cost));
  setText("cost-so-far", `${dollars(status.cost_so_far)} so far`);
  setText("call-count", count(sum(status.calls, "calls")));
  setText("call-failures", `${throttled} throttled · ${errors} failed`);
  setText("backlog", count(status.sync.backlog));
  setText("sync-errors", `${count(status.sync.errors)} errors since the start`);
}

function showShares(id, rows) {
  const largest = Math.max(1, ...rows.map((row) => row.instances));
  const name = (row) => (row.down ? element("span", "", row.name, badge("down", "bad")) : row.name);
  const bar = (row) => {
    const made = element("div", "bar");
    made.style.width = `${Math.ceil((100 * row.instances) / largest)}%`;
    return made;
  };
  const columns = [["", "", name], ["", "fill", bar], ...FIGURES];
  fillTable(byId(id), columns, rows.slice(0, MOST_ROWS), "No instances.");
}

function showCalls(calls) {
  const columns = [
    ["Action", "", (row) => `${row.service}:${row.action}`],
    ["Calls", "right", (row) => count(row.calls)],
    ["Throttled", "right", (row) => toned(row.throttled, "warn")],
    ["Errors", "right", (row) => toned(row.errors, "bad")],
    ["", "fill quiet", (row) => pairs(row.error_codes, " × ")],
  ];
  fillTable(byId("calls"), columns, calls.slice(0, MOST_ROWS), "No AWS calls yet.");
}

function showPools({ pools, pool_count: total }, act) {
  const drain = ({ account, instance_type, zone, capacity_type }) =>
    button("Drain", () =>
      act("set_capacity", { account, instance_type, zone, capacity_type, count: 0 }, `Drained ${instance_type}.`),
    );
  setText("pools-title", total > pools.length ? `Largest ${pools.length} of ${count(total)} pools` : "Pools");
  const drainIn = (row) => Object.assign(drain(row), { title: `account ${row.account}` });
  const isShared = pools.some((row) => row.account !== pools[0].account);
  const accounts = isShared ? [["Account", "quiet", (row) => row.account]] : [];
  const columns = [["", "", drainIn], ...POOL, ...accounts, ...FIGURES];
  fillTable(byId("pools"), columns, pools, "No instances.");
}

// For each kind of rule: the step that lifts it, and that step's arguments.
const poolOf = ({ instance_type, zone, capacity_type }) => ({ instance_type, zone, capacity_type });
const actionOf = ({ service, action }) => (service === "*" ? action : `${service}:${action}`);
const LIFTS = {
  capacity: (rule) => rule.count !== null && ["set_capacity", { ...poolOf(rule), count: null }],
  price: (rule) => rule.price !== null && ["set_price", { ...poolOf(rule), price: null }],
  outage: (rule) => rule.down && ["restore_zone", { zone: rule.zone }],
  fault: (rule) => ["fail", { action: actionOf(rule), code: rule.code, times: 0 }],
  latency: (rule) => rule.seconds > 0 && ["set_latency", { action: actionOf(rule), seconds: 0 }],
};

function showRules(rules, act) {
  const terms = ({ kind, account, ...fields }) => {
    const words = Object.entries(fields)
      .filter(([name, value]) => value !== "*" && value !== "" && !(name === "probability" && value === 1))
      .map(([name, value]) => {
        if (name === "down") return value ? "down" : "up";
        return typeof value === "string" ? value : `${name} ${value ?? "unlimited"}`;
      });
    const made = element("span", "", words.join(" · "));
    made.title = `account ${account}`;
    return made;
  };
  const lift = (rule) => {
    const [step, given] = LIFTS[rule.kind]?.(rule) || [];
    return step ? button("Lift", () => act(step, { ...given, account: rule.account }, "Lifted the rule.")) : "";
  };
  const columns = [["", "", (rule) => badge(rule.kind, "warn")], ["", "fill", terms], ["", "right", lift]];
  fillTable(byId("rules"), columns, rules.slice(-MOST_ROWS), "None.");
  byId("clear-rules").disabled = !rules.length;
}

export function showHistory(samples) {
  drawChart(byId("node-chart"), samples.map(([time, nodes]) => [time, nodes]), count, 1);
  drawChart(byId("cost-chart"), samples.map(([time, , cost]) => [time, cost]), dollars, 0.01);
}

const chosenOpen = new Map(); // the launches that the user opened or closed; otherwise the newest is open

export function showLaunches(launches) {
  const columns = [
    ...POOL,
    ["Price", "right", (pool) => price(pool.price)],
    ["Launched", "right", (pool) => toned(pool.launched, "good")],
    ["Why", "clip", (pool) => {
      const made = element("span", pool.launched ? "good" : pool.error ? "bad" : "quiet", pool.reason);
      made.title = pool.reason;
      return made;
    }],
  ];
  const entries = launches.map((launch, index) => {
    const key = `${launch.time} ${launch.requester}`;
    const shown = launch.pools.length < launch.pool_count ? `${launch.pools.length} of ` : "";
    const tone = launch.fulfilled >= launch.target ? "good" : launch.fulfilled ? "warn" : "bad";
    const summary = element(
      "summary",
      "",
      element("span", "quiet", clock(new Date(launch.time))),
      element("span", "id", launch.requester),
      badge(`${count(launch.fulfilled)} of ${count(launch.target)}`, tone),
      element("span", "quiet", `${launch.strategy} · ${shown}${count(launch.pool_count)} pools`),
    );
    const entry = element("details", "", summary, fillTable(element("table"), columns, launch.pools));
    entry.open = chosenOpen.get(key) ?? index === 0;
    summary.addEventListener("click", () => chosenOpen.set(key, !entry.open));
    return entry;
  });
  update(byId("launches"), entries.length ? entries : [element("p", "quiet", "No fleets yet.")]);
}

export function showInstances({ total, offset, instances }, act) {
  const state = (row) =>
    row.interrupted ? badge("interrupted", "bad") : badge(row.state, STATE_TONES[row.state] ?? "quiet");
  const tags = (row) => {
    const made = element("span", "quiet", pairs(row.tags, "="));
    made.title = made.textContent;
    return made;
  };
  const interrupt = ({ id, interruptible }) =>
    interruptible ? button("Interrupt", () => act("interrupt", { instance_id: id }, `Interrupted ${id}.`)) : "";
  const columns = [
    ["Instance", "id", (row) => row.id],
    ["State", "", state],
    ...POOL,
    ["Price", "right", (row) => price(row.price)],
    ["Node", "id", (row) => row.node ?? "none"],
    ["Tags", "clip", tags],
    ["", "right", interrupt],
  ];
  fillTable(byId("instances"), columns, instances, "No instances match.");
  const last = offset + instances.length;
  setText("range", total ? `${count(offset + 1)}–${count(last)} of ${count(total)}` : "");
  byId("previous").disabled = offset === 0;
  byId("next").disabled = last >= total;
}
