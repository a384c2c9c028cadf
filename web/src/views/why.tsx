// #/why, and #/why/BLADE: failures and hangs, newest first, as `cnuas why` explains them.
import type { WhyEntry, WhyPeer } from "../../results";
import "./why.css";
import { useEffect, useState } from "preact/hooks";
import { layout } from "../lab/layout";
import { useWatch, watchAlways } from "../lab/live";
import { Signal, useSignal } from "../lab/signal";
import { href } from "../shell/address";
import type { LabViewProps } from "../shell/app";
import { ago, count, hex } from "../widgets/format";
import { Card, Empty, Heading, Prose } from "../widgets/page";
import { BladeLink } from "./ports";

const FIRST_SHOWN = 25;
const ACRONYMS = /\b(gid|lid|qp|psn|mtu|cq|rnr)\b/g;

const newest = watchAlways("why?last=3");
const lastRead = new Signal(0);
layout.listen(() => lastRead.set(0));

function causeOf({ cause }: WhyEntry): string {
  const words = cause.replaceAll("_", " ").replace(ACRONYMS, (word) => word.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

function EndOf({ end }: { end: WhyEntry | WhyPeer }) {
  return (
    <span>
      <BladeLink name={end.blade} /> {end.device}
      {end.qp !== null && ` QP ${hex(end.qp)}`}
      {end.process !== null && ` (process ${end.process})`}
    </span>
  );
}

function Explanation({ entry }: { entry: WhyEntry }) {
  const parts = { What: entry.what, Why: entry.why, Remedy: entry.remedy };
  return (
    <article class={`explanation ${["hang", "stall"].includes(entry.kind) ? "warn" : "bad"}`}>
      <header>
        <h3>{causeOf(entry)}</h3>
        {entry.status && <code>{`${entry.status} (${entry.status_number})`}</code>}
        {entry.ongoing && <span class="badge">still hanging</span>}
        {entry.repeats > 0 && <span class="quiet">{count(entry.repeats + 1)} times</span>}
        <small>{ago(entry.seconds_ago)}</small>
      </header>
      <p class="quiet">
        <EndOf end={entry} />
        {entry.peer && " → "}
        {entry.peer && <EndOf end={entry.peer} />}
      </p>
      <dl>
        {Object.entries(parts).map(
          ([name, text]) =>
            text && (
              <div key={name} class={name.toLowerCase()}>
                <dt>{name}</dt>
                <dd>
                  <Prose text={text} />
                </dd>
              </div>
            ),
        )}
      </dl>
    </article>
  );
}

function Explanations({ entries }: { entries: WhyEntry[] }) {
  return (
    <>
      {[...entries].reverse().map((entry) => (
        <Explanation key={entry.id} entry={entry} />
      ))}
    </>
  );
}

export function UnreadBadge() {
  const unread = (useSignal(newest).result?.made ?? 0) - useSignal(lastRead);
  return unread > 0 ? <span class="badge bad">{unread > 99 ? "99+" : unread}</span> : null;
}

/** For the side of another view. It is absent while nothing has failed. */
export function LatestFailures() {
  const entries = useSignal(newest).result?.entries ?? [];
  if (entries.length === 0) return null;
  return (
    <Card title="Latest failures" aside={<a href={href("why")}>Why?</a>}>
      {[...entries].reverse().map((entry) => (
        <a key={entry.id} class="failure" href={href("why", entry.blade)}>
          <b>{causeOf(entry)}</b>
          <span>{[entry.blade, entry.peer?.blade].filter(Boolean).join(" → ")}</span>
          <small>{ago(entry.seconds_ago)}</small>
        </a>
      ))}
    </Card>
  );
}

export function FailuresOf({ blade }: { blade: string }) {
  const entries = useWatch(`why?blade=${blade}&last=2`).result?.entries ?? [];
  if (entries.length === 0) return null;
  return (
    <Card title="Latest failures" aside={<a href={href("why", blade)}>All of them</a>}>
      <Explanations entries={entries} />
    </Card>
  );
}

export function WhyView({ lab, path: [name] }: LabViewProps) {
  const blade = lab.blades.get(name ?? "")?.name;
  const [last, setLast] = useState(FIRST_SHOWN);
  const { result } = useWatch(`why?last=${last}${blade ? `&blade=${blade}` : ""}`);
  const made = result?.made;
  useEffect(() => {
    if (made !== undefined) lastRead.set(made);
  }, [made]);
  if (name !== blade) return <Empty>This lab has no blade named {name}.</Empty>;
  return (
    <>
      <Heading
        title={blade ?? "Why"}
        within={blade === undefined ? undefined : ["Why", href("why")]}
        note="Failed completions, refused verbs and hangs, seen from both ends"
      />
      {result?.entries.length === 0 && (
        <Card title="Nothing has failed">
          <Empty>
            <p>
              When something does, it is explained here at once. To see that,{" "}
              <a href={href("faults")}>set a fault</a> on a blade that is running a program.
            </p>
          </Empty>
        </Card>
      )}
      <div class="feed">
        <Explanations entries={result?.entries ?? []} />
        {!!result?.left_out && (
          <button type="button" onClick={() => setLast(last * 4)}>
            Show more of the {count(result.left_out)} before these
          </button>
        )}
      </div>
    </>
  );
}
