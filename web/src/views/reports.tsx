// #/simulations/REPORT: the reports of `cnuas sim run`, and the scenarios beside them.
import type { ReportListing } from "../../results";
import "./reports.css";
import { useCallback, useEffect, useState } from "preact/hooks";
import { call, fetchJson, serverUrl, wordsOf } from "../lab/rest";
import { href } from "../shell/address";
import type { ViewProps } from "../shell/app";
import { Action } from "../widgets/action";
import { ago } from "../widgets/format";
import { Card, Empty, Heading } from "../widgets/page";
import { Table } from "../widgets/table";

const LOOK_AGAIN_MS = 2000;

function Scenario({
  listing,
  name,
  onDone,
}: {
  listing: ReportListing;
  name: string;
  onDone: () => Promise<void>;
}) {
  const { folder, taken } = listing;
  const [running, setRunning] = useState<AbortController>();
  const report = name.replace(/\.toml$/, ".report.html");
  const label = taken.includes(report) ? "Run and replace the report" : "Run";
  const run = async () => {
    const control = new AbortController();
    setRunning(control);
    try {
      await call("sim/run", { scenario: `${folder}/${name}`, report: `${folder}/${report}` }, control.signal);
      await onDone();
      location.hash = href("simulations", report);
    } catch (error) {
      if (!control.signal.aborted) throw error;
    } finally {
      setRunning(undefined);
    }
  };
  return (
    <div class="controls">
      <Action run={run}>{running ? "Running…" : label}</Action>
      {running && (
        <button type="button" onClick={() => running.abort()}>
          Stop
        </button>
      )}
    </div>
  );
}

export function ReportsView({ path: [chosen] }: ViewProps) {
  const [listing, setListing] = useState<ReportListing>();
  const [error, setError] = useState("");
  const look = useCallback(async () => {
    try {
      setListing(await fetchJson<ReportListing>("/reports"));
      setError("");
    } catch (failure) {
      setError(`The reports cannot be listed: ${wordsOf(failure)}`);
    }
  }, []);
  useEffect(() => {
    look();
    const timer = setInterval(() => document.hidden || look(), LOOK_AGAIN_MS);
    return () => clearInterval(timer);
  }, [look]);
  if (!listing || error) return <Empty>{error || "Loading…"}</Empty>;

  const reports = [...listing.reports].sort((a, b) => b.written_ms - a.written_ms);
  const shown = chosen === undefined ? reports[0] : reports.find(({ name }) => name === chosen);
  const source = shown && serverUrl(`/reports/${encodeURIComponent(shown.name)}`);
  return (
    <>
      <Heading title="Simulations" note={<code>{listing.folder}</code>}>
        {source && (
          <a href={source} target="_blank" rel="noopener">
            Open the report alone
          </a>
        )}
      </Heading>
      <div class="reports">
        <div>
          <Card title="Reports">
            <Table
              rows={reports}
              keyOf={({ name }) => name}
              isChosen={(report) => report === shown}
              empty="There are none in this folder."
              columns={[
                ["File", ({ name }) => <a href={href("simulations", name)}>{name}</a>],
                ["Written", ({ written_ms }) => ago((Date.now() - written_ms) / 1000), "number"],
              ]}
            />
          </Card>
          <Card title="Scenarios">
            <Table
              rows={[...listing.scenarios].sort()}
              keyOf={(name) => name}
              empty={
                <>
                  There are none in this folder. For examples:<pre>cnuas serve --reports examples/sim</pre>
                </>
              }
              columns={[
                ["File", (name) => name],
                ["", (name) => <Scenario listing={listing} name={name} onDone={look} />, "number"],
              ]}
            />
          </Card>
        </div>
        {shown ? (
          <iframe key={`${shown.name} ${shown.written_ms}`} title={shown.name} src={source} sandbox="" />
        ) : (
          <Card title={chosen === undefined ? "No report yet" : `There is no report named ${chosen}`}>
            <Empty>
              A report shows where a training step's time goes. Run a scenario here, or write one into the
              folder:
              <pre>cnuas sim run -w TRACE -n TOPOLOGY -c CONF --report step.html</pre>
            </Empty>
          </Card>
        )}
      </div>
    </>
  );
}
