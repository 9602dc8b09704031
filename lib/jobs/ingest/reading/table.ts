import { HEAD_BYTES, type IngestSpec } from '../../../compiler/ingest/spec.ts';
import { split, type Cursor, type Cut, type Notices } from './cuts.ts';
import { layoutOf, type Layout } from './layout.ts';
import { RecordReader } from './record-reader.ts';
import { markRows } from './row-marks.ts';
import { take, type Bytes } from './text-stream.ts';

/** The UTF-8 text of a CSV or of JSON Lines: a whole file, a member of a zip, or a sheet of a workbook. */
export interface Table {
  /** For messages: the file's name, and after it the member's or the sheet's. */
  name: string;
  /** The settings that its format dictates. They override the ingest's own. */
  settings: Partial<IngestSpec>;
  /** Its text is the stored bytes themselves, so a chunk can be read straight from its offset in the object. */
  isInPlace: boolean;
  textFrom(offset: number): Bytes;
  /** Its place among the members and the sheets that were chosen, from 0. */
  member?: number;
  sheet?: number;
  /** For a sample: the settings that choose it from among others. */
  choice?: Pick<IngestSpec, 'sheet' | 'member'>;
}

export type TableSettings = Pick<IngestSpec, 'encoding' | 'columns'> &
  Partial<Pick<IngestSpec, 'format' | 'sheet' | 'member' | 'merged' | 'decimal' | 'trim' | 'header'>> & {
    /** Of several sheets or members, take the largest. */
    isSample?: true;
  };

/** Where to begin: at the table's first row, which gets this number, or where an earlier call left it. */
type Start = { row: number } | { layout: Layout; cursor: Cursor; lastFound?: number };

export async function cutTable(
  table: Table,
  ingest: IngestSpec,
  start: Start,
): Promise<{ layout: Layout; cuts: AsyncIterable<Cut> }> {
  const { name, isInPlace } = table;
  const spec = { ...ingest, ...table.settings };
  const head = await take(table.textFrom(0), HEAD_BYTES);
  const layout = 'layout' in start ? start.layout : layoutFrom(table, head, spec, start.row);
  const cutsFrom = (from: Cursor, keepsText: boolean, notices?: Notices): AsyncIterable<Cut> =>
    split(table.textFrom(from.offset), from, {
      file: name,
      syntax: layout.syntax,
      chunkRows: spec.chunkRows,
      keepsText,
      notices,
    });
  const { cursor, lastFound } = 'cursor' in start ? start : { cursor: layout.body, lastFound: undefined };
  const read = (notices?: Notices): AsyncIterable<Cut> => cutsFrom(cursor, !isInPlace, notices);
  const reread = (): AsyncIterable<Cut> => cutsFrom(layout.body, true);
  return { layout, cuts: markRows({ name, head, layout, read, reread, lastFound }, spec) };
}

function layoutFrom(table: Table, head: Buffer, spec: IngestSpec, row: number): Layout {
  const layout = layoutOf(table.name, head, spec);
  if (table.sheet === undefined) return { ...layout, body: { ...layout.body, row } };
  const syntax = { ...layout.syntax, isSheet: true } as const;
  const above = new RecordReader(head.subarray(0, layout.body.offset), syntax, { whole: true });
  while (above.read());
  return { ...layout, syntax, body: { ...layout.body, line: above.nextLine, row } };
}
