import { closeSync, openSync, writeSync } from 'node:fs';
import { csvField } from '../../lib/jobs/ingest/reading/staged-csv.ts';

export const WIDE_COLUMNS = {
  id: 'INT64',
  day: 'DATE',
  at: 'TIMESTAMP',
  shop: 'STRING',
  sku: 'STRING',
  zip: 'STRING',
  city: 'STRING',
  note: 'STRING',
  channel: 'STRING',
  quantity: 'INT64',
  customer: 'INT64',
  points: 'INT64',
  aisle: 'INT64',
  visits: 'INT64',
  price: 'NUMERIC',
  weight: 'FLOAT64',
  discount: 'FLOAT64',
  score: 'FLOAT64',
  gift: 'BOOL',
  due: 'DATE',
};

type Value = string | number | boolean | null;

const NAMES = Object.keys(WIDE_COLUMNS);
const csvLine = (row: Value[]) => row.map((value) => (typeof value === 'string' ? csvField(value) : value)).join(',');
const jsonLine = (row: Value[]) => JSON.stringify(Object.fromEntries(row.map((value, at) => [NAMES[at], value])));

/** Twenty columns of sales, the same every time, with some NULLs, quotes and non-ASCII text. CSV or JSON Lines. */
export function writeWideFile(path: string, rows: number, seed = 1): void {
  const isJson = path.endsWith('.jsonl');
  const below = (limit: number) => (seed = (seed * 48271) % 2147483647) % limit;
  const pick = (values: Value[]) => values[below(values.length)];
  const two = (value: number) => String(value).padStart(2, '0');
  const day = () => `2026-${two(1 + below(12))}-${two(1 + below(28))}`;
  const row = (id: number) => [
    id,
    day(),
    `${day()} ${two(below(24))}:${two(below(60))}:${two(below(60))}`,
    `S${below(400)}`,
    `K-${below(90000).toString(36)}`,
    String(below(99999)).padStart(5, '0'),
    pick(['Osaka', 'Lyon', 'Porto', 'Zürich', '札幌', 'Austin', 'Leeds']),
    below(20) ? pick([null, 'ok', 'late']) : 'fragile, "this way up"',
    pick(['web', 'app', 'till']),
    1 + below(9),
    below(3_000_000),
    below(10) ? below(500) : null,
    below(40),
    below(200),
    (below(50000) / 100).toFixed(2),
    below(9000) / 10,
    below(50) / 100,
    (below(2000) - 1000) / 10,
    pick([true, false]),
    day(),
  ];
  const file = openSync(path, 'w');
  if (!isJson) writeSync(file, `${csvLine(NAMES)}\n`);
  for (let from = 0; from < rows; from += 10_000) {
    const values = Array.from({ length: Math.min(10_000, rows - from) }, (_, at) => row(from + at + 1));
    writeSync(file, `${values.map(isJson ? jsonLine : csvLine).join('\n')}\n`);
  }
  closeSync(file);
}
