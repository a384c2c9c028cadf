// #/racks, and #/racks/NAME for one close up.
import type { BladeStatus } from "../../results";
import { useMachines, useProcesses } from "../lab/activity";
import { useFaults } from "../lab/faults";
import type { Layout, PortAt } from "../lab/layout";
import { useShelves } from "../lab/power";
import { useTraffic } from "../lab/traffic";
import { href } from "../shell/address";
import type { LabViewProps } from "../shell/app";
import { BladeLink, LinkButton, PeerLink, portsOfSwitch } from "../views/ports";
import { LatestFailures } from "../views/why";
import { counted } from "../widgets/format";
import { TrafficGraph } from "../widgets/graph";
import { Card, Columns, Empty, Heading } from "../widgets/page";
import { Table } from "../widgets/table";
import { CloseUpFloor, WholeFloor } from "./floor";
import type { Scene } from "./rack";

/** More racks than this, side by side, would be too small to read. Each has a switch. */
const MOST_CLOSE_UP = 3;

function Legend({ isCloseUp }: { isCloseUp: boolean }) {
  const entries = [
    ["rdma", "up", "RDMA fabric"],
    ...(isCloseUp ? [["peer", "up", "CnuasLink"]] : []),
    ["rdma", "busy", "Carrying traffic"],
    ["rdma", "cut", "Down"],
  ];
  return (
    <ul class="legend">
      {entries.map(([fabric, look, words]) => (
        <li key={words} class={fabric}>
          <svg viewBox="0 0 48 12" aria-hidden="true">
            <path class={`cable ${look}`} d="M3 6h42" />
          </svg>
          {words}
        </li>
      ))}
    </ul>
  );
}

function Running({ lab, blades, scene }: { lab: Layout; blades: BladeStatus[]; scene: Scene }) {
  const names = new Set(blades.map(({ name }) => name));
  const [server, client] = [blades[0]?.name, [...lab.blades.keys()].at(-1)];
  return (
    <Card title="Running">
      <Table
        rows={scene.processes.filter(({ blade }) => names.has(blade))}
        keyOf={({ blade, pid }) => `${blade} ${pid}`}
        empty={
          <>
            No host-mode program has an adapter open. To see traffic:
            <pre>{`cnuas exec ${server} -- ib_write_bw -D 30 &\ncnuas wait ${server}\ncnuas exec ${client} -- ib_write_bw -D 30 ${server}`}</pre>
          </>
        }
        columns={[
          ["Blade", ({ blade }) => <BladeLink name={blade} />],
          ["Program", ({ name }) => name],
          ["PID", ({ pid }) => pid, "number"],
        ]}
      />
    </Card>
  );
}

function LinksDown({ lab, scene: { traffic } }: { lab: Layout; scene: Scene }) {
  const down = [...lab.switches.values()]
    .flatMap(portsOfSwitch)
    .filter((at) => traffic.at(at).link === "disabled");
  if (down.length === 0) return null;
  const cabledTo = (at: PortAt) => {
    const peer = lab.switches.get(at.switch)?.peers[at.port];
    return peer && <PeerLink peer={peer} />;
  };
  return (
    <Card title="Ports taken down">
      <Table
        rows={down}
        keyOf={(at) => `${at.switch}:${at.port}`}
        columns={[
          ["Port", (at) => <a href={href("switches", at.switch, at.port)}>{`${at.switch}:${at.port}`}</a>],
          ["Cabled to", cabledTo],
          ["", (at) => <LinkButton at={at} port={traffic.at(at)} />, "number"],
        ]}
      />
    </Card>
  );
}

export function RacksView({ lab, path: [name] }: LabViewProps) {
  const scene: Scene = {
    traffic: useTraffic(),
    machines: useMachines(),
    processes: useProcesses(),
    faults: useFaults().filter(({ state }) => state !== "over"),
    shelves: useShelves(),
  };
  const chosen = name === undefined ? undefined : lab.racks.get(name);
  if (name !== undefined && !chosen) return <Empty>This lab has no rack named {name}.</Empty>;

  const racks = chosen ? [chosen] : [...lab.racks.values()];
  const blades = chosen?.blades ?? [...lab.blades.values()];
  const loose = blades.filter(({ rack }) => rack === null);
  const isCloseUp = chosen || (racks.length > 0 && lab.switches.size <= MOST_CLOSE_UP);
  const Floor = isCloseUp ? CloseUpFloor : WholeFloor;
  const note = chosen
    ? counted(blades.length, "blade")
    : [
        counted(racks.length, "rack"),
        counted(blades.length, "blade"),
        counted(lab.switches.size, "RDMA switch", "RDMA switches"),
      ].join(", ");
  const side = (
    <>
      <Card title="Traffic">
        <TrafficGraph
          history={scene.traffic.sum(blades.flatMap(({ adapters }) => adapters))}
          names={["Blades send", "Blades receive"]}
        />
      </Card>
      <LatestFailures />
      <LinksDown lab={lab} scene={scene} />
      <Running lab={lab} blades={blades} scene={scene} />
    </>
  );
  return (
    <>
      <Heading title={name ?? "Racks"} within={chosen && ["Racks", href("racks")]} note={note}>
        <Legend isCloseUp={!!isCloseUp} />
      </Heading>
      <Columns side={side}>
        <Card>
          <Floor lab={lab} racks={racks} scene={scene} />
        </Card>
        {loose.length > 0 && (
          <Card title="Blades outside the racks">
            <div class="loose">
              {loose.map((blade) => (
                <BladeLink key={blade.name} name={blade.name} />
              ))}
            </div>
          </Card>
        )}
      </Columns>
    </>
  );
}
