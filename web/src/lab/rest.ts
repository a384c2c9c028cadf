// The page has no way into the lab but the REST routes that users have.
import type { Output, Results } from "../../results";

/** What a route gives, with or without a query. The types are made from the daemon's structs by `./dev lint`. */
export type ResultOf<Route extends string> = Route extends `${infer Path}?${string}`
  ? ResultOf<Path>
  : Route extends keyof Results
    ? Results[Route]
    : Route extends "blade/console"
      ? Output
      : unknown;

const token = new URLSearchParams(location.search).get("token") ?? "";

/** An address on the server with the token in it, for links, frames and streams. */
export function serverUrl(path: string, query: [string, string][] = []): string {
  return `${path}?${new URLSearchParams([...query, ["token", token]])}`;
}

/** Throws an Error with the server's own words. */
export async function fetchJson<T>(path: string, options: RequestInit = {}): Promise<T> {
  const response = await fetch(path, { ...options, headers: { Authorization: `Bearer ${token}` } });
  const body: unknown = await response.json();
  if (!response.ok) throw new Error((body as { error: string }).error);
  return body as T;
}

/** Runs a command: `call("switch/link", { switch: "a", port: 3, state: "down" })`. */
export function call<Route extends string>(
  route: Route,
  parameters: object = {},
  signal?: AbortSignal,
): Promise<ResultOf<Route>> {
  return fetchJson(`/api/v1/${route}`, { method: "POST", body: JSON.stringify(parameters), signal });
}

export function wordsOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
