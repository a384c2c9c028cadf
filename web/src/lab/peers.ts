// A rack's CnuasLink switch. It is watched only while it is on the page, because it has many counters.

import { useEffect, useRef, useState } from "preact/hooks";
import type { CabledPort } from "../../results";
import { useWatch } from "./live";
import { HISTORY_SECONDS, type Look, lookOf, type PortTraffic, type Sample } from "./traffic";

/** Its rates count both paths: through the switch, and through shared memory. */
export interface PeerPort extends CabledPort, PortTraffic {
  look: Look;
}

const SAMPLE_MS = 1000;

function bytesOf(port: CabledPort): { rx: number; tx: number } {
  return { rx: port.rx_bytes + port.fast_rx_bytes, tx: port.tx_bytes + port.fast_tx_bytes };
}

export function usePeerPorts(rack: string): PeerPort[] {
  const reported = useWatch(`link/ports?rack=${rack}`).result?.ports;
  const [histories, setHistories] = useState<Sample[][]>([]);
  const latest = useRef(reported);
  latest.current = reported;

  useEffect(() => {
    let before = { ports: latest.current, seconds: performance.now() / 1000 };
    const timer = setInterval(() => {
      const [old, seconds] = [before, performance.now() / 1000];
      const ports = document.hidden ? undefined : latest.current;
      before = { ports, seconds };
      if (!ports || !old.ports) return setHistories([]);
      setHistories((earlier) =>
        ports.map((port, index) => {
          const [now, then] = [bytesOf(port), bytesOf(old.ports?.[index] ?? port)];
          const rate = (way: "rx" | "tx") => Math.max(0, now[way] - then[way]) / (seconds - old.seconds);
          return [
            ...(earlier[index] ?? []).slice(-HISTORY_SECONDS),
            { seconds, rx: rate("rx"), tx: rate("tx") },
          ];
        }),
      );
    }, SAMPLE_MS);
    return () => clearInterval(timer);
  }, []);

  return (reported ?? []).map((port, index) => {
    const history = histories[index] ?? [];
    const { rx, tx } = history.at(-1) ?? { rx: 0, tx: 0 };
    const link = !port.enabled ? "disabled" : port.blade || rx + tx > 0 ? "up" : "down";
    const traffic: PortTraffic = { link, drops: port.drops, rx, tx, history };
    return { ...port, ...traffic, look: lookOf(traffic, port.blade !== null) };
  });
}
