// Calls to the service. URLs are relative, so the dashboard also works behind a proxy's path prefix.

import { storedKey } from "./session.js";

/** Milliseconds to wait for an answer. */
const PATIENCE = { heartbeat: 5000, read: 15_000, write: 60_000 };
/** How long after a write another worker may still lack it. */
const LAG = 10_000;
const TAKES_NO_AFTER = /^admin\/(jobs|keys|models)/;

let latestWrite = { until: 0 };
let pending = new AbortController();

export class ApiError extends Error {
  /** `problem` is the answer's problem document; a proxy's error page has none. Status 0 means no answer. */
  constructor(status, problem) {
    super(problem?.detail ?? (status ? `The server answered with status ${status}.` : "The server cannot be reached."));
    this.status = status;
    this.problem = problem ?? {};
  }

  /** Whether the same request may succeed later. */
  get isPassing() {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

/** A template tag that percent-encodes its values: path`users/${id}/ratings`. */
export const path = (parts, ...ids) => String.raw(parts, ...ids.map(encodeURIComponent));

export const get = (route, query) => read("GET", route, query);
/** The list that `options` give, which does not count in the results. */
export const preview = (body) => read("POST", "admin/preview", {}, body);
export const post = (route, body) => write("POST", route, {}, body);
export const put = (route, body) => write("PUT", route, {}, body);
export const remove = (route, query) => write("DELETE", route, query);
export const download = (route, query) => request("GET", address(route, query), { as: "blob", signal: pending.signal });

/** The stats. If the server does not give even these, no other request goes on waiting for it. */
export async function heartbeat() {
  try {
    return await request("GET", address("admin/stats"), { signal: AbortSignal.timeout(PATIENCE.heartbeat) });
  } catch (error) {
    if (!error.status) {
      pending.abort();
      pending = new AbortController();
    }
    throw error;
  }
}

/** Post a file. Unlike fetch, XMLHttpRequest tells what share of it has been sent. */
export function upload(route, query, file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", address(route, query));
    call.responseType = "json";
    call.setRequestHeader("Authorization", authorization());
    call.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    call.onloadend = () =>
      call.status === 200 ? resolve(noteWrite(call.response)) : reject(new ApiError(call.status, call.response));
    signal.addEventListener("abort", () => call.abort());
    call.send(file);
  });
}

const authorization = () => `Bearer ${storedKey()}`;
const within = (milliseconds) => AbortSignal.any([pending.signal, AbortSignal.timeout(milliseconds)]);

function read(method, route, query, body) {
  const after = performance.now() < latestWrite.until && !TAKES_NO_AFTER.test(route) ? latestWrite.seq : undefined;
  return request(method, address(route, { ...query, after }), { body, signal: within(PATIENCE.read) });
}

async function write(method, route, query, body) {
  try {
    return noteWrite(await request(method, address(route, query), { body, signal: within(PATIENCE.write) }));
  } catch (error) {
    if (!error.status) error.message += " The change may or may not have been made.";
    throw error;
  }
}

function noteWrite(answer) {
  if (answer.seq) latestWrite = { seq: answer.seq, until: performance.now() + LAG };
  return answer;
}

function address(route, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const given = pairs.filter(([, value]) => (value ?? "") !== "");
  return `v1/${route}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

async function request(method, url, { body, signal, as = "json" }) {
  const headers = { Authorization: authorization(), ...(body && { "Content-Type": "application/json" }) };
  const noAnswer = () =>
    Promise.reject(new ApiError(0, signal?.aborted ? { detail: "The server does not answer." } : {}));
  const response = await fetch(url, { method, headers, body: JSON.stringify(body), signal }).catch(noAnswer);
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => null));
  return response[as]().catch(noAnswer);
}
