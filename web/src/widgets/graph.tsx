import { HISTORY_SECONDS, type Sample } from "../lab/traffic";
import { bitRate } from "./format";

type Direction = "rx" | "tx";

/** A sparkline shows no scale, so a stray ARP must not fill it. In bytes a second. */
const SPARKLINE_LEAST = 12_500;

/** The next 1, 2 or 5 times a power of ten, in bits, so that the scale seldom jumps. */
function topOf(history: Sample[], least = 125): number {
  const bits = 8 * Math.max(least, ...history.map(({ rx, tx }) => Math.max(rx, tx)));
  const decade = 10 ** Math.floor(Math.log10(bits));
  return (([1, 2, 5].find((step) => step * decade >= bits) ?? 10) * decade) / 8;
}

function Lines({ history, directions, top }: { history: Sample[]; directions: Direction[]; top: number }) {
  const end = history.at(-1)?.seconds ?? 0;
  const x = (sample?: Sample) =>
    (100 + (100 * ((sample?.seconds ?? end) - end)) / HISTORY_SECONDS).toFixed(1);
  return (
    <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      {directions.map((direction, index) => {
        const line = history.map((each) => `${x(each)},${(100 - (100 * each[direction]) / top).toFixed(1)}`);
        return (
          <g key={direction} class={`series${index}`}>
            <polygon points={`${x(history[0])},100 ${line.join(" ")} 100,100`} />
            <polyline points={line.join(" ")} />
          </g>
        );
      })}
    </svg>
  );
}

/** `names` says what each direction means here, and which are drawn. */
export function Graph({ history, names }: { history: Sample[]; names: Partial<Record<Direction, string>> }) {
  const directions = Object.keys(names) as Direction[];
  const top = topOf(history);
  return (
    <figure class="graph">
      <figcaption>
        {directions.map((direction, index) => (
          <span key={direction} class={`series${index}`}>
            <small>{names[direction]}</small>
            <b data-rate={direction}>{bitRate(history.at(-1)?.[direction] ?? 0)}</b>
          </span>
        ))}
      </figcaption>
      <div class="plot">
        <small>{bitRate(top)}</small>
        <Lines history={history} directions={directions} top={top} />
      </div>
      <div class="axis">
        <small>{HISTORY_SECONDS} s ago</small>
        <small>now</small>
      </div>
    </figure>
  );
}

export function Sparkline({ history }: { history: Sample[] }) {
  const isIdle = history.every(({ rx, tx }) => rx + tx === 0);
  return (
    <span class="sparkline">
      {!isIdle && <Lines history={history} directions={["rx", "tx"]} top={topOf(history, SPARKLINE_LEAST)} />}
    </span>
  );
}
