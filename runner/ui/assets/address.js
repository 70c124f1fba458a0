// The address holds all that is shown, in the form #RUN/TAB/ROUND?FILTERS, so that a reload or a link shows the same.

/** Return the place that the address asks for: a `runName`, a `tab`, a `round` whose dialog is open, and `filters`. */
export function readAddress() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const [runName, tab = "", round = ""] = path.split("/").map(decode);
  return { runName, tab, round, filters: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** Return the address of a place. */
export function addressOf({ runName, tab = "overview", round = "", filters = {} }) {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value)).toString();
  return `#${encodeURIComponent(runName)}/${tab}/${round}${query ? "?" : ""}${query}`;
}

/** Put a place in the address, without a new step for the Back button. */
export function replaceAddress(place) {
  history.replaceState(null, "", addressOf(place));
}

/** Return a part of the address as text. One with a stray percent sign is taken as it is. */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
