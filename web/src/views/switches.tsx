// #/switches, and #/switches/NAME/PORT.
import type { PortOverview } from "../../results";
import { type Layout, type PortAt, peerName, type Switch } from "../lab/layout";
import { useWatch } from "../lab/live";
import { call } from "../lab/rest";
import { lookOf, useTraffic } from "../lab/traffic";
import { href } from "../shell/address";
import type { LabViewProps } from "../shell/app";
import { Action } from "../widgets/action";
import { ago, count, counted } from "../widgets/format";
import { TrafficGraph } from "../widgets/graph";
import { Card, Columns, Empty, Facts, Heading, State } from "../widgets/page";
import { Table } from "../widgets/table";
import { Faceplate } from "./faceplate";
import { PeerSwitchDetail, PeerSwitchList } from "./peer_switches";
import {
  BladeLink,
  LinkButton,
  LinkLight,
  LinkToggle,
  linkWords,
  PeerLink,
  portsOfSwitch,
  trafficColumns,
} from "./ports";
import { ShapingCard } from "./shaping";

function SwitchList({ lab }: { lab: Layout }) {
  const traffic = useTraffic();
  const links = (device: Switch) => {
    const looks = portsOfSwitch(device).map((at) => lookOf(traffic.at(at), !!device.peers[at.port]));
    const cut = looks.filter((look) => look === "cut").length;
    const up = looks.filter((look) => look === "up" || look === "busy").length;
    return <State tone={cut ? "bad" : "good"}>{cut ? `${up} up, ${cut} down` : `${up} up`}</State>;
  };
  return (
    <>
      <Heading
        title="Switches"
        note={counted(lab.links.length, "cable between them", "cables between them")}
      />
      <Card title="RDMA fabric">
        <Table
          rows={[...lab.switches.values()]}
          keyOf={({ name }) => name}
          columns={[
            ["Switch", ({ name }) => <a href={href("switches", name)}>{name}</a>],
            ["Place", ({ name }) => (lab.racks.has(name) ? `top of rack ${name}` : "between racks")],
            ["Links", links],
            ["Ports", ({ peers }) => peers.length, "number"],
            ...trafficColumns(traffic, portsOfSwitch, ["In", "Out"]),
          ]}
        />
      </Card>
      <PeerSwitchList />
    </>
  );
}

function PortCard({ device, at, settings }: { device: Switch; at: PortAt; settings?: PortOverview }) {
  const port = useTraffic().at(at);
  const counters = useWatch(`switch/counters?switch=${at.switch}&port=${at.port}`).result?.ports[0];
  const drops = Object.entries(counters ?? {}).filter(
    ([name, value]) => name.startsWith("drop_") && value > 0,
  );
  const peer = device.peers[at.port];
  return (
    <Card title={`Port ${at.port}`} aside={<LinkButton at={at} port={port} />}>
      <TrafficGraph history={port.history} names={["Into the switch", "Out of the switch"]} />
      <Facts
        facts={{
          Link: <LinkLight port={port} cabled={!!peer} />,
          "Cabled to": peer && <PeerLink peer={peer} />,
          Mode: settings?.mode,
          VLAN: settings && `${settings.untagged}; tagged: ${settings.tagged}`,
          "Spanning tree": settings?.blocked ? "blocks Ethernet" : undefined,
          Mirrored: settings?.mirrored ? "to the console" : undefined,
          "Frames in": counters && count(counters.rx_frames ?? 0),
          "Frames out": counters && count(counters.tx_frames ?? 0),
        }}
      />
      {drops.length > 0 && (
        <Table
          rows={drops}
          keyOf={([name]) => name}
          columns={[
            ["Dropped because", ([name]) => name.slice("drop_".length).replaceAll("_", " ")],
            ["Frames", ([, value]) => count(value), "number"],
          ]}
        />
      )}
    </Card>
  );
}

