// One stream of events carries all that the components on the page are watching.
import { useLayoutEffect } from "preact/hooks";
import { type ResultOf, serverUrl } from "./rest";
import { Signal, useSignal } from "./signal";

export type Connection =
  | { state: "connecting" | "silent" | "unreachable" | "refused" }
  | { state: "up"; id: string }
  | { state: "gone"; reason: string };

/** Neither member is there until the first answer. */
export interface Watched<T> {
  result?: T;
  error?: string;
}

interface Watch {
  signal: Signal<Watched<unknown>>;
  users: number;
}

/** The server sends something every second, unless it is itself waiting for the lab. */
const SILENCE_MS = 4000;

export const connection = new Signal<Connection>({ state: "connecting" });

const watches = new Map<string, Watch>();
let source: EventSource | undefined;
let lastLab: Connection = connection.value;
let reopening: number | undefined;
let watchdog: number | undefined;

function report(next: Connection): void {
  if (JSON.stringify(next) !== JSON.stringify(connection.value)) connection.set(next);
}

function heard(): void {
  report(lastLab);
  clearTimeout(watchdog);
  watchdog = setTimeout(() => report({ state: "silent" }), SILENCE_MS);
}

// A hidden tab lets go, since it would cost the lab time and use up one of the browser's six connections.
function reopen(): void {
  const routes = [...watches].filter(([, { users }]) => users > 0).map(([route]) => route);
  const url = serverUrl(
    "/events",
    routes.sort().map((route) => ["watch", route]),
  );
  if (!document.hidden && source?.url === new URL(url, location.href).href) return;
  source?.close();
  source = undefined;
  clearTimeout(watchdog);
  if (document.hidden) return;

  const opened = new EventSource(url);
  source = opened;
  watchdog = setTimeout(() => report({ state: "silent" }), SILENCE_MS);
  opened.addEventListener("alive", heard);
  opened.addEventListener("lab", (event) => {
    lastLab = JSON.parse(event.data);
    heard();
  });
  opened.addEventListener("result", (event) => {
    const { watch, ...outcome } = JSON.parse(event.data) as Watched<unknown> & { watch: string };
    watches.get(watch)?.signal.set(outcome);
    heard();
  });
  opened.addEventListener("error", () => {
    clearTimeout(watchdog);
    report({ state: opened.readyState === EventSource.CLOSED ? "refused" : "unreachable" });
  });
}

function reopenSoon(): void {
  clearTimeout(reopening);
  reopening = setTimeout(reopen);
}

document.addEventListener("visibilitychange", reopenSoon);

function watchOf(route: string): Watch {
  const found = watches.get(route) ?? { signal: new Signal({}), users: 0 };
  watches.set(route, found);
  return found;
}

function hold(route: string): () => void {
  const held = watchOf(route);
  held.users += 1;
  reopenSoon();
  return () => {
    held.users -= 1;
    if (held.users === 0) held.signal.value = {};
    reopenSoon();
  };
}

/** Watches a GET route for as long as the page is open. */
export function watchAlways<Route extends string>(route: Route): Signal<Watched<ResultOf<Route>>> {
  hold(route);
  return watchOf(route).signal as Signal<Watched<ResultOf<Route>>>;
}

/** The latest result of a GET route, such as `switch/fdb?switch=a`, while the component is on the page. */
export function useWatch<Route extends string>(route: Route): Watched<ResultOf<Route>> {
  useLayoutEffect(() => hold(route), [route]);
  return useSignal(watchOf(route).signal) as Watched<ResultOf<Route>>;
}
