// Stages row groups as a Parquet file of the table's own columns. Their bytes are checked and copied, except for columns that
// must be converted. Three are added for `_file`, `_row` and `_run`, and a new footer names them all. The warehouse
// can't number a file's rows, nor read one generation of an object, which is why it is not given the raw file.
import type { ColumnChunk, ColumnMetaData, RowGroup, SchemaElement } from 'hyparquet';
import { MAX_UNPACKED_BYTES, type IngestSpec } from '../../../../compiler/ingest/spec.ts';
import type { Tally } from '../../reading/convert.ts';
import type { Layout } from '../../reading/layout.ts';
import type { Bytes } from '../../reading/text-stream.ts';
import { tooLarge } from '../container/limits.ts';
import type { StoredFile } from '../container/stored-file.ts';
import type { ColumnSource } from './convert-column.ts';
import { chunkOf, copyPlanOf, extentsOf, type CopiedColumn } from './copy-plan.ts';
import { MAGIC, rangeOf, readFooter, type Group } from './footer.ts';
import { PageCheck } from './page-check.ts';
import { dataPage, dictionaryPage, footerOf, repeatingPage } from './write.ts';

const PAGE_ROWS = 100_000;
const TEXT = { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } } as const;
const ADDED: SchemaElement[] = [
  { name: '_file', ...TEXT, repetition_type: 'OPTIONAL' },
  { name: '_row', type: 'INT64', repetition_type: 'OPTIONAL' },
  { name: '_run', ...TEXT, repetition_type: 'OPTIONAL' },
];

interface Chunk {
  row: number;
  rows: number;
  file: string;
  run: string;
  layout: Layout;
}

/** `tally` is complete once `bytes` has ended. */
export async function copyRows(
  file: StoredFile,
  chunk: Chunk,
  spec: IngestSpec,
): Promise<{ bytes: Bytes; tally: Tally }> {
  const footer = await readFooter(file);
  const columns = copyPlanOf(footer, spec)!;
  const groups = footer.groups.filter(({ row }) => row >= chunk.row && row < chunk.row + chunk.rows);
  const unread = columns.filter(({ isConverted }) => !isConverted);
  const tally = { rows: chunk.rows, rejected: 0, extents: extentsOf(groups, unread)! };
  const source = { file, footer, name: chunk.file, layout: chunk.layout, spec, tally };
  return { bytes: copied(source, groups, columns, chunk), tally };
}

