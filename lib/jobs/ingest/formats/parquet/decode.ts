import { parquetScan, type SchemaElement } from 'hyparquet';
import { MAX_DECODED_BYTES, type IngestSpec } from '../../../../compiler/ingest/spec.ts';
import { UserError } from '../../../../user-error.ts';
import { shown } from '../../reading/problems.ts';
import { tooLarge } from '../container/limits.ts';
import { parsing, type StoredFile } from '../container/stored-file.ts';
import { wantedFields } from './fields.ts';
import { damaged, EXACT_TIMES, rangeOf, readFooter, type Footer, type Group } from './footer.ts';
import { PageCheck } from './page-check.ts';
import { scalarOf, type Field } from './schema.ts';
import { boundedCodecs, SMALLER_GROUPS } from './unpack.ts';
import { NotText, textOf, writerOf } from './values.ts';

/** Rows [row, row + rows) of a Parquet file as JSON Lines, which the rules for values then read. */
export async function decodeRows(
  file: StoredFile,
  { row, rows }: { row: number; rows: number },
  spec: Pick<IngestSpec, 'columns' | 'transform'>,
): Promise<Buffer> {
  const footer = await readFooter(file);
  const fields = wantedFields(file.name, footer, spec);
  const blocks: Buffer[] = [];
  let size = 0;
  for (const group of footer.groups) {
    const [first, end] = [Math.max(row, group.row), Math.min(row + rows, group.row + group.rows)];
    if (first >= end) continue;
    const columns: ArrayLike<unknown>[] = [];
    // One at a time, so that only one column's stored bytes are in memory.
    for (const { name } of fields) columns.push(await readColumn(file, footer, group, name, first, end));
    for (const block of linesOf(file.name, fields, columns, end - first, BLOCK_CHARACTERS)) {
      blocks.push(block);
      // A dictionary lets many rows repeat one long text.
      if ((size += block.length) > MAX_DECODED_BYTES)
        throw tooLarge(file.name, `the chunk from row ${row} unpacks to`, MAX_DECODED_BYTES, 'lower chunk_rows');
    }
  }
  return Buffer.concat(blocks);
}

const BLOCK_CHARACTERS = 64 * 1024;

/** JSON Lines, in blocks of whole lines that end once they have `blockLength` characters. */
export function* linesOf(
  file: string,
  fields: Field[],
  columns: ArrayLike<unknown>[],
  rows: number,
  blockLength: number,
): Iterable<Buffer> {
  const members = fields.map(({ name, meaning }, at) => ({
    key: `${at > 0 ? ',' : ''}${JSON.stringify(name)}:`,
    write: writerOf(meaning),
    values: columns[at]!,
  }));
  for (let at = 0; at < rows;) {
    let text = '';
    try {
      for (; at < rows && text.length < blockLength; at++) {
        text += '{';
        for (const { key, write, values } of members) text += key + write(values[at]);
        text += '}\n';
      }
    } catch {
      throw damaged(file, new Error("a value is not of its column's type"));
    }
    yield Buffer.from(text);
  }
}

/** Strips the annotations except for text, since hyparquet would turn a decimal into a double. */
function bare(element: SchemaElement): SchemaElement {
  const isText = /BYTE_ARRAY/.test(element.type ?? '') && ['text', 'json', 'binary'].includes(scalarOf(element).kind);
  return { ...element, logical_type: undefined, converted_type: isText ? 'UTF8' : undefined };
}

/** The stored values of the rows [first, end), which are all in one row group. */
export function readColumn(
  file: StoredFile,
  footer: Footer,
  rowGroup: Group,
  column: string,
  first: number,
  end: number,
): Promise<ArrayLike<unknown>> {
  const [{ metadata }, { group, row }] = [footer, rowGroup];
  const chunks = group.columns.filter(({ meta_data }) => meta_data!.path_in_schema[0] === column);
  const size = chunks.reduce((sum, chunk) => {
    const { path_in_schema, total_uncompressed_size } = chunk.meta_data!;
    // A nested column is unpacked whole, and a flat one a page at a time.
    return sum + (path_in_schema.length > 1 ? Number(total_uncompressed_size) : rangeOf(chunk)[1] - rangeOf(chunk)[0]);
  }, 0);
  if (size > 2 * MAX_DECODED_BYTES)
    throw tooLarge(file.name, `in one row group, ${shown(column)} takes`, 2 * MAX_DECODED_BYTES, SMALLER_GROUPS);
  if (chunks.some(({ meta_data }) => meta_data!.codec === 'LZO'))
    throw new UserError('it is packed with LZO, which noroshi does not read; write it with Snappy', {
      file: file.name,
    });
  return parsing(
    file,
    async (read) => {
      // Whoever reads a group's first row checks all of its pages, since a file loads only if every chunk does.
      const checked = await Promise.all(
        (first === row ? chunks : []).map(async (chunk) => {
          const check = new PageCheck(file.name, footer, rowGroup, chunk);
          const bytes = await read(check.start, check.end);
          check.add(bytes, check.start);
          return { from: check.start, bytes };
        }),
      );
      const slice = async (start: number, stop = file.size): Promise<ArrayBuffer> => {
        const held = checked.find(({ from, bytes }) => from <= start && stop <= from + bytes.length);
        const { buffer, byteOffset, length } =
          held?.bytes.subarray(start - held.from, stop - held.from) ?? (await read(start, stop));
        return (buffer.byteLength === length ? buffer : buffer.slice(byteOffset, byteOffset + length)) as ArrayBuffer;
      };
      const scan = await parquetScan({
        file: { byteLength: file.size, slice },
        metadata: { ...metadata, schema: metadata.schema.map(bare), row_groups: [group], num_rows: group.num_rows },
        columns: [column],
        utf8: false,
        parsers: { ...EXACT_TIMES, stringFromBytes: textOf },
        compressors: boundedCodecs(file.name),
      });
      const values = await scan.readColumn({ column, rowStart: first - row, rowEnd: end - row });
      if (values.length !== end - first) throw new Error(`${shown(column)} has too few values`);
      return values;
    },
    (error) =>
      error instanceof NotText
        ? new UserError(`its column ${shown(column)} holds bytes that are not UTF-8; export them as hex or base64`, {
            file: file.name,
          })
        : damaged(file.name, error),
  );
}
