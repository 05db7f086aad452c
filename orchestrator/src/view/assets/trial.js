// One trial, or two side by side.

function verifierRows({ rows, failure, parametric }) {
  const grade = (value) => (value >= 1 ? "good" : value > 0 ? "partly" : "bad");
  const score = (value) => el(`td.number.${grade(value)}`, number(value));
  const check = ({ score, measure, value, ramp, detail }) => {
    const mark = el(`span.${grade(score)}`, { good: "✓", partly: "◐", bad: "✗" }[grade(score)]);
    const around = ramp?.target == null ? "" : ` from ${ramp.target}`;
    const lines = ramp && el("small", `full marks at ${ramp.pass}${around}, none at ${ramp.fail}`);
    return el("div.check", mark, el("div", el("code", measure), value != null && ` ${number(value)}`, `: ${detail}`, lines));
  };
  const row = (row) => [[el("b", row.name), row.guard && el("small", "a guard")], score(row.score), number(row.weight), [el("div.soft", row.description), row.checks.map(check)]];
  const editable = parametric && [el("b", "parametric"), score(parametric.value), "factor", parametric.findings.map((finding) => el("div", finding))];
  return [failure && el("p.warning", failure), table(["Row", "#Score", "#Weight", "Checks"], [...rows.map(row), editable].filter(Boolean))];
}

function trialFacts(row) {
  const tile = (name, value) => el("div.tile", el("small", name), value);
  return el(
    "div.tiles",
    Object.entries(row.rewards).slice(0, 30).map(([name, value]) => tile(name, number(value))),
    tile("agent time", seconds(row.agent_seconds)),
    row.actions != null && tile("actions", row.actions),
    row.model_calls > 0 && [tile("tokens", count(tokensOf(row))), tile("cost", dollars(row.cost_usd))],
  );
}

/** Its blocks, in an order that two trials share, so that like stands beside like. */
async function trialBlocks(dir, camera, cited, links) {
  const trial = await ask("trial", dir);
  const row = trial?.row ?? (await allTrials()).find((row) => row.dir === dir);
  if (!row) return [note("There is no such trial.")];
  const head = [
    el("h1", candidateLink(row.candidate), ` on ${row.task} `, badge(row.outcome)),
    note(joined([row.purpose && `${row.split} split, ${row.purpose}, round ${row.round}`, ...(await links(row))], " · ")),
    row.reason && el("p.warning.prose", row.reason.slice(0, 4000)),
    row.remarks && el("p.warning.prose", `The agent ${row.remarks.slice(0, 4000)}`),
    trialFacts(row),
  ];
  if (!trial?.parts.length) return [head, notSaved("this trial's steps and logs")];
  const titled = (title, part) => (part.path ? `${title}: ${part.path.replace("steps/", "")}` : title);
  const meshes = trial.has_meshes && (await ask("meshes", dir));
  const verifier = (part) => {
    const log = ([name, log]) => el("details", { open: !part.report && name.startsWith("verifier") }, el("summary", name), excerpt(log));
    return (part.report || part.logs.length > 0) && section(titled("Verifier and logs", part), part.report && verifierRows(part.report), part.logs.map(log));
  };
  // The last part is the whole trial, whose steps are those that an Insight counts.
  const parts = cited || trial.parts.length === 1 ? trial.parts.slice(-1) : trial.parts.slice(0, -1);
  const steps = async (part) => section(titled("Steps", part), await stepsOf(dir, part, cited));
  const file = ([path, size]) => [isSaved ? path : el("a", { href: mediaUrl("file", dir, path), target: "_blank" }, path), bytes(size)];
  return [
    head,
    trial.has_meshes && section("The model and its reference", meshes ? overlay(meshes, camera) : note("A mesh is unreadable, or too large.")),
    parts.map(verifier),
    await Promise.all(parts.map(steps)),
    el("details", el("summary", `Files in ${dir}`), table(["File", "#Size"], trial.files.map(file))),
  ];
}

async function trialPage({ dir, beside, step }) {
  const camera = newCamera();
  if (beside) {
    const alone = (row) => [link("trial", { dir: row.dir }, "Show alone")];
    const sides = await Promise.all([dir, beside].map((dir) => trialBlocks(dir, camera, 0, alone)));
    return el("div.pair", [0, 1, 2, 3, 4].map((block) => sides.map((side) => el("div", side[block]))));
  }
  const pairings = async ({ candidate, task, split }) => {
    const rival = candidate === "agent-0" ? overview.run?.brief.candidate : "agent-0";
    const isFair = (other) => other.candidate === rival && other.task === task && other.split === split;
    const other = (await allTrials()).findLast((other) => isFair(other) && other.outcome !== "harness_failed");
    return [other && link("trial", { dir, beside: other.dir }, `Beside ${rival}`), link("trials", { beside: dir, task, split }, "Beside another trial")];
  };
  return trialBlocks(dir, camera, Number(step), pairings);
}
