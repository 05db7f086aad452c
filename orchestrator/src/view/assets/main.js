// Picks the page that the address names, and follows a run while it goes on.

const PAGES = new Map([
  ["", overviewPage],
  ["tasks", tasksPage],
  ["trials", trialsPage],
  ["insights", findingsPage],
  ["candidate", candidatePage],
  ["trial", trialPage],
]);
const POLL_MS = 2000;
const main = document.querySelector("main");
const state = el("span.state");
let renders = 0;

function place() {
  const [, page = "", query = ""] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return [PAGES.has(page) ? page : "", Object.fromEntries(new URLSearchParams(query))];
}

function renderHeader() {
  const tabs = [
    ["", "Overview"],
    ["tasks", "Tasks"],
    ["trials", `Trials (${count(overview.trials)})`],
    overview.findings.length > 0 && ["insights", `Insights (${overview.findings.length})`],
  ];
  const tab = ([page, text]) => link(page, {}, text, { ariaCurrent: page === place()[0] ? "page" : null });
  document.title = plain(overview.title);
  document.querySelector("header").replaceChildren(el("b", overview.title), el("nav", tabs.filter(Boolean).map(tab)), state);
}

async function render() {
  const [[page, query], turn] = [place(), ++renders];
  main.ariaBusy = "true";
  let content;
  try {
    overview ??= await ask("overview");
    renderHeader();
    content = await PAGES.get(page)(query);
  } catch (error) {
    content = el("p.warning.fault", `This cannot be shown: ${error.message}`);
  }
  if (turn !== renders) return;
  main.replaceChildren(el("div", content));
  main.ariaBusy = "false";
}

async function follow() {
  try {
    const { version, running } = await ask("state");
    state.replaceChildren(running ? badge("running") : "");
    document.body.classList.toggle("is-running", running);
    // A finished trial never changes, and an open menu should not be snatched away.
    if (version !== overview?.version && !main.querySelector("select:focus, details[open]")) {
      overview = await ask("overview");
      if (place()[0] === "trial") renderHeader();
      else await render();
    }
  } catch {
    state.replaceChildren(badge("not_updating"));
  }
  setTimeout(follow, POLL_MS);
}

async function navigate() {
  await render();
  const cited = main.querySelector(".cited");
  if (cited) cited.scrollIntoView({ block: "center" });
  // A filter or a page of a candidate's trials leaves the reader where they were.
  else if (main.dataset.shows !== (place()[1].name ?? "") || !place()[1].name) scrollTo(0, 0);
  main.dataset.shows = place()[1].name ?? "";
}

addEventListener("hashchange", navigate);
navigate().then(() => isSaved || follow());