function MacTable({ lab, name }: { lab: Layout; name: string }) {
  const { result } = useWatch(`switch/fdb?switch=${name}`);
  const owners = new Map([...lab.blades.values()].flatMap((b) => b.adapters.map(({ mac }) => [mac, b.name])));
  const flush = <Action run={() => call("switch/flush", { switch: name })}>Forget all</Action>;
  return (
    <Card title="Ethernet forwarding table" aside={!!result?.addresses.length && flush}>
      <Table
        rows={result?.addresses}
        keyOf={({ vlan, mac }) => `${vlan} ${mac}`}
        empty="The switch has learnt no addresses. It does so from the frames that blades send."
        columns={[
          ["MAC", ({ mac }) => mac, "mono"],
          ["Blade", ({ mac }) => owners.has(mac) && <BladeLink name={owners.get(mac) ?? ""} />],
          ["VLAN", ({ vlan }) => vlan, "number"],
          ["Port", ({ port }) => <a href={href("switches", name, port)}>{port}</a>, "number"],
          ["Last seen", ({ age_seconds }) => ago(age_seconds), "number"],
        ]}
      />
    </Card>
  );
}

function LidTable({ name }: { name: string }) {
  const { result, error } = useWatch(`subnet/routes?switch=${name}`);
  return (
    <Card title="InfiniBand forwarding table">
      <Table
        rows={error ? [] : result?.routes}
        keyOf={({ lid, ib_port }) => `${lid} ${ib_port}`}
        empty={error ?? "No subnet manager has given this switch routes."}
        columns={[
          ["LID", ({ lid }) => lid],
          ["Of", ({ to }) => to],
          ["Port", ({ ib_port }) => ib_port > 0 && ib_port - 1, "number"],
          ["Next hop", ({ via }) => via],
        ]}
      />
    </Card>
  );
}

function SwitchDetail({ lab, device, chosen }: { lab: Layout; device: Switch; chosen: number }) {
  const traffic = useTraffic();
  const { name, peers } = device;
  const settings = useWatch(`switch/ports?switch=${name}`).result?.ports;
  const ports = portsOfSwitch(device);
  const layers = new Set([...lab.blades.values()].map(({ adapters }) => adapters[0]?.link_layer));
  const unplugged = (port: number) => (settings?.[port]?.console ? "console" : "empty");
  const cages = ports.map((at) => {
    const peer = peers[at.port];
    return {
      look: lookOf(traffic.at(at), !!peer),
      caption: peer ? peerName(peer) : unplugged(at.port),
      state: linkWords(traffic.at(at), !!peer),
      href: href("switches", name, at.port),
    };
  });
  const side = (
    <>
      <PortCard device={device} at={{ switch: name, port: chosen }} settings={settings?.[chosen]} />
      <ShapingCard at={{ switch: name, port: chosen }} />
    </>
  );
  const cabledTo = ({ port }: PortAt) => {
    const peer = peers[port];
    return peer ? <PeerLink peer={peer} /> : <span class="quiet">{unplugged(port)}</span>;
  };
  return (
    <>
      <Heading
        title={name}
        within={["Switches", href("switches")]}
        note={lab.racks.has(name) && <a href={href("racks", name)}>top of rack {name}</a>}
      />
      <Faceplate name={name} model="RoCE and InfiniBand" fabric="rdma" cages={cages} chosen={chosen} />
      <Columns side={side}>
        <Card title="Ports">
          <Table
            rows={ports}
            keyOf={({ port }) => port}
            isChosen={({ port }) => port === chosen}
            columns={[
              ["Port", ({ port }) => <a href={href("switches", name, port)}>{port}</a>],
              ["Cabled to", cabledTo],
              ["Link", (at) => <LinkLight port={traffic.at(at)} cabled={!!peers[at.port]} />],
              ...trafficColumns(traffic, (at: PortAt) => [at], ["In", "Out"]),
              ["Enabled", (at) => <LinkToggle at={at} port={traffic.at(at)} />, "number"],
            ]}
          />
        </Card>
        {layers.has("roce") && <MacTable lab={lab} name={name} />}
        {layers.has("ib") && <LidTable name={name} />}
      </Columns>
    </>
  );
}

export function SwitchesView({ lab, path: [name, port, peerPort] }: LabViewProps) {
  if (name === undefined) return <SwitchList lab={lab} />;
  const device = lab.switches.get(name);
  if (!device) return <Empty>This lab has no switch named {name}.</Empty>;
  if (port === "link" && lab.racks.has(name)) {
    return <PeerSwitchDetail key={name} rack={name} chosen={Number(peerPort ?? 0)} />;
  }
  const chosen = Math.max(
    0,
    device.peers.findIndex((_, index) => String(index) === port),
  );
  return <SwitchDetail key={name} lab={lab} device={device} chosen={chosen} />;
}
