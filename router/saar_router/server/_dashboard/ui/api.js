// Calls to the router, with the viewer's API key.

const KEY = "saar-api-key";
const TIMEOUT_MS = 30_000;

export class Problem extends Error {
  // The status is 0 when no answer came.
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const apiKey = {
  get: () => sessionStorage.getItem(KEY),
  set: (key) => sessionStorage.setItem(KEY, key),
  forget: () => sessionStorage.removeItem(KEY),
};

export async function call(path, options = {}) {
  // A proxy in front of the router may use Authorization for its own login.
  const headers = { ...options.headers, ...(apiKey.get() && { "x-api-key": apiKey.get() }) };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { ...options, headers, signal, cache: "no-store" }).catch(() => {
    throw new Problem(0, "The router does not answer.");
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  const message = body?.error?.message ?? `An unreadable answer came, with status ${response.status}.`;
  throw new Problem(response.status, message);
}
