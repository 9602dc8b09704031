// One column of a file that is otherwise copied. Its values go through the same readers as those of a decoded file.
import { MAX_CHUNK_BYTES, type IngestColumn, type IngestSpec } from '../../../../compiler/ingest/spec.ts';
import type { Extents } from '../../../../engine/rules/job-record.ts';
import { addSigns, Conversion, type Tally } from '../../reading/convert.ts';
import type { Layout } from '../../reading/layout.ts';
import { stagedReader } from '../../reading/record-reader.ts';
import type { Bytes } from '../../reading/text-stream.ts';
import type { StoredFile } from '../container/stored-file.ts';
import { chunkOf, FIRST_TIME, keepsZone, LAST_TIME, mayHold } from './copy-plan.ts';
import { linesOf, readColumn } from './decode.ts';
import type { Footer, Group } from './footer.ts';
import { Pages, type PageValue } from './pages.ts';
import { fieldOf, type Field } from './schema.ts';

/** In memory a value takes this much, besides what it takes in the file. */
const BYTES_PER_VALUE = 32;
const CONVERTED_AT_ONCE_BYTES = 1024 * 1024;

export interface ColumnSource {
  file: StoredFile;
  footer: Footer;
  /** The file's name in messages. */
  name: string;
  layout: Layout;
  spec: IngestSpec;
  /** Collects the extents, the signs and any failure. No page follows a failure. */
  tally: Tally;
}

/** The pages of one row group's `column`, which the file calls `header`. */
export async function* convertedPages(source: ColumnSource, group: Group, column: IngestColumn, header: string): Bytes {
  const { file, footer, tally } = source;
  const field = fieldOf(footer.columns.find(({ element }) => element.name === header)!);
  const unpacked = Number(chunkOf(group, header)!.meta_data!.total_uncompressed_size);
  const span = Math.ceil(MAX_CHUNK_BYTES / (Math.max(0, unpacked / group.rows) + BYTES_PER_VALUE));
  const pages = new Pages(column.type);
  for (let row = group.row, end = row + group.rows; row < end; row += span) {
    const values = await readColumn(file, footer, group, header, row, Math.min(end, row + span));
    const quick = quickValues(source, column, field, values);
    for await (const batch of quick ? [quick] : readValues(source, column, field, values, row)) {
      for (const value of batch) {
        const page = pages.add(value);
        if (page) yield page;
      }
    }
    if (tally.failure !== undefined) return;
  }
  const last = pages.end();
  if (last) yield last;
}

/** Fast paths for the two commonest conversions: text with `nulls`, and times in nanoseconds. */
function quickValues(
  { spec, tally }: ColumnSource,
  column: IngestColumn,
  { meaning }: Field,
  values: ArrayLike<unknown>,
): PageValue[] | undefined {
  if (meaning.kind === 'text') return column.type === 'STRING' ? withoutNulls(values, spec.nulls) : undefined;
  const isInNanoseconds = meaning.kind === 'timestamp' && meaning.digits === 9;
  if (!isInNanoseconds || !keepsZone(column.type, meaning, spec.timezone)) return undefined;
  return spec.nulls.some((text) => mayHold(meaning, text)) ? undefined : inMicroseconds(values, column, tally);
}

/** Rounds down, also before 1970. */
const thousands = (value: bigint): bigint => (value < 0n ? value - 999n : value) / 1000n;

/** Undefined if a time is one that the readers may refuse. */
function inMicroseconds(values: ArrayLike<unknown>, { name }: IngestColumn, tally: Tally): PageValue[] | undefined {
  const times: PageValue[] = [];
  let least: bigint | undefined;
  let greatest: bigint | undefined;
  for (let at = 0; at < values.length; at++) {
    const value = values[at] ?? null;
    if (value !== null && typeof value !== 'bigint') return undefined;
    const time = value === null ? null : thousands(value);
    times.push(time);
    if (time === null) continue;
    if (least === undefined || time < least) least = time;
    if (greatest === undefined || time > greatest) greatest = time;
  }
  if (least === undefined) return times;
  const extent: [number, number] = [Number(thousands(least)), Number(thousands(greatest!))];
  if (extent[0] < FIRST_TIME || extent[1] > LAST_TIME) return undefined;
  widenExtent(tally, name.toLowerCase(), extent);
  return times;
}

function widenExtent(tally: Tally, key: string, [least, greatest]: Extents[string]): void {
  const [before, after] = Object.hasOwn(tally.extents!, key) ? tally.extents![key]! : [least, greatest];
  tally.extents = { ...tally.extents, [key]: [Math.min(before, least), Math.max(after, greatest)] };
}

/** Applies `nulls` to a column of text. Undefined if it has a value that the full readers would refuse. */
function withoutNulls(values: ArrayLike<unknown>, nulls: string[]): (string | null)[] | undefined {
  const texts = Array.from(values, (value) => (nulls.includes(value as string) ? null : (value ?? null)));
  return texts.every((text) => text === null || (typeof text === 'string' && !text.includes('\0')))
    ? (texts as (string | null)[])
    : undefined;
}

async function* readValues(
  { file, name, layout, spec, tally }: ColumnSource,
  column: IngestColumn,
  field: Field,
  values: ArrayLike<unknown>,
  firstRow: number,
): AsyncIterable<(string | null)[]> {
  let row = firstRow;
  for (const bytes of linesOf(file.name, [field], [values], values.length, CONVERTED_AT_ONCE_BYTES)) {
    // Only the first field of a staged row is kept, so its `_file` and `_run` are left empty.
    const chunk = { bytes, from: { offset: 0, line: row, row }, file: '', table: name, run: '', layout };
    const conversion = new Conversion(chunk, { ...spec, columns: [column] });
    for await (const block of conversion.blocks()) yield firstFields(block as Buffer);
    tally.failure = conversion.tally.failure ?? addSigns(name, tally, conversion.tally);
    if (tally.failure !== undefined) return;
    row += conversion.tally.rows;
    for (const [key, extent] of Object.entries(conversion.tally.extents!)) widenExtent(tally, key, extent);
  }
}

function firstFields(staged: Buffer): (string | null)[] {
  const reader = stagedReader(staged);
  const texts: (string | null)[] = [];
  while (reader.read()) texts.push(reader.ends[0] === reader.start ? null : reader.text(0));
  return texts;
}
