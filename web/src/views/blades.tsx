// #/blades, and #/blades/NAME.

import { useState } from "preact/hooks";
import type {
  AcceleratorStatus,
  AdapterReport,
  AdapterStatus,
  BladeMachine,
  BladeStatus,
  QueuePairStatus,
} from "../../results";
import { programsOn, useMachines, useProcesses } from "../lab/activity";
import { useFaults } from "../lab/faults";
import type { Layout } from "../lab/layout";
import { useWatch } from "../lab/live";
import { useShelves } from "../lab/power";
import { call } from "../lab/rest";
import { useTraffic } from "../lab/traffic";
import { href } from "../shell/address";
import type { LabViewProps } from "../shell/app";
import { Action } from "../widgets/action";
import { count, counted, hex, size } from "../widgets/format";
import { TrafficGraph } from "../widgets/graph";
import { Card, Columns, Empty, Facts, Heading, Meter, State } from "../widgets/page";
import { Table } from "../widgets/table";
import { FaultForm, FaultTable } from "./faults";
import { BladeLink, LinkButton, LinkLight, PeerLink, trafficColumns } from "./ports";
import { FailuresOf } from "./why";

const PLAIN_TRAFFIC = new Set(["tx_frames", "tx_bytes", "rx_frames", "rx_bytes"]);

export function MachineState({ machine }: { machine?: BladeMachine }) {
  if (!machine) return null;
  const { state } = machine;
  return <State tone={state === "running" ? "good" : state === "stopped" ? "idle" : "warn"}>{state}</State>;
}

function BladeList({ lab }: { lab: Layout }) {
  const traffic = useTraffic();
  const machines = useMachines();
  const processes = useProcesses();
  const [filter, setFilter] = useState("");
  const matches = ({ name, address }: BladeStatus) =>
    [name, address, programsOn(processes, name)].some((text) => text.includes(filter.trim()));
  const worstPort = ({ adapters }: BladeStatus) =>
    adapters.map((at) => traffic.at(at)).reduce((worst, port) => (worst.link === "up" ? port : worst));
  return (
    <>
      <Heading title="Blades" note={counted(lab.blades.size, "blade")}>
        <input
          type="search"
          placeholder="Name, address or program"
          aria-label="Filter"
          onInput={(event) => setFilter(event.currentTarget.value)}
        />
      </Heading>
      <Card>
        <Table
          rows={[...lab.blades.values()].filter(matches)}
          keyOf={({ name }) => name}
          empty="No blade matches."
          columns={[
            ["Blade", ({ name }) => <BladeLink name={name} />],
            ["Address", ({ address }) => address, "mono"],
            ["Mode", ({ name }) => machines.get(name)?.mode],
            ["State", ({ name }) => <MachineState machine={machines.get(name)} />],
            ["Link", (blade) => <LinkLight port={worstPort(blade)} />],
            ["Programs", ({ name }) => programsOn(processes, name)],
            ...trafficColumns(traffic, ({ adapters }: BladeStatus) => adapters, ["Sending", "Receiving"]),
          ]}
        />
      </Card>
    </>
  );
}

function AdapterCard({ adapter, report }: { adapter: AdapterStatus; report?: AdapterReport }) {
  const port = useTraffic().at(adapter);
  const isRoce = adapter.link_layer === "roce";
  return (
    <Card title={`Adapter ${adapter.device}`} aside={<LinkButton at={adapter} port={port} />}>
      <TrafficGraph history={port.history} names={["Sending", "Receiving"]} />
      <Facts
        facts={{
          Link: <LinkLight port={port} />,
          "Cabled to": <PeerLink peer={adapter} />,
          Speaks: isRoce ? "RoCEv2" : "InfiniBand",
          Port: report?.state,
          MTU: report?.mtu,
          Address: <code>{adapter.address}</code>,
          MAC: isRoce ? <code>{adapter.mac}</code> : undefined,
          LID: isRoce ? undefined : report?.lid,
        }}
      />
    </Card>
  );
}

function QueuePairs({ lab, adapters }: { lab: Layout; adapters?: AdapterReport[] }) {
  const peerOf = ({ peer }: QueuePairStatus) => {
    const owner = [...lab.blades.values()].find((blade) => blade.adapters.some((a) => a.address === peer));
    return owner ? <BladeLink name={owner.name} /> : peer;
  };
  const state = ({ state }: QueuePairStatus) => (
    <State tone={state === "RTS" ? "good" : state === "ERR" || state === "SQE" ? "bad" : "idle"}>
      {state}
    </State>
  );
  return (
    <Card title="Queue pairs">
      <Table
        rows={adapters?.flatMap(({ device, qps }) => qps.map((qp) => ({ ...qp, device })))}
        keyOf={({ device, qp }) => `${device} ${qp}`}
        empty="No program has made one."
        columns={[
          ["QP", ({ qp }) => hex(qp), "mono"],
          ["Adapter", ({ device }) => device],
          ["Type", ({ type }) => type],
          ["State", state],
          ["Process", ({ process }) => process || ""],
          ["Peer", peerOf],
          ["Peer QP", ({ peer_qp }) => peer_qp !== undefined && hex(peer_qp), "mono"],
          ["MTU", ({ mtu }) => mtu, "number"],
          ["Send PSN", ({ send_psn }) => hex(send_psn), "mono"],
          ["In flight", ({ sends_in_flight }) => count(sends_in_flight), "number"],
        ]}
      />
    </Card>
  );
}

