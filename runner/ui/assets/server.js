// Talks to the server.

/** An error of `get` or `post`, whose message is for a person. */
export class ServerFault extends Error {}

/** An error that the server itself reported. */
export class Refusal extends ServerFault {}

export function get(route, values = {}) {
  return call(`/api/${route}?${new URLSearchParams(values)}`);
}

export function post(route, values) {
  const headers = { "Content-Type": "application/json" };
  return call(`/api/${route}`, { method: "POST", headers, body: JSON.stringify(values) });
}

async function call(address, options) {
  let response;
  let answer;
  try {
    response = await fetch(address, options);
    answer = await response.json();
  } catch {
    throw new ServerFault("The server does not answer, so this page may be out of date. See what `runner ui` printed.");
  }
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}
