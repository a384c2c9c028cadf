// Every port's link, and its rates over the last minute.
import type { PortTotals } from "../../results";
import type { PortAt } from "./layout";
import { watchAlways } from "./live";
import { Signal, useSignal } from "./signal";

export const HISTORY_SECONDS = 60;
/** Graphs move once a second: drawing them competes with the lab for the processor. Links show at once. */
const SAMPLE_SECONDS = 0.9;
/** After a longer gap, as when the tab was hidden, a mean rate would mislead. */
const GAP_SECONDS = 15;

export type LinkState = PortTotals["link"];

/** Bytes a second, into the switch and out of it. */
export interface Sample {
  seconds: number;
  rx: number;
  tx: number;
}

export interface PortTraffic {
  link: LinkState;
  drops: number;
  rx: number;
  tx: number;
  history: Sample[];
}

const UNKNOWN: PortTraffic = { link: "down", drops: 0, rx: 0, tx: 0, history: [] };

function keyOf(at: PortAt): string {
  return `${at.switch}:${at.port}`;
}

export class Traffic {
  constructor(readonly ports = new Map<string, PortTraffic & { sampled: PortTotals }>()) {}

  at(port: PortAt): PortTraffic {
    return this.ports.get(keyOf(port)) ?? UNKNOWN;
  }

  /** The history of several ports together. */
  sum(ports: PortAt[]): Sample[] {
    const total: Sample[] = [];
    for (const port of ports) {
      this.at(port).history.forEach(({ seconds, rx, tx }, index) => {
        total[index] ??= { seconds, rx: 0, tx: 0 };
        total[index].rx += rx;
        total[index].tx += tx;
      });
    }
    return total;
  }
}

const traffic = new Signal(new Traffic());
const counters = watchAlways("traffic");
let sampledAt = Number.NEGATIVE_INFINITY;

counters.listen(() => {
  if (!counters.value.result) return;
  const { seconds, ports } = counters.value.result;
  const old = traffic.value.ports;
  const elapsed = seconds - sampledAt;
  const isAnotherLab =
    ports.length !== old.size ||
    ports.some((now) => now.rx_bytes < (old.get(keyOf(now))?.sampled.rx_bytes ?? Number.POSITIVE_INFINITY));
  const startsAgain = isAnotherLab || elapsed < 0 || elapsed > GAP_SECONDS;
  const isDue = startsAgain || elapsed >= SAMPLE_SECONDS;
  if (!isDue && ports.every((now) => now.link === old.get(keyOf(now))?.link)) return;
  if (isDue) sampledAt = seconds;

  const next = new Traffic();
  for (const now of ports) {
    const before = startsAgain ? undefined : old.get(keyOf(now));
    const port = { ...UNKNOWN, sampled: now, ...before, link: now.link, drops: now.drops };
    if (before && isDue) {
      port.rx = (now.rx_bytes - before.sampled.rx_bytes) / elapsed;
      port.tx = Math.max(0, now.tx_bytes - before.sampled.tx_bytes) / elapsed;
      port.history = before.history.filter((sample) => sample.seconds >= seconds - HISTORY_SECONDS);
      port.history.push({ seconds, rx: port.rx, tx: port.tx });
      port.sampled = now;
    }
    next.ports.set(keyOf(now), port);
  }
  traffic.set(next);
});

export function useTraffic(): Traffic {
  return useSignal(traffic);
}

/** How a port or its cable looks. `cut` is a cable with no link, and `empty` a port with neither. */
export type Look = "busy" | "up" | "cut" | "empty";

export function lookOf(port: PortTraffic, cabled = true): Look {
  if (port.link === "up") return port.rx + port.tx > 0 ? "busy" : "up";
  return cabled || port.link === "disabled" ? "cut" : "empty";
}

/** For a bundle of cables, trouble shows before traffic. */
export function worstOf(looks: Look[]): Look {
  return (["cut", "busy", "up"] as const).find((look) => looks.includes(look)) ?? "empty";
}
