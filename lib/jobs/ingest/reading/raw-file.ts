import { HEAD_BYTES, type IngestSpec } from '../../../compiler/ingest/spec.ts';
import type { Bucket, ObjectInfo } from '../../../ports/objects.ts';
import { split, type Cursor, type Cut } from './cuts.ts';
import { layoutOf, type Layout } from './layout.ts';
import { isGzip, skipping, take, textOf, type Bytes } from './text-stream.ts';
import { markTotals } from './totals.ts';

/** All that a later call needs to go on reading a file. */
export interface OpenFile {
  gzip: boolean;
  layout: Layout;
  cursor: Cursor;
}

/** Whether the file is stored as plain UTF-8, so that a chunk can be read straight from its offset in the object. */
export const isInPlace = ({ encoding }: IngestSpec, { gzip }: Pick<OpenFile, 'gzip'>): boolean =>
  !gzip && encoding === 'utf-8';

/** Cuts a file into chunks from its first row on, or from where an earlier call left it. */
export async function openRawFile(
  bucket: Pick<Bucket, 'stream'>,
  { name, generation, size }: Omit<ObjectInfo, 'createdAt'>,
  spec: IngestSpec,
  left?: OpenFile,
): Promise<{ opened: OpenFile; cuts: AsyncIterable<Cut> }> {
  async function* fetched(start: number, end: number): Bytes {
    if (start < end) yield* bucket.stream(name, generation, { start, end });
  }
  const first = await take(fetched(0, Math.min(size, HEAD_BYTES)));
  async function* storedFrom(start: number): Bytes {
    yield first.subarray(start);
    yield* fetched(Math.max(start, first.length), size);
  }
  const gzip = isGzip(first);
  const textFrom = (offset: number): Bytes =>
    isInPlace(spec, { gzip })
      ? storedFrom(offset)
      : skipping(textOf(storedFrom(0), { name, gzip, encoding: spec.encoding }), offset);
  const layout = left?.layout ?? layoutOf(name, await take(textFrom(0), HEAD_BYTES), spec);
  const cursor = left?.cursor ?? layout.body;
  const cutsFrom = (start: Cursor, keepsText: boolean): AsyncIterable<Cut> =>
    split(textFrom(start.offset), start, { file: name, syntax: layout.syntax, chunkRows: spec.chunkRows, keepsText });
  const cuts = markTotals(
    cutsFrom(cursor, !isInPlace(spec, { gzip })),
    () => cutsFrom(layout.body, true),
    layout,
    spec,
  );
  return { opened: { gzip, layout, cursor }, cuts };
}
