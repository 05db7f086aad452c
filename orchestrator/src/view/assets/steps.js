// A trial's steps, a page at a time, beside its recording if it has one.

const PAGE_STEPS = 50;
const inPart = (part, path) => (part.path ? `${part.path}/${path}` : path);

function content({ words, images }, name, picture) {
  return [excerpt(words, name) || null, images.length > 0 && el("div.pictures", images.map(picture))];
}

function stepCard(step, picture, seek) {
  const { prompt_tokens, completion_tokens, cached_tokens, cost_usd } = step.metrics ?? {};
  const facts = [
    step.model,
    prompt_tokens != null && `${count(prompt_tokens)} in${cached_tokens ? ` (${count(cached_tokens)} cached)` : ""}`,
    completion_tokens != null && `${count(completion_tokens)} out`,
    cost_usd != null && dollars(cost_usd),
  ];
  const result = (result) => el(result.is_error ? "div.result.failed" : "div.result", content(result.content, "pre", picture));
  const argument = ([name, value]) => el("div.argument", el("span.soft", name), el("div", excerpt(value)));
  const call = (call) =>
    el("div.call", el("code", call.name), call.arguments.map(argument), step.results.filter((it) => it.call === call.id).map(result));
  const message = content(step.message, "div.prose", picture);
  return el(
    `article.card.step.${step.source}`,
    el("div.about", el("b", `${step.number}. ${step.is_subagent ? "subagent: " : ""}${step.source}`), el("small", joined(facts, " · ")), seek),
    step.reasoning?.text && el("details", el("summary", "Reasoning"), excerpt(step.reasoning, "div.prose")),
    step.source === "system" ? el("details", el("summary", "The system prompt"), message) : message,
    step.calls.map(call),
    step.results.filter((it) => !step.calls.some((call) => call.id === it.call)).map(result),
    step.calls_left_out > 0 && note(`${step.calls_left_out} more calls are left out.`),
  );
}

/** `cited` is the number of a step to start at and to mark. */
async function stepsOf(dir, part, cited) {
  const picture = (path) => {
    const src = mediaUrl("file", dir, inPart(part, `agent/${path}`));
    const enlarge = (event) => event.target.classList.toggle("large");
    return src ? el("img", { src, alt: plain(path), loading: "lazy", onclick: enlarge }) : notSaved("this picture");
  };
  const src = part.recording && mediaUrl("file", dir, inPart(part, "agent/recording.mp4"));
  const video = src && el("video", { src, controls: true, preload: "metadata" });
  const list = el("div.steps");
  let timed = [];
  const card = (step) => {
    const time = Math.max(0, Date.parse(step.timestamp) - Date.parse(part.recording?.started_at)) / 1000;
    const isTimed = video && !Number.isNaN(time);
    const seek = isTimed && el("button.seek", { onclick: () => (video.currentTime = time) }, `▶ ${seconds(time)}`);
    const element = stepCard(step, picture, seek);
    element.classList.toggle("cited", step.number === cited);
    if (isTimed) timed.push({ time, element });
    return element;
  };
  video?.addEventListener("timeupdate", () => {
    const now = timed.findLast(({ time }) => time <= video.currentTime + 0.01);
    timed.forEach((step) => step.element.classList.toggle("playing", step === now));
  });
  const show = async (from) => {
    const page = await ask("steps", dir, part.path, from);
    const turn = (start, text) => el("button", { onclick: () => show(start).then(() => list.scrollIntoView()) }, text);
    timed = [];
    const parts = [
      from > 0 && turn(from - PAGE_STEPS, "Earlier steps"),
      page ? page.steps.map(card) : notSaved("these steps"),
      page?.fault && el("p.warning", `The trace cannot be read further: ${page.fault}`),
      page?.more && turn(from + PAGE_STEPS, "Later steps"),
    ];
    list.replaceChildren(el("div", parts));
  };
  await show(cited > 0 ? Math.floor((cited - 1) / PAGE_STEPS) * PAGE_STEPS : 0);
  return video ? el("div.recorded", el("div.screen", video), list) : [part.recording && notSaved("the recording"), list];
}
