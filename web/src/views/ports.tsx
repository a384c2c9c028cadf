// A switch port, as every view that mentions one shows it.
import { type Peer, type PortAt, peerName } from "../lab/layout";
import { call } from "../lab/rest";
import type { PortTraffic, Traffic } from "../lab/traffic";
import { href } from "../shell/address";
import { Action, Toggle } from "../widgets/action";
import { bitRate, count } from "../widgets/format";
import { Sparkline } from "../widgets/graph";
import { State } from "../widgets/page";
import type { Column } from "../widgets/table";

function setLink(at: PortAt, up: boolean): Promise<unknown> {
  return call("switch/link", { switch: at.switch, port: at.port, state: up ? "up" : "down" });
}

export function linkWords({ link }: PortTraffic, cabled: boolean): string {
  if (link === "disabled") return "taken down";
  return link === "down" && !cabled ? "no cable" : link;
}

export function LinkLight({ port, cabled = true }: { port: PortTraffic; cabled?: boolean }) {
  const tone = port.link === "up" ? "good" : cabled || port.link === "disabled" ? "bad" : "idle";
  return <State tone={tone}>{linkWords(port, cabled)}</State>;
}

export function LinkToggle({ at, port }: { at: PortAt; port: PortTraffic }) {
  const label = `Port ${at.port} of switch ${at.switch}`;
  return <Toggle on={port.link !== "disabled"} label={label} set={(up) => setLink(at, up)} />;
}

export function LinkButton({ at, port }: { at: PortAt; port: PortTraffic }) {
  const isDown = port.link === "disabled";
  return (
    <Action tone={isDown ? "primary" : "danger"} run={() => setLink(at, isDown)}>
      {isDown ? "Bring up" : "Take down"}
    </Action>
  );
}

export function BladeLink({ name }: { name: string }) {
  return <a href={href("blades", name)}>{name}</a>;
}

export function PeerLink({ peer }: { peer: Peer }) {
  const target = "blade" in peer ? href("blades", peer.blade.name) : href("switches", peer.switch, peer.port);
  return <a href={target}>{peerName(peer)}</a>;
}

export function quietIfZero(value: number, text: string) {
  return <span class={value === 0 ? "quiet" : undefined}>{text}</span>;
}

/** Columns for the traffic of each row's ports. `names` are for into the switch and out of it. */
export function trafficColumns<Row>(
  traffic: Traffic,
  portsOf: (row: Row) => PortAt[],
  names: [string, string],
): Column<Row>[] {
  const total = (member: "rx" | "tx" | "drops", format: (value: number) => string) => (row: Row) => {
    const value = portsOf(row).reduce((sum, at) => sum + traffic.at(at)[member], 0);
    return quietIfZero(value, format(value));
  };
  return [
    [names[0], total("rx", bitRate), "number"],
    [names[1], total("tx", bitRate), "number"],
    ["Last minute", (row) => <Sparkline history={traffic.sum(portsOf(row))} />],
    ["Drops", total("drops", count), "number"],
  ];
}

export function portsOfSwitch({ name, peers }: { name: string; peers: unknown[] }): PortAt[] {
  return peers.map((_, port) => ({ switch: name, port }));
}
