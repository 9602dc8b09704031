import {
  parquetMetadata,
  parquetSchema,
  type FileMetaData,
  type RowGroup,
  type SchemaElement,
  type SchemaTree,
} from 'hyparquet';
import { MAX_PARQUET_ROWS } from '../../../../compiler/ingest/spec.ts';
import { UserError } from '../../../../user-error.ts';
import { tooLarge } from '../container/limits.ts';
import { parsing, type StoredFile } from '../container/stored-file.ts';

export interface Group {
  group: RowGroup;
  /** The number of its first row, from 1. */
  row: number;
  rows: number;
  /** Its bytes in the file. */
  start: number;
  end: number;
}

export interface Footer {
  metadata: FileMetaData;
  columns: SchemaTree[];
  /** For each of a row group's columns, its element and those that it is inside, the outermost first. */
  paths: SchemaElement[][];
  /** Those that have rows. */
  groups: Group[];
}

export const MAGIC = 'PAR1';
const TAIL_BYTES = 64 * 1024;
const MAX_FOOTER_BYTES = 16 * 1024 * 1024;

const same = <T>(value: T): T => value;

/** Times stay the integers that they are stored as, since a Date would lose their microseconds. */
export const EXACT_TIMES = {
  dateFromDays: same,
  timestampFromMilliseconds: same,
  timestampFromMicroseconds: same,
  timestampFromNanoseconds: same,
};

export function damaged(file: string, error: Error): UserError {
  if (error instanceof UserError) return error;
  return new UserError(`its Parquet data is damaged or cut short (${error.message}); send it again`, { file });
}

export function readFooter(file: StoredFile): Promise<Footer> {
  const { name, size } = file;
  return parsing(
    file,
    async (read) => {
      let tail = await read(Math.max(0, size - TAIL_BYTES), size);
      if (size < 12 || tail.toString('latin1', tail.length - 4) !== MAGIC) throw new Error('it has no footer');
      const length = tail.readUInt32LE(tail.length - 8) + 8;
      if (length > size) throw new Error('its footer is longer than the file');
      if (length > MAX_FOOTER_BYTES)
        throw tooLarge(name, 'its footer takes', MAX_FOOTER_BYTES, 'write larger row groups');
      if (length > tail.length) tail = await read(size - length, size);
      const metadata = parquetMetadata(new Uint8Array(tail), { parsers: EXACT_TIMES, geoparquet: false });
      if (metadata.schema.slice(1).some((element) => typeof element.name !== 'string'))
        throw new Error('a column has no name');
      const columns = parquetSchema(metadata).children;
      return { metadata, columns, paths: columns.flatMap(pathsOf), groups: groupsOf(file, metadata) };
    },
    (error) => damaged(name, error),
  );
}

const pathsOf = ({ element, children }: SchemaTree): SchemaElement[][] =>
  children.length === 0 ? [[element]] : children.flatMap(pathsOf).map((path) => [element, ...path]);

/** The bytes of one column of a row group. */
export function rangeOf({ meta_data: column, file_path }: RowGroup['columns'][number]): [start: number, end: number] {
  if (!column || file_path) throw new Error('a column is encrypted, or kept in another file');
  const sizes = [
    column.data_page_offset,
    column.total_compressed_size,
    column.total_uncompressed_size,
    column.num_values,
  ];
  if (sizes.some((size) => typeof size !== 'bigint')) throw new Error('a column has no size');
  const [data, dictionary] = [Number(column.data_page_offset), Number(column.dictionary_page_offset ?? 0)];
  const start = dictionary > 0 && dictionary < data ? dictionary : data;
  return [start, start + Number(column.total_compressed_size)];
}

function groupsOf({ name, size }: StoredFile, { row_groups, num_rows }: FileMetaData): Group[] {
  let next = 1;
  const groups = row_groups
    .filter((group) => Number(group.num_rows) !== 0)
    .map((group) => {
      const ranges = group.columns.map(rangeOf);
      const start = ranges.reduce((least, [from]) => Math.min(least, from), Infinity);
      const end = ranges.reduce((most, [, to]) => Math.max(most, to), 0);
      const [row, rows] = [next, Number(group.num_rows)];
      if (!(rows > 0 && start >= MAGIC.length && start < end && end <= size))
        throw new Error('a row group is out of place');
      next += rows;
      return { group, row, rows, start, end };
    });
  // Some writers leave the file's own count at 0.
  if (num_rows && next - 1 !== Number(num_rows)) throw new Error('its counts of rows disagree');
  if (next - 1 > MAX_PARQUET_ROWS)
    throw new UserError(`it has more than the limit of ${MAX_PARQUET_ROWS} rows; send it in parts`, { file: name });
  return groups;
}