function Counters({ adapters, meanings }: { adapters: AdapterReport[]; meanings: Record<string, string> }) {
  const rows = (Object.keys(meanings) as (keyof AdapterReport["counters"])[])
    .map((name) => ({ name, value: adapters.reduce((sum, { counters }) => sum + counters[name], 0) }))
    .filter(({ name, value }) => value > 0 && !PLAIN_TRAFFIC.has(name));
  return (
    <Card title="Retries, drops and failures">
      <Table
        rows={rows}
        keyOf={({ name }) => name}
        empty="There have been none."
        columns={[
          ["Counter", ({ name }) => name, "mono"],
          ["Meaning", ({ name }) => <p>{meanings[name]}</p>],
          ["Count", ({ value }) => count(value), "number"],
        ]}
      />
    </Card>
  );
}

function Processes({ blade, isGuest, gpus }: { blade: string; isGuest: boolean; gpus: AcceleratorStatus[] }) {
  const uses = new Map<number, { name: string; devices: string[] }>();
  for (const process of useProcesses()) {
    if (process.blade === blade) uses.set(process.pid, { name: process.name, devices: ["RDMA"] });
  }
  for (const { gpu, processes } of gpus) {
    for (const { pid, name, used_bytes } of processes) {
      const use = uses.get(pid) ?? { name, devices: [] };
      uses.set(pid, { ...use, devices: [...use.devices, `GPU ${gpu} (${size(used_bytes)})`] });
    }
  }
  return (
    <Card title="Processes">
      <Table
        rows={[...uses]}
        keyOf={([pid]) => pid}
        empty={
          <>
            {isGuest
              ? "A guest's processes are known only to its own kernel:"
              : "None has a device open. Try:"}
            <pre>
              cnuas exec {blade} -- {isGuest ? "ps" : "ib_write_bw"}
            </pre>
          </>
        }
        columns={[
          ["Name", ([, { name }]) => name],
          ["PID", ([pid]) => pid],
          ["Uses", ([, { devices }]) => devices.join(", ")],
        ]}
      />
    </Card>
  );
}

function Accelerators({ gpus }: { gpus?: AcceleratorStatus[] }) {
  const memory = ({ used_bytes, total_bytes }: AcceleratorStatus) => (
    <Meter share={used_bytes / total_bytes}>
      {size(used_bytes)} of {size(total_bytes)}
    </Meter>
  );
  return (
    <Card title="Accelerators">
      <Table
        rows={gpus}
        keyOf={({ gpu }) => gpu}
        empty="This blade has none."
        columns={[
          ["Device", ({ gpu }) => `GPU ${gpu}`],
          ["Load", ({ load_percent }) => <Meter share={load_percent / 100}>{load_percent}%</Meter>],
          ["Memory", memory],
        ]}
      />
    </Card>
  );
}

function Console({ blade }: { blade: string }) {
  const [text, setText] = useState<string>();
  const read = async () => setText((await call("blade/console", { blade })).stdout);
  return (
    <Card title="Console" aside={<Action run={read}>{text === undefined ? "Show" : "Read again"}</Action>}>
      {text !== undefined && <pre>{text || "It is empty."}</pre>}
    </Card>
  );
}

/** In a managed lab any blade can be switched, as by its BMC. Otherwise only a guest can. */
function PowerButtons({ machine: { blade, mode, state } }: { machine: BladeMachine }) {
  const isManaged = useShelves().length > 0;
  if (!isManaged && mode === "host") return null;
  const run = (action: string, guestCommand: string) => () =>
    isManaged ? call("bmc/power", { name: blade, action }) : call(`blade/${guestCommand}`, { blade });
  if (state === "stopped") {
    return (
      <Action tone="primary" run={run("on", "start")}>
        Power on
      </Action>
    );
  }
  return (
    <>
      <Action run={run("reset", "reset")}>Reset</Action>
      <Action tone="danger" run={run("off", "stop")}>
        Power off
      </Action>
    </>
  );
}

function BladeDetail({ lab, blade }: { lab: Layout; blade: BladeStatus }) {
  const { name, rack } = blade;
  const machine = useMachines().get(name);
  const isGuest = machine !== undefined && machine.mode !== "host";
  const nic = useWatch(`nic?blade=${name}`).result;
  const gpus = useWatch(`gpu?blade=${name}`).result?.accelerators;
  const faults = useFaults().filter((fault) => fault.blade === name);
  const note = (
    <>
      {machine?.mode} mode{rack && ", in "}
      {rack && <a href={href("racks", rack)}>rack {rack}</a>}
    </>
  );
  const adapters = blade.adapters.map((adapter, index) => (
    <AdapterCard key={adapter.device} adapter={adapter} report={nic?.adapters[index]} />
  ));
  return (
    <>
      <Heading title={name} within={["Blades", href("blades")]} note={note}>
        <MachineState machine={machine} />
        {machine && <PowerButtons machine={machine} />}
      </Heading>
      <Columns side={[...adapters, <FaultForm key="faults" blades={[blade]} />]}>
        {faults.length > 0 && <FaultTable faults={faults} blade={name} />}
        <FailuresOf blade={name} />
        <Processes blade={name} isGuest={isGuest} gpus={gpus ?? []} />
        <QueuePairs lab={lab} adapters={nic?.adapters} />
        <Accelerators gpus={gpus} />
        {nic && <Counters {...nic} />}
        {isGuest && <Console blade={name} />}
      </Columns>
    </>
  );
}

export function BladesView({ lab, path: [name] }: LabViewProps) {
  if (name === undefined) return <BladeList lab={lab} />;
  const blade = lab.blades.get(name);
  if (!blade) return <Empty>This lab has no blade named {name}.</Empty>;
  return <BladeDetail key={name} lab={lab} blade={blade} />;
}
