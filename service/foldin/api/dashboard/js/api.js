// Calls to the service. URLs are relative, so the dashboard also works behind a proxy's path prefix.

import { storedKey } from "./session.js";

export class ApiError extends Error {
  /** `problem` is the answer's problem document; a proxy's error page has none. Status 0 means no answer. */
  constructor(status, problem) {
    super(problem?.detail ?? (status ? `The server answered with status ${status}.` : "The server cannot be reached."));
    this.status = status;
  }
}

/** A template tag that percent-encodes its values: path`users/${id}/ratings`. */
export const path = (parts, ...ids) => String.raw(parts, ...ids.map(encodeURIComponent));

export const get = async (route, query) => (await request("GET", address(route, query))).json();
export const post = async (route, body, query) => (await request("POST", address(route, query), body)).json();
export const remove = async (route) => (await request("DELETE", address(route))).json();
export const download = async (route, query) => (await request("GET", address(route, query))).blob();

/** Post a file. Unlike fetch, XMLHttpRequest tells what share of it has been sent. */
export function upload(route, query, file, onProgress) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", address(route, query));
    call.responseType = "json";
    call.setRequestHeader("Authorization", authorization());
    call.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    call.onloadend = () =>
      call.status === 200 ? resolve(call.response) : reject(new ApiError(call.status, call.response));
    call.send(file);
  });
}

const authorization = () => `Bearer ${storedKey()}`;

function address(route, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const given = pairs.filter(([, value]) => value !== undefined && value !== "");
  return `v1/${route}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

async function request(method, url, body) {
  const headers = { Authorization: authorization(), ...(body && { "Content-Type": "application/json" }) };
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new ApiError(0);
  });
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => null));
  return response;
}
