import type { IngestSpec } from '../../../compiler/ingest/spec.ts';
import { BadRow } from '../values/bad-row.ts';
import { valueReader, type ValueReader } from '../values/read.ts';
import type { Cut } from './cuts.ts';
import type { Layout } from './layout.ts';
import { RecordReader } from './record-reader.ts';

const LABEL = /^(?:(?:grand )?totals?|sum|summe|gesamt|合計|総計|計):?$/i;
/** A total may differ this much from the sum, because a spreadsheet adds exact values but shows rounded ones. */
const TOLERANCE = 1e-4;
/** A larger file is not checked, because the sum must be done within one call of the function. */
const MAX_BYTES = 1024 ** 3;

type Cuts = AsyncIterable<Cut>;

/** Marks a last row that is called Total and holds the sum of those above. Only then is the file read again. */
export async function* markTotals(cuts: Cuts, reread: () => Cuts, layout: Layout, spec: IngestSpec): Cuts {
  let held: Cut | undefined;
  for await (const cut of cuts) {
    if (held) yield held;
    const last = new RecordReader(cut.lastRow, layout.syntax, { whole: true });
    held = last.read() && last.texts().some((text) => LABEL.test(text.trim())) ? cut : undefined;
    if (!held) yield cut;
  }
  if (!held) return;
  const row = held.to.row - 1;
  // At least two rows must lie above it, since a single one could equal it by chance.
  const isTotals = row > 2 && held.to.offset <= MAX_BYTES && (await endsInSum(reread(), layout, spec));
  yield isTotals ? { ...held, totalsRow: row } : held;
}

async function endsInSum(cuts: Cuts, { fields, syntax, style }: Layout, spec: IngestSpec): Promise<boolean> {
  const columns = spec.columns.flatMap(({ type }, at) =>
    fields[at]! >= 0 && ['INT64', 'FLOAT64', 'NUMERIC'].includes(type)
      ? { field: fields[at]!, read: valueReader(type, style, spec.timezone), above: 0, last: 0 }
      : [],
  );
  for await (const { blocks } of cuts) {
    const reader = new RecordReader(Buffer.concat(blocks), syntax, { whole: true });
    while (reader.read()) {
      for (const column of reader.isBlank ? [] : columns) {
        column.above += column.last;
        column.last = numberIn(reader, column.field, column.read);
      }
    }
  }
  return columns.some(({ above, last }) => Math.abs(last / above - 1) < TOLERANCE);
}

function numberIn(reader: RecordReader, field: number, read: ValueReader): number {
  try {
    return field < reader.count ? Number(read(reader.text(field))) : 0;
  } catch (error) {
    if (error instanceof BadRow) return 0;
    throw error;
  }
}
