// The last minute of one or two quantities.
import { HISTORY_SECONDS, type Sample } from "../lab/traffic";
import { bitRate } from "./format";

export interface Series {
  name: string;
  points: [seconds: number, value: number][];
}

/** A sparkline shows no scale, so a stray ARP must not fill it. In bits a second. */
const SPARKLINE_LEAST = 100_000;

/** The next 1, 2 or 5 times a power of ten, so that the scale seldom jumps. */
function topOf(all: Series[], least: number): number {
  const peak = Math.max(least, ...all.flatMap(({ points }) => points.map(([, value]) => value)));
  const decade = 10 ** Math.floor(Math.log10(peak));
  return ([1, 2, 5].find((step) => step * decade >= peak) ?? 10) * decade;
}

function Lines({ all, top }: { all: Series[]; top: number }) {
  return (
    <svg viewBox={`0 0 ${HISTORY_SECONDS} 100`} preserveAspectRatio="none" aria-hidden="true">
      {all.map(({ name, points }, index) => {
        const start = (points.at(-1)?.[0] ?? 0) - HISTORY_SECONDS;
        const line = points.map(([seconds, value]) =>
          [seconds - start, 100 - (100 * value) / top].map((length) => length.toFixed(1)),
        );
        return (
          <g key={name} class={`series${index}`}>
            <polygon points={`${line[0]?.[0] ?? 0},100 ${line.join(" ")} ${HISTORY_SECONDS},100`} />
            <polyline points={line.join(" ")} />
          </g>
        );
      })}
    </svg>
  );
}

export function Graph({ all, format }: { all: Series[]; format: (value: number) => string }) {
  const top = topOf(all, 1000);
  return (
    <figure class="graph">
      <figcaption>
        {all.map(({ name, points }, index) => {
          const latest = points.at(-1);
          return (
            <span key={name} class={`series${index}`}>
              <small>{name}</small>
              <b>{latest ? format(latest[1]) : "…"}</b>
            </span>
          );
        })}
      </figcaption>
      <div class="plot">
        <small>{format(top)}</small>
        <Lines all={all} top={top} />
      </div>
      <div class="axis">
        <small>{HISTORY_SECONDS} s ago</small>
        <small>now</small>
      </div>
    </figure>
  );
}

function inBits(history: Sample[], [into, outOf]: [string, string]): Series[] {
  return [
    { name: into, points: history.map(({ seconds, rx }) => [seconds, 8 * rx]) },
    { name: outOf, points: history.map(({ seconds, tx }) => [seconds, 8 * tx]) },
  ];
}

/** `names` are for what goes into the switch, and what comes out of it. */
export function TrafficGraph({ history, names }: { history: Sample[]; names: [string, string] }) {
  return <Graph all={inBits(history, names)} format={(bits) => bitRate(bits / 8)} />;
}

export function Sparkline({ history }: { history: Sample[] }) {
  const all = history.some(({ rx, tx }) => rx + tx > 0) && inBits(history, ["in", "out"]);
  return <span class="sparkline">{all && <Lines all={all} top={topOf(all, SPARKLINE_LEAST)} />}</span>;
}
