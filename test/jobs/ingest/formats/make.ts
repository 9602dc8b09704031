// Writes zips, workbooks and Parquet files for tests, so that none needs a binary fixture.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crc32, deflateRawSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import { thriftOf } from '../../../../lib/jobs/ingest/formats/parquet/thrift.ts';
import { footerOf } from '../../../../lib/jobs/ingest/formats/parquet/write.ts';

export interface Packed {
  name: string | Buffer;
  body: string | Buffer;
  method?: number;
  flags?: number;
  /** What the directory claims, if not the truth. */
  size?: number;
}

/** Each pair is a count of bytes and a value. */
const numbers = (...pairs: [number, number][]) =>
  Buffer.concat(
    pairs.map(([length, value]) => {
      const bytes = Buffer.alloc(length);
      bytes.writeUIntLE(value, 0, Math.min(length, 6));
      return bytes;
    }),
  );

export function zipOf(members: Record<string, string | Buffer> | Packed[], { zip64 = false } = {}): Buffer {
  const list: Packed[] = Array.isArray(members)
    ? members
    : Object.entries(members).map(([name, body]) => ({ name, body }));
  const [parts, directory]: Buffer[][] = [[], []];
  const small = (value: number): [number, number] => [4, zip64 ? 0xffffffff : value];
  let offset = 0;
  for (const { method = 8, flags = 0, ...member } of list) {
    const [name, body] = [Buffer.from(member.name), Buffer.from(member.body)];
    const [packed, size] = [method === 8 ? deflateRawSync(body, { level: 1 }) : body, member.size ?? body.length];
    const extra = zip64 ? numbers([2, 1], [2, 24], [8, size], [8, packed.length], [8, offset]) : Buffer.alloc(0);
    const facts = numbers(
      [2, 45],
      [2, flags],
      [2, method],
      [4, 0],
      [4, crc32(body)],
      small(packed.length),
      small(size),
    );
    const lengths = numbers([2, name.length], [2, extra.length]);
    const local = Buffer.concat([Buffer.from('PK\x03\x04'), facts, lengths, name, extra, packed]);
    directory.push(Buffer.from('PK\x01\x02-\0'), facts, lengths, Buffer.alloc(10), numbers(small(offset)), name, extra);
    parts.push(local);
    offset += local.length;
  }
  const [count, { length }] = [list.length, Buffer.concat(directory)];
  const end64 = [
    Buffer.from('PK\x06\x06'),
    numbers([8, 44], [2, 45], [2, 45], [8, 0], [8, count], [8, count], [8, length], [8, offset]),
    Buffer.from('PK\x06\x07'),
    numbers([4, 0], [8, offset + length], [4, 1]),
  ];
  const end = [
    Buffer.from('PK\x05\x06'),
    numbers([4, 0], [2, count], [2, count], small(length), small(offset), [2, 0]),
  ];
  return Buffer.concat([...parts, ...directory, ...(zip64 ? end64 : []), ...end]);
}

/** A text goes to the shared strings. `xml` is a cell's attributes and content, as in `t="b"><v>1</v>`. */
export type Cell =
  | string
  | number
  | null
  | { value: number; format: string | number }
  | { xml: string }
  | { item: string };

export interface Sheet {
  rows: Iterable<Cell[]>;
  state?: string;
  merges?: string[];
}

const MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"';
const LINKS = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';
const escaped = (text: string) => text.replace(/[&<>"\r]/g, (character) => `&#${character.charCodeAt(0)};`);

const linksOf = (links: string[][]) =>
  `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">${links
    .map(([type, target], at) => `<Relationship Id="r${at}" Type="${LINKS}/${type}" Target="${target}"/>`)
    .join('')}</Relationships>`;

/** `settings` goes into the workbook's own part, as in `<workbookPr date1904="1"/>`. At most 26 columns. */
export function workbookParts(
  sheets: Record<string, Sheet | Cell[][]>,
  settings = '',
): Record<string, Buffer | string> {
  const [strings, formats] = [new Map<string, number>(), new Map<string | number, number>([[0, 0]])];
  const indexIn = <T>(map: Map<T, number>, key: T) => map.get(key) ?? map.set(key, map.size).size - 1;
  function content(cell: NonNullable<Cell>): string {
    if (typeof cell === 'string') return content({ item: `<t xml:space="preserve">${escaped(cell)}</t>` });
    if (typeof cell === 'number') return `><v>${cell}</v>`;
    if ('item' in cell) return ` t="s"><v>${indexIn(strings, cell.item)}</v>`;
    return 'xml' in cell ? ` ${cell.xml}` : ` s="${indexIn(formats, cell.format)}"><v>${cell.value}</v>`;
  }
  const all = Object.entries(sheets).map(([name, sheet]) => ({
    name,
    ...(Array.isArray(sheet) ? { rows: sheet } : sheet),
  }));
  const parts: Record<string, Buffer | string> = {};
  for (const [at, { rows, merges = [] }] of (all as Sheet[]).entries()) {
    const xml = [Buffer.from(`<?xml version="1.0" encoding="UTF-8"?>\r\n<worksheet ${MAIN}><sheetData>`)];
    let number = 0;
    for (const row of rows) {
      number++;
      const cells = row.map((cell, column) =>
        cell === null ? '' : `<c r="${String.fromCharCode(65 + column)}${number}"${content(cell)}</c>`,
      );
      if (row.length > 0) xml.push(Buffer.from(`<row r="${number}">${cells.join('')}</row>`));
    }
    const merged = merges.map((range) => `<mergeCell ref="${range}"/>`).join('');
    xml.push(Buffer.from(`</sheetData>${merged && `<mergeCells>${merged}</mergeCells>`}</worksheet>`));
    parts[`xl/worksheets/sheet${at}.xml`] = Buffer.concat(xml);
  }
  const codes = [...formats.keys()];
  const custom = codes.map((code, at) =>
    typeof code === 'string' ? `<numFmt numFmtId="${164 + at}" formatCode="${escaped(code)}"/>` : '',
  );
  const styles = codes.map((code, at) => `<xf numFmtId="${typeof code === 'string' ? 164 + at : code}"/>`);
  const list = all.map(
    ({ name, state = 'visible' }: any, at) =>
      `<sheet name="${name}" sheetId="${at + 1}" state="${state}" r:id="r${at}"/>`,
  );
  const type = (part: string, kind: string) =>
    `<Override PartName="/xl/${part}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${kind}+xml"/>`;
  return {
    '[Content_Types].xml': `<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">${type('workbook', 'sheet.main')}${type('sharedStrings', 'sharedStrings')}</Types>`,
    '_rels/.rels': linksOf([['officeDocument', 'xl/workbook.xml']]),
    'xl/workbook.xml': `<workbook ${MAIN} xmlns:r="${LINKS}">${settings}<sheets>${list.join('')}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': linksOf([
      ...all.map((_, at) => ['worksheet', `worksheets/sheet${at}.xml`]),
      ['sharedStrings', '/xl/sharedStrings.xml'],
      ['styles', 'styles.xml'],
    ]),
    'xl/styles.xml': `<styleSheet ${MAIN}><numFmts>${custom.join('')}</numFmts><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs>${styles.join('')}</cellXfs></styleSheet>`,
    'xl/sharedStrings.xml': `<sst ${MAIN}>${[...strings.keys()].map((item) => `<si>${item}</si>`).join('')}</sst>`,
    ...parts,
  };
}

export const workbookOf = (...args: Parameters<typeof workbookParts>): Buffer => zipOf(workbookParts(...args));

/** The rows of a DuckDB query. `options` are those of its COPY, each after a comma. */
export async function parquetOf(query: string, options = ''): Promise<Buffer> {
  const folder = mkdtempSync(join(tmpdir(), 'noroshi-parquet-'));
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const connection = await instance.connect();
  try {
    await connection.run(`COPY (${query}) TO '${join(folder, 'rows')}' (FORMAT parquet${options})`);
    return readFileSync(join(folder, 'rows'));
  } finally {
    connection.closeSync();
    instance.closeSync();
    rmSync(folder, { recursive: true });
  }
}

/**
 * Two row groups of four rows, with the checksums that DuckDB does not write. `id` has two plain pages in each, and `s`
 * a dictionary. `pages` says where each page's header and body are.
 */
export function checksummedParquet() {
  const elements: any[] = [
    { name: 'id', type: 'INT32', repetition_type: 'REQUIRED' },
    { name: 's', type: 'BYTE_ARRAY', repetition_type: 'REQUIRED', converted_type: 'UTF8' },
  ];
  const pages: { start: number; body: number; end: number; column: string; group: number }[] = [];
  let file = Buffer.from('PAR1');
  function chunk({ name, type }: any, group: number, parts: [kind: number, header: object, body: Buffer][]) {
    const start = BigInt(file.length);
    for (const [kind, header, body] of parts) {
      const head = thriftOf({ 1: kind, 2: body.length, 3: body.length, 4: crc32(body) | 0, ...header });
      const [at, end] = [file.length, file.length + head.length + body.length];
      pages.push({ start: at, body: at + head.length, end, column: name, group });
      file = Buffer.concat([file, head, body]);
    }
    const size = BigInt(file.length) - start;
    const sizes = { num_values: 4n, total_uncompressed_size: size, total_compressed_size: size };
    const encodings = name === 'id' ? ['PLAIN'] : ['RLE_DICTIONARY'];
    const meta_data = { type, encodings, path_in_schema: [name], codec: 'UNCOMPRESSED', data_page_offset: start };
    return { file_offset: start, meta_data: { ...meta_data, ...sizes } };
  }
  const data = (count: number, encoding: number) => ({ 5: { 1: count, 2: encoding, 3: 3, 4: 3 } });
  const groups: any[] = [1, 2].map((group) => ({
    num_rows: 4n,
    total_byte_size: 0n,
    columns: [
      chunk(
        elements[0],
        group,
        [0, 2].map((at) => [0, data(2, 0), numbers([4, group * 10 + at], [4, group * 10 + at + 1])]),
      ),
      chunk(elements[1], group, [
        [2, { 7: { 1: 2, 2: 0 } }, Buffer.from('\x01\0\0\0a\x02\0\0\0bb')],
        [0, data(4, 8), Buffer.of(1, 3, 0b1010)],
      ]),
    ],
  }));
  return { file: Buffer.concat([file, footerOf(elements, groups, 'test')]), pages };
}
