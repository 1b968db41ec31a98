// The address holds all that is selected, so that a link, a reload and Back all show the same thing.

/** Browsers limit how often the address may change, and a key that is held down would pass that. */
const SETTLING_MILLISECONDS = 100;

export const address = new URLSearchParams(location.hash.slice(1));

let onAddressChange = () => {};
let pendingWrite = null;

/** Changes some keys; `null` removes one. With `replace`, Back skips the address that this leaves. */
export function go(changes, { replace = false } = {}) {
  if (pendingWrite !== null && !replace) writeAddress("replaceState");
  const before = String(address);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === undefined || value === "") address.delete(key);
    else address.set(key, value);
  }
  if (String(address) === before) return;
  if (replace) pendingWrite ??= setTimeout(() => writeAddress("replaceState"), SETTLING_MILLISECONDS);
  else writeAddress("pushState");
  onAddressChange();
}

/** Calls `show` now, and whenever the address changes. */
export function followAddress(show) {
  onAddressChange = show;
  addEventListener("popstate", () => {
    cancelWrite();
    for (const key of [...address.keys()]) address.delete(key);
    for (const [key, value] of new URLSearchParams(location.hash.slice(1))) address.set(key, value);
    show();
  });
  show();
}

function cancelWrite() {
  clearTimeout(pendingWrite);
  pendingWrite = null;
}

function writeAddress(method) {
  cancelWrite();
  history[method](null, "", `#${address}`);
}
