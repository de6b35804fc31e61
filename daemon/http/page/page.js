// Shows /status. Whatever comes from the daemon enters the page as text, never as markup.
"use strict";

const REFRESH_MS = 2000;
const CHART_POINTS = 150;
const MOST_JOBS = 200;
const ENDED_STATES = ["complete", "cancelled", "failed"];

const rates = [];
let timer = null;

function part(id) {
  return document.getElementById(id);
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function count(number) {
  return number === null ? "" : Math.round(number).toLocaleString("en");
}

function shortId(id) {
  return id ? id.slice(0, 8) : "";
}

function shortTime(time) {
  return new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
}

function withReason(state, reason) {
  return reason ? `${state}: ${reason}` : state;
}

function progress(job) {
  const bar = document.createElement("progress");
  bar.max = Math.max(job.total, 1);
  bar.value = job.done;
  return element("span", "", `${count(job.done)} of ${count(job.total)}`, bar);
}

// Each column is its title, its class, and its cell for a row.
const JOB_COLUMNS = [
  ["job", "id", (job) => shortId(job.id)],
  ["name", "name", (job) => job.tag ?? ""],
  ["owner", "", (job) => job.owner],
  ["model", "text", (job) => job.model ?? ""],
  ["state", "text", (job) => withReason(job.state, job.cause)],
  ["results", "number", progress],
  ["failed", "number", (job) => count(job.failed)],
  ["tokens/s", "number", (job) => (job.workers > 0 ? count(job.tokens_per_second) : "")],
  ["submitted", "", (job) => shortTime(job.submitted)],
];

const WORKER_COLUMNS = [
  ["worker", "text", (worker) => worker.name],
  ["backend", "", (worker) => worker.backend],
  ["state", "text", (worker) => withReason(worker.state, worker.idle_reason)],
  ["job", "id", (worker) => shortId(worker.job)],
  ["items held", "number", (worker) => count(worker.items_held)],
  ["tokens/s", "number", (worker) => count(worker.tokens_per_second)],
];

function fillTable(table, columns, rows) {
  const titles = columns.map(([title, className]) => element("th", className, title));
  const lines = rows.map((row) =>
    element("tr", "", ...columns.map(([, className, cell]) => element("td", className, cell(row)))),
  );
  table.replaceChildren(element("thead", "", element("tr", "", ...titles)), element("tbody", "", ...lines));
  table.hidden = rows.length === 0;
}

// Direct requests are no job, so only the workers' rates cover them. Those are an administrator's to see.
function totalRate(status, field) {
  const sources = status.caller.admin ? status.workers : status.jobs;
  return sources.reduce((total, source) => total + source[field], 0);
}

function showTotals(status, unfinished) {
  const totals = [
    ["tokens a second", totalRate(status, "tokens_per_second")],
    ["results a second", totalRate(status, "results_per_second")],
    ["unfinished jobs", unfinished.length],
    ["workers", status.workers.length],
  ];
  part("totals").replaceChildren(
    ...totals.map(([title, value]) => element("div", "", element("dt", "", title), element("dd", "", count(value)))),
  );
}

function showChart(rate) {
  rates.push(rate);
  rates.splice(0, rates.length - CHART_POINTS);

  const peak = Math.max(...rates);
  const { width, height } = part("chart").ownerSVGElement.viewBox.baseVal;
  const points = rates.map((value, i) => {
    const x = width - ((rates.length - 1 - i) * width) / (CHART_POINTS - 1);
    return `${x},${height - 1 - ((height - 2) * value) / Math.max(peak, 1)}`;
  });
  part("chart").setAttribute("points", points.join(" "));

  const minutes = (CHART_POINTS * REFRESH_MS) / 60000;
  part("chart-title").textContent = `Tokens a second over the last ${minutes} minutes, at most ${count(peak)}`;
}

function describeJobs(total) {
  if (total > MOST_JOBS) {
    return `${count(total - MOST_JOBS)} more are not shown.`;
  }
  return total === 0 ? "There are no jobs." : "";
}

function showStatus(status) {
  const latestFirst = [...status.jobs].reverse();
  const unfinished = latestFirst.filter((job) => !ENDED_STATES.includes(job.state));
  const ended = latestFirst.filter((job) => ENDED_STATES.includes(job.state));

  part("caller").textContent = status.caller.name + (status.caller.admin ? " (administrator)" : "");
  showTotals(status, unfinished);
  showChart(totalRate(status, "tokens_per_second"));
  fillTable(part("jobs"), JOB_COLUMNS, [...unfinished, ...ended].slice(0, MOST_JOBS));
  fillTable(part("workers"), WORKER_COLUMNS, status.workers);
  part("jobs-note").textContent = describeJobs(status.jobs.length);
  part("workers-note").textContent = status.workers.length === 0 ? "No worker is connected, so jobs wait." : "";
  showView(true);
}

function showView(isSignedIn) {
  part("sign-in").hidden = isSignedIn;
  part("account").hidden = part("status").hidden = !isSignedIn;
}

function showNotice(text) {
  part("notice").textContent = text;
  part("notice").hidden = text === "";
}

function signOut(notice) {
  clearTimeout(timer);
  sessionStorage.removeItem("token");
  rates.length = 0;
  for (const id of ["caller", "totals", "jobs", "workers"]) {
    part(id).replaceChildren();
  }
  showView(false);
  showNotice(notice);
}

async function askStatus(token) {
  try {
    const response = await fetch("status", { headers: { Authorization: `Bearer ${encodeURI(token)}` } });
    return { code: response.status, body: await response.json() };
  } catch {
    return { code: 0, body: { error: { message: "the daemon does not answer" } } };
  }
}

async function refresh() {
  const token = sessionStorage.getItem("token");
  const { code, body } = await askStatus(token);
  if (token !== sessionStorage.getItem("token")) {
    return;
  }
  if (code === 401) {
    signOut("The token is unknown or revoked.");
    return;
  }

  if (code === 200) {
    showStatus(body);
  }
  showNotice(code === 200 ? "" : `This is not up to date: ${body.error.message}.`);
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
}

part("sign-out").addEventListener("click", () => signOut(""));
part("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", part("token").value.trim());
  part("token").value = "";
  refresh();
});

if (sessionStorage.getItem("token")) {
  refresh();
} else {
  showView(false);
}
