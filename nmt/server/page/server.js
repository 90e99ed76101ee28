// Asks the server, and turns each way in which that can fail into a message that says what to do.

const SECONDS_TO_ANSWER = 30;
const KEPT = "Your work is kept.";
const MESSAGES = {
  stopped: `The server cannot be reached. Check that it is running and that you are connected, then try again. ${KEPT}`,
  hanging: `The server has not answered for ${SECONDS_TO_ANSWER} seconds. Try again, or have it restarted. ${KEPT}`,
  noKey: "This server needs an API key. Ask whoever runs it for the key, and enter it here.",
  wrongKey: "The server did not accept this API key. Check the key, and enter it again.",
  busy: `The server is busy with other requests. Wait a moment, then try again. ${KEPT}`,
  notStored: `The server could not store the correction. Its disk may be full. Tell whoever runs it, then try again. ${KEPT}`,
  failed: `The server ran into a fault of its own. Try again, and if it stays, tell whoever runs the server. ${KEPT}`,
};

/** What the server offers. It has no directions until `connect` has succeeded. */
export const settings = { directions: [], charLimit: Infinity, fileLimit: Infinity, suggestions: false };
let key = "";

/** A failure whose `kind` is a key of MESSAGES, or `refused` if the fault lies with what was sent. */
export class Problem extends Error {
  constructor(kind, message = MESSAGES[kind]) {
    super(message);
    this.kind = kind;
  }
}

export function useKey(given) {
  key = given;
}

export async function connect() {
  const answers = await Promise.all([request("frontend/settings"), request("editor/settings")]);
  Object.assign(settings, ...answers);
}

/** Posts these fields for a direction, and returns the answer. */
export function ask(route, { source, target }, fields) {
  const body = JSON.stringify({ ...fields, source: source.code, target: target.code, api_key: key }, wellFormed);
  return request(route, { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

/** Replaces half of a surrogate pair, which the server would refuse. */
const wellFormed = (_, value) => (typeof value === "string" ? value.replace(/\p{Cs}/gu, "\ufffd") : value);

async function request(route, options = {}) {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), 1000 * SECONDS_TO_ANSWER);
  let response, answer;
  try {
    response = await fetch(route, { ...options, signal: patience.signal });
    answer = await response.json();
  } catch {
    // A proxy in front of a stopped server answers with a page of its own, which is not JSON.
    if (response?.status !== 413) throw new Problem(patience.signal.aborted ? "hanging" : "stopped");
  } finally {
    clearTimeout(timer);
  }
  if (!response.ok) throw problemOf(response.status, answer);
  return answer;
}

function problemOf(status, answer) {
  if (answer?.code === "wrong_key") return new Problem(key ? "wrongKey" : "noKey");
  if (status === 413) return new Problem("refused", "This is too much for the server. Give it in smaller parts.");
  if (status === 408 || status === 429 || status === 503) return new Problem("busy");
  if (answer.code === "not_stored") return new Problem("notStored");
  if (status >= 500) return new Problem("failed");
  return new Problem("refused", String(answer.error).replace(/^(the|this|that|an?) /, (word) => word[0].toUpperCase() + word.slice(1)));
}
