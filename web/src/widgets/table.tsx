import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "./format";
import { Empty } from "./page";

/** A blade may have 65,536 queue pairs, and all that is shown is drawn again every second. */
const PAGE_ROWS = 100;

export type Column<Row> = [heading: string, cell: (row: Row) => ComponentChildren, style?: "number" | "mono"];

interface TableProps<Row> {
  /** Undefined until they have arrived. */
  rows: Row[] | undefined;
  columns: Column<Row>[];
  keyOf: (row: Row) => string | number;
  empty?: ComponentChildren;
  isChosen?: (row: Row) => boolean;
}

export function Table<Row>({ rows, columns, keyOf, empty, isChosen }: TableProps<Row>) {
  const [limit, setLimit] = useState(PAGE_ROWS);
  if (!rows?.length) return <Empty>{rows ? empty : "Loading…"}</Empty>;
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {columns.map(([heading, , style]) => (
              <th key={heading} scope="col" class={style === "number" ? style : undefined}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, limit).map((row) => (
            <tr key={keyOf(row)} class={isChosen?.(row) ? "chosen" : undefined}>
              {columns.map(([heading, cell, style]) => (
                <td key={heading} class={style}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > limit && (
        <button type="button" onClick={() => setLimit(limit * 4)}>
          Show more of the other {count(rows.length - limit)}
        </button>
      )}
    </div>
  );
}
