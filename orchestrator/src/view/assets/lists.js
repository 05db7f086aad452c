// The list of trials, and the table of tasks by candidates.

const TRIALS_A_PAGE = 100;
const TASKS_A_PAGE = 100;
const CANDIDATES_A_PAGE = 12;

/** `fixed` filters it further. With `query.beside`, a row opens next to that trial. */
async function trialList(page, query, fixed = {}) {
  const matches = (wanted) => (trial) => Object.entries(wanted).every(([key, value]) => !value || trial[key] === value);
  const all = (await allTrials()).filter(matches(fixed));
  const keys = ["candidate", "task", "split", "purpose", "outcome"].filter((key) => !fixed[key]);
  const trials = all.filter(matches(Object.fromEntries(keys.map((key) => [key, query[key]])))).reverse();
  const change = (key) => (value) => go(page, { ...query, [key]: value, from: null });
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const filters = keys.map((key) => {
    const values = [...new Set(all.map((trial) => trial[key]))].filter(Boolean).sort(byName);
    const options = [["", "all"], ...values.map((value) => [value, key === "task" ? value : words(value)])];
    return (values.length > 1 || query[key]) && choice(key, options, query[key] ?? "", change(key));
  });
  const orders = overview.metrics.flatMap((metric) => [
    [`worst ${metric.name}`, (trial) => signOf(metric) * (own(trial.rewards, metric.name) ?? -signOf(metric) * 1e300)],
    [`best ${metric.name}`, (trial) => -signOf(metric) * (own(trial.rewards, metric.name) ?? -signOf(metric) * 1e300)],
  ]);
  orders.push(["slowest", (trial) => -trial.agent_seconds], ["most tokens", (trial) => -tokensOf(trial)]);
  const rank = new Map(orders).get(query.order);
  if (rank) trials.sort((a, b) => rank(a) - rank(b));
  const order = choice("first", [["", "latest"], ...orders.map(([name]) => [name, name])], query.order ?? "", change("order"));

  const [shown, pager] = paged(trials, TRIALS_A_PAGE, page, query, "from", "trials");
  const open = ({ dir }) => (query.beside ? { dir: query.beside, beside: dir } : { dir });
  const columns = [
    ["Task", (trial) => link("trial", open(trial), trial.task)],
    !fixed.candidate && ["Candidate", (trial) => candidateLink(trial.candidate)],
    overview.run && ["Purpose", (trial) => `${trial.purpose}, round ${trial.round}`],
    ["Outcome", (trial) => badge(trial.outcome)],
    ...overview.metrics.map(({ name }) => [`#${name}`, (trial) => number(own(trial.rewards, name))]),
    all.some(tokensOf) && ["#Tokens", (trial) => count(tokensOf(trial))],
    all.some((trial) => trial.cost_usd) && ["#Cost", (trial) => dollars(trial.cost_usd)],
    all.some((trial) => trial.actions != null) && ["#Actions", (trial) => trial.actions],
    ["#Time", (trial) => seconds(trial.agent_seconds)],
    shown.some((trial) => trial.reason) && ["Why", (trial) => el("td.reason", trial.reason?.slice(0, 300))],
  ].filter(Boolean);
  const rows = shown.map((trial) => columns.map(([, cell]) => cell(trial)));
  return [el("div.controls", filters, order, pager), table(columns.map(([header]) => header), rows)];
}

const tokensOf = (trial) => trial.input_tokens + trial.output_tokens;

async function trialsPage(query) {
  const hint = query.beside && note("Pick a trial to show beside ", link("trial", { dir: query.beside }, query.beside));
  return [el("h1", "Trials"), hint, await trialList("trials", query)];
}

async function tasksPage(query) {
  const place = Number(query.metric) || 0;
  const metric = overview.metrics[place];
  const all = (await ask("tasks", "", "", place)) ?? [];
  if (all.length === 0) return note("No trial has been scored.");
  const splits = [...new Set(all.map((task) => task.split))].filter(Boolean);
  const split = query.split ?? (splits.includes("validation") ? "validation" : splits[0]);
  const tasks = all.filter((task) => !split || task.split === split);
  const measured = new Set(tasks.flatMap((task) => Object.keys(task.means)));
  const ranked = overview.run ? candidates().map(({ name }) => name) : [...measured];
  const others = ranked.filter((name) => name !== "agent-0" && measured.has(name));
  const [rows, rowPager] = paged(tasks, TASKS_A_PAGE, "tasks", query, "from", "tasks");
  const [names, columnPager] = paged(others, CANDIDATES_A_PAGE, "tasks", query, "column", "candidates");
  if (measured.has("agent-0")) names.unshift("agent-0");

  const gain = (task, name) => signOf(metric) * (own(task.means, name) - own(task.means, "agent-0")) || 0;
  const largest = Math.max(1e-9, ...rows.flatMap((task) => names.map((name) => Math.abs(gain(task, name)))));
  const cell = (task, candidate) => {
    const mean = own(task.means, candidate);
    if (mean == null) return null;
    const isWorse = gain(task, candidate) <= -0.0005;
    const trials = link("trials", { candidate, task: task.task, split }, isWorse && "▼ ", number(mean));
    const cell = el(isWorse ? "td.number.heat.worse" : "td.number.heat", trials);
    cell.style.setProperty("--heat", `${(45 * Math.abs(gain(task, candidate))) / largest}%`);
    return cell;
  };
  const change = (key) => (value) => go("tasks", { ...query, [key]: value, from: null });
  return [
    el("h1", "Tasks"),
    note("Each candidate's mean, best candidate first. Green is better than agent-0, and red is worse."),
    el(
      "div.controls",
      choice("metric", overview.metrics.map(({ name }, index) => [String(index), name]), String(place), change("metric")),
      splits.length > 1 && choice("split", splits.map((name) => [name, name]), split, change("split")),
      rowPager,
      columnPager,
    ),
    table(
      ["Task", ...names.map((name) => el("th.number", candidateLink(name)))],
      rows.map((task) => [link("trials", { task: task.task, split }, task.task), ...names.map((name) => cell(task, name))]),
    ),
  ];
}
