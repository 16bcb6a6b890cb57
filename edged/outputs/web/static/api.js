// Requests to the daemon. Addresses are relative, so the page works under any path prefix.

import { forPage } from "./words.js";

const STATE_TIMEOUT_MS = 5000;
const TIMEOUT_MS = 30_000;

const own = new URLSearchParams(location.search);
const token = own.get("token");

/** This page's address for another input. */
export function linkTo(input) {
  return `?${new URLSearchParams({ ...Object.fromEntries(own), input })}`;
}

/** Errors have a message for people, and the HTTP `status` if the daemon answered. */
async function request(path, query, body) {
  const parameters = new URLSearchParams({ ...query, ...(own.has("input") && { input: own.get("input") }) });
  let response;
  try {
    response = await fetch(`api/${path}?${parameters}`, {
      method: body ? "POST" : "GET",
      headers: {
        "Content-Type": "application/json",
        ...(token && { Authorization: `Bearer ${encodeURIComponent(token)}` }),
      },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(path === "state" ? STATE_TIMEOUT_MS : TIMEOUT_MS),
    });
    if (response.ok) return await response.json();
  } catch {
    throw new Error("The device did not answer.");
  }
  const { status } = response;
  // A proxy answers for a daemon that is gone, in words of its own.
  const text = status > 500 ? "The device did not answer." : forPage((await response.text()).trim());
  throw Object.assign(new Error(text), { status });
}

export const get = (path, query = {}) => request(path, query);
export const post = (command, body = {}) => request(command, {}, body);