async function* copied(source: ColumnSource, groups: Group[], columns: CopiedColumn[], chunk: Chunk): Bytes {
  const { file, footer, spec, tally } = source;
  yield Buffer.from(MAGIC);
  // One request reads them all, with any columns between that the new footer leaves out.
  const parts = groups.flatMap((group) =>
    columns.flatMap(({ source: header, scalar, isConverted }, at) => {
      if (isConverted) return [];
      const check = new PageCheck(file.name, footer, group, chunkOf(group, header)!, scalar.kind === 'text');
      return { group, header, column: spec.columns[at]!, check };
    }),
  );
  const checks = parts.map(({ check }) => check).sort((a, b) => a.start - b.start);
  const [start, end] = [checks[0]!.start, checks.reduce((most, check) => Math.max(most, check.end), 0)];
  yield* checked(file.range(start, end), start, checks);
  for (const { group, header, column } of parts.filter(({ check }) => check.hasBadText)) {
    // Decoding finds the row. It can't be set aside, since the other columns are copied with it.
    const { convertedPages } = await import('./convert-column.ts');
    for await (const _ of convertedPages({ ...source, spec: { ...spec, maxBadRows: 0 } }, group, column, header));
    if (tally.failure !== undefined) return;
  }
  let offset = MAGIC.length + end - start;
  function counted(page: Uint8Array): Uint8Array {
    offset += page.length;
    return page;
  }

  const row_groups: RowGroup[] = [];
  for (const group of groups) {
    const chunks: ColumnChunk[] = [];
    for (const [at, column] of columns.entries()) {
      if (!column.isConverted) {
        chunks.push(moved(chunkOf(group, column.source)!, column, MAGIC.length - start));
        continue;
      }
      const { convertedPages } = await import('./convert-column.ts');
      const from = offset;
      for await (const page of convertedPages(source, group, spec.columns[at]!, column.source)) {
        yield counted(page);
        // A dictionary lets many rows repeat one long text.
        if (offset - end + start > MAX_UNPACKED_BYTES)
          throw tooLarge(
            file.name,
            `the chunk from row ${chunk.row} unpacks to`,
            MAX_UNPACKED_BYTES,
            'write it with smaller row groups',
          );
      }
      if (tally.failure !== undefined) return;
      chunks.push(addedChunk(column.element, group.rows, from, from, offset));
    }
    for (const element of ADDED) {
      const text = element.name === '_row' ? undefined : element.name === '_file' ? chunk.file : chunk.run;
      const from = offset;
      if (text !== undefined) yield counted(dictionaryPage(text));
      const dataOffset = offset;
      for (let done = 0; done < group.rows; done += PAGE_ROWS) {
        const count = Math.min(group.rows - done, PAGE_ROWS);
        yield counted(text === undefined ? numberedPage(group.row + done, count) : repeatingPage(count));
      }
      chunks.push(addedChunk(element, group.rows, from, dataOffset, offset));
    }
    const total_byte_size = chunks.reduce((sum, { meta_data }) => sum + meta_data!.total_uncompressed_size, 0n);
    row_groups.push({ columns: chunks, num_rows: BigInt(group.rows), total_byte_size });
  }
  // Keep the writer's name, because readers use it to work around known bugs of some writers.
  yield footerOf([...columns.map(({ element }) => element), ...ADDED], row_groups, footer.metadata.created_by);
}

/** Passes on the file's bytes from `start`. `checks` are in the order of the file. */
async function* checked(bytes: Bytes, start: number, checks: PageCheck[]): Bytes {
  let [offset, first] = [start, 0];
  for await (const block of bytes) {
    const end = offset + block.length;
    for (let at = first; at < checks.length && checks[at]!.start < end; at++) checks[at]!.add(block, offset);
    while (first < checks.length && checks[first]!.end <= end) first++;
    offset = end;
    yield block;
  }
}

function moved(chunk: ColumnChunk, { element }: CopiedColumn, by: number): ColumnChunk {
  const { type, encodings, codec, num_values, total_uncompressed_size, total_compressed_size, data_page_offset } =
    chunk.meta_data!;
  const start = BigInt(rangeOf(chunk)[0]);
  const meta_data: ColumnMetaData = {
    ...{ type, encodings, codec, num_values, total_uncompressed_size, total_compressed_size },
    path_in_schema: [element.name],
    data_page_offset: data_page_offset + BigInt(by),
    dictionary_page_offset: start < data_page_offset ? start + BigInt(by) : undefined,
  };
  return { file_offset: start + BigInt(by), meta_data };
}

function addedChunk(
  { name, type }: SchemaElement,
  rows: number,
  start: number,
  data: number,
  end: number,
): ColumnChunk {
  const meta_data: ColumnMetaData = {
    type: type!,
    encodings: data > start ? ['PLAIN', 'RLE', 'RLE_DICTIONARY'] : ['PLAIN', 'RLE'],
    path_in_schema: [name],
    codec: 'UNCOMPRESSED',
    num_values: BigInt(rows),
    total_uncompressed_size: BigInt(end - start),
    total_compressed_size: BigInt(end - start),
    data_page_offset: BigInt(data),
    dictionary_page_offset: data > start ? BigInt(start) : undefined,
  };
  return { file_offset: BigInt(start), meta_data };
}

function numberedPage(first: number, count: number): Buffer {
  const values = new DataView(new ArrayBuffer(count * 8));
  // MAX_PARQUET_ROWS keeps a row's number within the lower four bytes.
  for (let at = 0; at < count; at++) values.setUint32(at * 8, first + at, true);
  return dataPage(count, 'PLAIN', new Uint8Array(values.buffer));
}
