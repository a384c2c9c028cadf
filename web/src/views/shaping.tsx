// A switch port's rate, data centre bridging and queues.
import type { PriorityQueue } from "../../results";
import type { PortAt } from "../lab/layout";
import { useWatch } from "../lab/live";
import { call } from "../lab/rest";
import { Field, Form } from "../widgets/form";
import { count, size } from "../widgets/format";
import { Card, Meter, State } from "../widgets/page";
import { Table } from "../widgets/table";

export function ShapingCard({ at }: { at: PortAt }) {
  const port = useWatch(`switch/queues?switch=${at.switch}&port=${at.port}`).result?.ports[0];
  if (!port) return null;
  const { queues, ...settings } = port;
  const text = (name: "rate" | "pfc" | "ets" | "ecn", label: string, example: string) => (
    <Field
      name={name}
      label={label}
      initial={port[name] === "none" ? "" : port[name]}
      hint={`none, or ${example}`}
    />
  );
  const apply = (values: object) =>
    call("switch/dcb", { ...at, rate: "none", pfc: "none", ets: "none", ecn: "none", ...values });
  const waiting = ({ queued_bytes, paused }: PriorityQueue) =>
    paused ? (
      <State tone="warn">paused, {size(queued_bytes)}</State>
    ) : (
      <Meter share={queued_bytes / 1024 / port.queue_kib}>{size(queued_bytes)}</Meter>
    );
  return (
    <Card title="Rate and congestion">
      <Form key={JSON.stringify(settings)} verb="Apply" run={apply}>
        {text("rate", "Rate", "1Gb/s")}
        {text("pfc", "Lossless priorities (PFC)", "3,4")}
        {text("ecn", "Marked priorities (ECN)", "all")}
        {text("ets", "Shares (ETS)", "3:70,4:30")}
        <Field
          name="dcqcn"
          label="The adapter slows for marks (DCQCN)"
          initial={port.dcqcn}
          choices={["off", "on"]}
        />
      </Form>
      {queues.length > 0 && (
        <Table
          rows={queues}
          keyOf={({ priority }) => priority}
          columns={[
            ["Priority", ({ priority }) => priority],
            ["Waiting", waiting],
            ["Marked", ({ marked_frames }) => count(marked_frames)],
            ["Dropped", ({ dropped_frames }) => count(dropped_frames)],
          ]}
        />
      )}
    </Card>
  );
}
