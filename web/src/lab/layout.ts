// What the lab consists of, which stays the same for as long as it is up.
import type { AdapterStatus, BladeStatus, Status } from "../../results";
import { connection } from "./live";
import { call } from "./rest";
import { Signal } from "./signal";

export interface PortAt {
  switch: string;
  port: number;
}

/** What is at the other end of a port's cable. */
export type Peer = { blade: BladeStatus; adapter: AdapterStatus } | PortAt;

export interface Switch {
  name: string;
  peers: (Peer | undefined)[];
}

export interface Rack {
  name: string;
  switch: Switch;
  blades: BladeStatus[];
}

export interface Layout {
  directory: string;
  blades: Map<string, BladeStatus>;
  switches: Map<string, Switch>;
  racks: Map<string, Rack>;
  links: [PortAt, PortAt][];
}

function portAt(end: string): PortAt {
  const [name = "", port] = end.split(":");
  return { switch: name, port: Number(port) };
}

function layOut(status: Status): Layout {
  const switches = new Map<string, Switch>(
    status.switches.map((each) => [
      each.switch,
      { name: each.switch, peers: Array(each.ports).fill(undefined) },
    ]),
  );
  const plug = (at: PortAt, peer: Peer) => switches.get(at.switch)?.peers.splice(at.port, 1, peer);
  const links = status.links.map(({ from, to }): [PortAt, PortAt] => [portAt(from), portAt(to)]);
  for (const [from, to] of links) {
    plug(from, to);
    plug(to, from);
  }
  const racks = new Map<string, Rack>();
  for (const blade of status.blades) {
    for (const adapter of blade.adapters) plug(adapter, { blade, adapter });
    const top = switches.get(blade.rack ?? "");
    if (!top) continue;
    if (!racks.has(top.name)) racks.set(top.name, { name: top.name, switch: top, blades: [] });
    racks.get(top.name)?.blades.push(blade);
  }
  const blades = new Map(status.blades.map((blade) => [blade.name, blade]));
  return { directory: status.directory, blades, switches, racks, links };
}

export function peerName(peer: Peer): string {
  if (!("blade" in peer)) return `${peer.switch}:${peer.port}`;
  return peer.blade.adapters.length > 1 ? `${peer.blade.name} ${peer.adapter.device}` : peer.blade.name;
}

/** The last lab that was up. */
export const layout = new Signal<Layout | undefined>(undefined);

let loadedId: string | undefined;
connection.listen(() => {
  const now = connection.value;
  if (now.state !== "up" || now.id === loadedId) return;
  loadedId = now.id;
  call("status").then(
    (status) => layout.set(layOut(status)),
    // The lab has gone again, which the stream is about to say.
    () => {
      loadedId = undefined;
    },
  );
});
