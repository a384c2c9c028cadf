// #/switches/RACK/link/PORT: CnuasLink, the accelerators' own fabric.
import { useWatch } from "../lab/live";
import { type PeerPort, usePeerPorts } from "../lab/peers";
import { call } from "../lab/rest";
import { href } from "../shell/address";
import { Toggle } from "../widgets/action";
import { bitRate, count, hex, size } from "../widgets/format";
import { Sparkline, TrafficGraph } from "../widgets/graph";
import { Card, Columns, Facts, Heading } from "../widgets/page";
import { Table } from "../widgets/table";
import { Faceplate } from "./faceplate";
import { LinkLight, linkWords, quietIfZero } from "./ports";

export function PeerSwitchList() {
  return (
    <Card title="CnuasLink">
      <Table
        rows={useWatch("link").result?.switches}
        keyOf={({ rack }) => rack}
        empty="Only a rack has a CnuasLink switch."
        columns={[
          ["Switch", ({ rack }) => <a href={href("switches", rack, "link")}>rack {rack}</a>],
          ["Links up", ({ links_up }) => links_up, "number"],
          ["Switched", ({ switched_bytes }) => size(switched_bytes), "number"],
          ["Fast path", ({ fast_bytes }) => size(fast_bytes), "number"],
          ["Drops", ({ drops }) => count(drops), "number"],
        ]}
      />
    </Card>
  );
}

function PortCard({ port }: { port: PeerPort }) {
  return (
    <Card title={`Port ${port.port}`}>
      <TrafficGraph history={port.history} names={["Accelerator sends", "Accelerator receives"]} />
      <Facts
        facts={{
          Path: port.path ?? undefined,
          Switched: size(port.rx_bytes),
          "Fast path": size(port.fast_rx_bytes),
          Offloaded: size(port.offloaded_bytes),
        }}
      />
    </Card>
  );
}

export function PeerSwitchDetail({ rack, chosen }: { rack: string; chosen: number }) {
  const ports = usePeerPorts(rack);
  const learnt = useWatch(`link/fdb?rack=${rack}`).result?.fdb;
  const placeOf = ({ port }: PeerPort) => href("switches", rack, "link", port);
  const cages = ports.map((port) => ({
    look: port.look,
    caption: port.label,
    state: linkWords(port, port.blade !== null),
    href: placeOf(port),
  }));
  const toggle = ({ port, enabled }: PeerPort) => (
    <Toggle
      on={enabled}
      label={`CnuasLink port ${port} of rack ${rack}`}
      set={(up) => call(up ? "link/up" : "link/down", { rack, port })}
    />
  );
  const shown = ports[chosen];
  return (
    <>
      <Heading
        title={`CnuasLink ${rack}`}
        within={["Switches", href("switches")]}
        note={<a href={href("racks", rack)}>top of rack {rack}</a>}
      />
      <Faceplate name={rack} model="CnuasLink" fabric="peer" cages={cages} chosen={chosen} />
      <Columns side={shown && <PortCard port={shown} />}>
        <Card title="Ports">
          <Table
            rows={ports}
            keyOf={({ port }) => port}
            isChosen={(port) => port === shown}
            columns={[
              ["Port", (port) => <a href={placeOf(port)}>{port.port}</a>],
              [
                "Cabled to",
                ({ blade, label }) => (blade ? <a href={href("blades", blade)}>{label}</a> : label),
              ],
              ["Link", (port) => <LinkLight port={port} cabled={port.blade !== null} />],
              ["In", ({ rx }) => quietIfZero(rx, bitRate(rx)), "number"],
              ["Out", ({ tx }) => quietIfZero(tx, bitRate(tx)), "number"],
              ["Last minute", ({ history }) => <Sparkline history={history} />],
              ["Drops", ({ drops }) => quietIfZero(drops, count(drops)), "number"],
              ["Enabled", toggle, "number"],
            ]}
          />
        </Card>
        <Card title="Forwarding table">
          <Table
            rows={learnt}
            keyOf={({ gpu_id }) => gpu_id}
            empty="No program is using the fabric."
            columns={[
              ["GPU id", ({ gpu_id }) => hex(gpu_id), "mono"],
              ["Of", ({ port }) => ports[port]?.label],
              ["Port", ({ port }) => port, "number"],
            ]}
          />
        </Card>
      </Columns>
    </>
  );
}
