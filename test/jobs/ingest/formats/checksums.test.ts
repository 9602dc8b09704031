import { parquetReadObjects } from 'hyparquet';
import { describe, expect, it } from 'vitest';
import { copyRows } from '../../../../lib/jobs/ingest/formats/parquet/copy.ts';
import { take } from '../../../../lib/jobs/ingest/reading/text-stream.ts';
import { rowsOf, specOf } from '../read-file.ts';
import { checksummedParquet } from './make.ts';

const columns = { id: 'INT64', s: 'STRING' };
const { file, pages } = checksummedParquet();
const ROWS = [10, 11, 12, 13, 20, 21, 22, 23].map((id) => [String(id), id % 2 ? 'bb' : 'a']);

async function copied(bytes: Buffer, blockBytes: number) {
  async function* range(start: number, end: number) {
    for (let at = start; at < end; at += blockBytes) yield bytes.subarray(at, Math.min(end, at + blockBytes));
  }
  const chunk: any = { row: 1, rows: 8, file: 'in.parquet', run: 'run' };
  const staged = await copyRows({ name: 'in.parquet', size: bytes.length, range }, chunk, specOf({ columns }));
  const rows = await parquetReadObjects({ file: new Uint8Array(await take(staged.bytes)).buffer });
  return rows.map(({ id, s }) => [String(id), s]);
}

describe.each([
  ['copied', (bytes: Buffer) => copied(bytes, 4096)],
  ['copied as its bytes trickle in', (bytes: Buffer) => copied(bytes, 7)],
  ['decoded', (bytes: Buffer) => rowsOf(bytes, { columns, name: 'in.parquet', chunk_rows: 3 })],
])('Parquet with checksums, %s,', (_, read) => {
  const changed = (at: number, bit: number) => read(Buffer.from(file).fill(file[at] ^ bit, at, at + 1));

  it('gives its rows', async () => {
    expect(await read(file)).toEqual(ROWS);
  });

  it('is refused for any changed byte of a page, by its column and row group', async () => {
    for (const { body, end, column, group } of pages) {
      const message = new RegExp(`^in.parquet: .*column "${column}" of row group ${group}, .*checksum is wrong`);
      for (let at = body; at < end; at++) await expect(changed(at, 1)).rejects.toThrow(message);
    }
  });

  it("gives no other rows for a changed byte of a page's header", async () => {
    for (const { start, body } of pages.slice(1, 4)) {
      for (let at = start; at < body; at++) {
        for (const bit of [2, 16]) {
          const outcome = await changed(at, bit).catch((error) => error);
          if (outcome instanceof Error) expect(outcome.message).toContain('is damaged');
          else expect(outcome).toEqual(ROWS);
        }
      }
    }
  });
});
