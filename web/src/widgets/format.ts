function scaled(value: number, step: number, units: string[]): string {
  let index = 0;
  while (value / step ** index >= 999.5 && index < units.length - 1) index += 1;
  return `${Number((value / step ** index).toPrecision(3))} ${units[index]}`;
}

/** Links are spoken of in bits. */
export function bitRate(bytesPerSecond: number): string {
  return scaled(Math.round(bytesPerSecond * 8), 1000, ["b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"]);
}

export function size(bytes: number): string {
  return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

export function power(watts: number): string {
  return scaled(watts, 1000, ["W", "kW", "MW", "GW"]);
}

export function count(value: number): string {
  return value.toLocaleString("en");
}

export function counted(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

/** As programs and Wireshark print queue pair numbers and PSNs. */
export function hex(value: number): string {
  return `0x${value.toString(16).padStart(6, "0")}`;
}

export function ago(seconds: number): string {
  if (seconds < 60) return `${Math.max(0, Math.round(seconds))} s ago`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)} min ago` : `${Math.floor(seconds / 3600)} h ago`;
}

/** Null is a reading that is not to be had. */
export function watts(value: number | null): string {
  return value === null ? "–" : power(Math.round(value));
}

export function measured(value: number | null, unit: string, decimals = 0): string {
  return `${value?.toFixed(decimals) ?? "–"}${unit === "%" ? "" : " "}${unit}`;
}
