// Where data comes from: the server, or elements of this file that hold what the server would answer.

const isSaved = document.querySelector("script[type='application/json']") !== null;

function savedAnswer(request) {
  const utf8 = new TextEncoder().encode(request.join("\n"));
  return JSON.parse(document.getElementById(btoa(String.fromCharCode(...utf8)))?.textContent ?? "null");
}

const urlOf = ([what, of = "", path = "", number = 0]) => `${what}?${new URLSearchParams({ of, path, number })}`;

/** Null when there is no such thing. */
async function ask(...request) {
  if (isSaved) return savedAnswer(request);
  const response = await fetch(urlOf(request));
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** The address of a picture or a video. Null when a saved page lacks it. */
const mediaUrl = (...request) => (isSaved ? savedAnswer(request) : urlOf(request));

const notSaved = (what) =>
  note(isSaved ? `This file had no room for ${what}. Run trueup view on the folder.` : `The folder lacks ${what}.`);

let overview;
let knownTrials = Promise.resolve({ version: null, rows: [] });

/** Fetches only those that have ended since the last call. */
async function allTrials() {
  const update = async (known) => {
    const { version } = overview;
    if (known.version === version) return known;
    const { from, rows } = await ask("trials", "", "", known.rows.length);
    return { version, rows: known.rows.slice(0, from).concat(rows) };
  };
  knownTrials = knownTrials.catch(() => ({ version: null, rows: [] })).then(update);
  return (await knownTrials).rows;
}

const candidates = () => overview.run?.candidates ?? [];
const candidateLink = (name) => (overview.run ? link("candidate", { name }, name) : name);
const signOf = (metric) => (metric.direction === "minimize" ? -1 : 1);
