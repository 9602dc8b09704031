import type { IngestSpec } from '../../../compiler/ingest/spec.ts';
import type { Bucket, ObjectInfo } from '../../../ports/objects.ts';
import type { Cursor, Cut } from '../reading/cuts.ts';
import type { Layout } from '../reading/layout.ts';
import { cutTable } from '../reading/table.ts';
import { storedIn, withHead, type StoredFile } from './container/stored-file.ts';
import type { ParquetRows } from './parquet/cuts.ts';
import { containerOf } from './recognise.ts';
import { tablesOf } from './tables.ts';

/** All that a later call needs to go on reading a file. */
export interface OpenFile {
  /** Which of its tables it has got to. Absent means 0. */
  member?: number;
  sheet?: number;
  layout: Layout;
  cursor: Cursor;
  /** As on the cut that ended there. */
  lastFound?: number;
}

export interface FileCut extends Cut {
  /** The file as it stands after this cut. */
  opened: OpenFile;
  /** The cut's offsets are those of the object. Otherwise its text is in `blocks`. */
  isInPlace: boolean;
  /** The member or the sheet that it is from, as messages name it. */
  table?: string;
  parquet?: ParquetRows;
}

export interface Resumption {
  left?: OpenFile;
  /** The warehouse is to read the file's columns itself. See `canCopyAll`. */
  isCopied?: boolean;
}

/**
 * Cuts a file into chunks from its first row on, or from where an earlier call left it. Only its head is fetched until
 * the cuts are asked for, so that many files can be open at once.
 */
export async function openRawFile(
  bucket: Pick<Bucket, 'stream'>,
  object: Omit<ObjectInfo, 'createdAt'>,
  spec: IngestSpec,
  resumption: Resumption = {},
): Promise<AsyncIterable<FileCut>> {
  const file = await withHead(storedIn(bucket, object));
  const isParquet = containerOf(file.head) === 'parquet';
  return isParquet ? cutsOfParquet(file, spec, resumption) : cutsOfTables(file, spec, resumption);
}

async function* cutsOfParquet(file: StoredFile, spec: IngestSpec, how: Resumption): AsyncIterable<FileCut> {
  const { cutParquet } = await import('./parquet/cuts.ts');
  for await (const { layout, ...cut } of cutParquet(file, spec, how.left?.cursor.row ?? 1, how.isCopied))
    yield { ...cut, opened: { layout, cursor: cut.to }, isInPlace: true };
}

async function* cutsOfTables(
  file: StoredFile & { head: Buffer },
  spec: IngestSpec,
  { left }: Resumption,
): AsyncIterable<FileCut> {
  const [firstMember, firstSheet] = [left?.member ?? 0, left?.sheet ?? 0];
  let row = left?.cursor.row ?? 1;
  for await (const table of tablesOf(file, spec, firstMember)) {
    const { name, member = 0, sheet = 0, isInPlace } = table;
    if (member === firstMember && sheet < firstSheet) continue;
    const isResumed = left && member === firstMember && sheet === firstSheet;
    const { layout, cuts } = await cutTable(table, spec, isResumed ? left : { row });
    for await (const cut of cuts) {
      row = cut.to.row;
      const opened = { member: table.member, sheet: table.sheet, layout, cursor: cut.to, lastFound: cut.lastFound };
      yield { ...cut, opened, isInPlace, table: name === file.name ? undefined : name };
    }
  }
}
