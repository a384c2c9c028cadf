// Says plainly when the page is no longer showing a running lab, and why.
import { useMemo } from "preact/hooks";
import { type Connection, connection, watchAlways } from "../lab/live";
import { call } from "../lab/rest";
import { useSignal } from "../lab/signal";
import { Action } from "../widgets/action";
import { Prose, State } from "../widgets/page";

const WORDS: Record<Connection["state"], { light: string; heading?: string; advice?: string }> = {
  connecting: { light: "Connecting" },
  up: { light: "Live" },
  gone: { light: "No lab", heading: "There is no lab to show" },
  silent: {
    light: "No answer",
    heading: "The lab is not answering",
    advice: "Its daemon may be stopped, or in a debugger. This page carries on when it does.",
  },
  unreachable: {
    light: "No server",
    heading: "The server has gone",
    advice: "`cnuas serve` has ended. The lab itself may still be running.",
  },
  refused: {
    light: "Refused",
    heading: "The server has been started again",
    advice: "It refuses this page's token. Open the address that `cnuas serve` printed.",
  },
};

export function StatusLight() {
  const { state } = useSignal(connection);
  return (
    <span class="status" role="status">
      <State tone={state === "up" ? "good" : state === "connecting" ? "idle" : "bad"}>
        {WORDS[state].light}
      </State>
    </span>
  );
}

const hosts = watchAlways("hosts");

/** The rest of a split lab goes on, so this leaves the page alive. */
export function LostHosts() {
  const lost = useSignal(hosts).result?.hosts.filter(({ state }) => state === "lost") ?? [];
  if (lost.length === 0) return null;
  return (
    <section class="outage" role="alert">
      <div>
        <h2>{lost.length === 1 ? "A host is lost" : `${lost.length} hosts are lost`}</h2>
        {lost.map(({ host, name, switches }) => (
          <p key={host}>
            Host {host}
            {name && ` (${name})`} had {switches.length === 1 ? "switch" : "switches"} {switches.join(", ")},
            whose links are down until it is back.
          </p>
        ))}
      </div>
    </section>
  );
}

export function Outage({ hasPicture }: { hasPicture: boolean }) {
  const now = useSignal(connection);
  const { heading, advice } = WORDS[now.state];
  const isOut = heading !== undefined;
  const since = useMemo(() => isOut && new Date().toLocaleTimeString(), [isOut]);
  if (!isOut) return null;
  return (
    <section class="outage" role="alert">
      <div>
        <h2>{heading}</h2>
        <p>
          <Prose text={now.state === "gone" ? now.reason : (advice ?? "")} />
        </p>
        {hasPicture && <p>Below is how it last looked, before {since}.</p>}
      </div>
      {now.state === "gone" && (
        <Action tone="primary" run={() => call("up")}>
          Start the reference lab
        </Action>
      )}
    </section>
  );
}
