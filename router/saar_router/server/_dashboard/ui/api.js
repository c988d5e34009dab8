// Calls to the router, with the viewer's API key or token.

const KEY = "saar-api-key";
const TIMEOUT_MS = 30_000;

export class Problem extends Error {
  // The status is 0 when no answer came.
  constructor(status, message, code) {
    super(message);
    Object.assign(this, { status, code });
  }
}

export const apiKey = {
  get: () => sessionStorage.getItem(KEY),
  set: (key) => sessionStorage.setItem(KEY, key),
  forget: () => sessionStorage.removeItem(KEY),
};

// Parameters without a value are left out.
export const withQuery = (path, parameters) =>
  `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;

const unreadable = ({ status }) => new Problem(status, `An unreadable answer came, with status ${status}.`);

async function send(path, options = {}) {
  // A proxy in front of the router may use Authorization for its own login.
  const headers = { ...options.headers, ...(apiKey.get() && { "x-api-key": apiKey.get() }) };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { ...options, headers, signal, cache: "no-store" }).catch(() => {
    throw new Problem(0, "The router does not answer.");
  });
  if (response.ok) return response;
  const error = (await response.json().catch(() => null))?.error;
  throw error?.message ? new Problem(response.status, error.message, error.code) : unreadable(response);
}

export async function call(path, options) {
  const response = await send(path, options);
  return response.json().catch(() => Promise.reject(unreadable(response)));
}

// A plain link could not carry the key.
export async function download(path) {
  const response = await send(path);
  const link = document.createElement("a");
  link.download = response.headers.get("content-disposition")?.match(/filename="(.+)"/)?.[1] ?? "";
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(URL.revokeObjectURL, TIMEOUT_MS, link.href);
}
