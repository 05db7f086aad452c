// The verdict, the ranking, one candidate, and the findings.

const MOST_RANKED = 8;

function verdict({ brief, next }) {
  const [header, ...rows] = brief.table;
  const answers = brief.answers.map(([question, answer]) => [el("dt", question), el("dd", answer)]);
  const isWon = candidates()[0]?.verdict === "winner";
  const change = brief.candidate && link("candidate", { name: brief.candidate }, `Read the diff of ${brief.candidate}`);
  return el(
    isWon ? "section.verdict.won" : "section.verdict",
    el("h1", brief.headline),
    header && [note(brief.caption), table(header.map((name, column) => (column ? `#${name}` : name)), rows)],
    el("dl", answers, el("dt", "What next"), el("dd.next", next.advice, el("pre", next.command)), el("dd.wide", change)),
    brief.caveats.map(([name, meaning]) => el("p.warning", el("b", `${name}. `), meaning)),
  );
}

function gainOf(candidate, metric) {
  const gain = candidate.gains.find((gain) => gain.metric === metric.name);
  const span = gain?.interval && gain.basis !== "exact" ? `: ${gain.interval.map(signed).join(" to ")}` : "";
  return gain && [signed(gain.gain), el("small", gain.basis + span)];
}

function ranking(shown) {
  const has = (key) => candidates().some((candidate) => candidate.per_validation_trial?.[key] > 0);
  const costs = [
    has("tokens") && ["#Tokens", (each) => count(each.tokens)],
    has("cost_usd") && ["#Cost", (each) => dollars(each.cost_usd)],
    has("actions") && ["#Actions", (each) => each.actions?.toFixed(1)],
    ["#Time", (each) => seconds(each.seconds)],
  ].filter(Boolean);
  const row = (candidate) => [
    candidateLink(candidate.name),
    el("span", { title: plain(candidate.reason) }, badge(candidate.verdict)),
    ...overview.metrics.flatMap((metric) => {
      const mean = own(candidate.validation, metric.name);
      return [mean && [number(mean.mean), el("small", `n = ${mean.n}`)], gainOf(candidate, metric)];
    }),
    ...costs.map(([, text]) => candidate.per_validation_trial && text(candidate.per_validation_trial)),
    candidate.parent && candidateLink(candidate.parent),
  ];
  const scores = overview.metrics.flatMap((metric) => [`#${metric.name}`, "#Gain"]);
  return table(["Candidate", "Verdict", ...scores, ...costs.map(([header]) => header), "Parent"], shown.map(row));
}

/** As an image, where nothing in it could run. */
function plot({ svg, title }) {
  const src = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  return el("img.plot", { src, alt: plain(title), onload: () => URL.revokeObjectURL(src) });
}

function shapes() {
  const figure = ({ dir, label, caption }) => {
    const src = mediaUrl("picture", dir);
    const picture = src && el("img", { src, alt: label, loading: "lazy", width: 1440, height: 360 });
    return el("figure", link("trial", { dir }, picture, el("figcaption", el("b", `${label}: `), caption)));
  };
  const key = "The reference in blue, the model in orange, then what is missing (blue) and surplus (orange).";
  return overview.shapes.length > 0 && section("The models", note(key), el("div.gallery", overview.shapes.map(figure)));
}

async function overviewPage(query) {
  if (!overview.run) return [el("h1", overview.title), evalMeans(), await trialList("", query), shapes()];
  const all = candidates();
  const shown = query.all ? all : all.filter((one, place) => place < MOST_RANKED || one.verdict === "baseline");
  return [
    verdict(overview.run),
    section(
      "Ranking",
      note("Means of a validation trial. A gain is against agent-0, and positive is better."),
      ranking(shown),
      shown.length < all.length && el("p", link("", { all: 1 }, `Show all ${all.length} candidates`)),
    ),
    overview.run.plots.length > 0 && section("Gains, progress and cost", overview.run.plots.map(plot)),
    shapes(),
  ];
}

function evalMeans() {
  const text = ([name, { mean, n }]) => `${name} ${number(mean)} (n = ${n})`;
  return overview.means.length > 0 && el("p", "Means: ", overview.means.map(text).join(", "));
}

async function candidatePage(query) {
  const candidate = candidates().find(({ name }) => name === query.name);
  if (!candidate) return note("There is no such candidate.");
  const { name, parent, merged_with, repairs, description, offences } = candidate;
  const files = parent && (await ask("candidate", name));
  const children = candidates().filter((other) => other.parent === name);
  const facts = [
    ["Why", candidate.reason],
    parent && ["From", [candidateLink(parent), merged_with && [" merged with ", candidateLink(merged_with)], `, in round ${candidate.round}`]],
    repairs && ["Repairs", candidateLink(repairs)],
    children.length > 0 && ["Parent of", joined(children.map((child) => candidateLink(child.name)), ", ")],
    description && ["The proposer says", el("div.prose", description)],
    offences.length > 0 && ["Refused for", offences.slice(0, 100).map((offence) => el("div", offence))],
    ["SHA-256", el("code", candidate.sha256)],
  ];
  return [
    el("h1", name, " ", badge(candidate.verdict)),
    el("dl", facts.filter(Boolean).map(([term, fact]) => [el("dt", term), el("dd", fact)])),
    ranking(candidates().filter((other) => other === candidate || other.verdict === "baseline")),
    parent && !files && notSaved("its diff"),
    files?.from_baseline && section("Against agent-0", diff(files.from_baseline)),
    files && section(`Against ${parent}`, diff(files.from_parent)),
    files?.log?.text && el("details", el("summary", "The proposer's log"), excerpt(files.log)),
    section("Trials", await trialList("candidate", query, { candidate: name })),
  ];
}

function findingsPage() {
  const cited = ({ trace, steps, dir }) =>
    el("li", dir ? link("trial", { dir }, trace) : `${trace} (not in this folder)`, steps.length > 0 && ": step ",
      joined(steps.map((step) => (dir ? link("trial", { dir, step }, step) : String(step))), ", "));
  const finding = ({ origin, title, explanation, evidence }) =>
    el("article.card", el("small", origin), el("h3", title), el("p.prose", explanation), el("ul", evidence.map(cited)));
  const about = "A model's reading of train trials, or the signals'. Figures in its words are left out, as they were not measured.";
  return [el("h1", "Insights and root causes"), note(about), overview.findings.map(finding)];
}
