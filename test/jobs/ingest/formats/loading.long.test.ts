// Parquet and nested columns, through the handlers and into the local warehouse.
import { describe, expect, it } from 'vitest';
import { objectMessage } from '../../../../lib/engine/rules/messages.ts';
import { openWorld } from '../../../engine/world.ts';
import { specOf } from '../read-file.ts';
import { checksummedParquet, parquetOf, zipOf } from './make.ts';

const RUN = '2027-01-02';

async function openIngest(block: object) {
  const ingest = { 'raw.t': { files: '{date}_*', ...block } };
  const world = await openWorld({ p: { 'pipeline.yaml': JSON.stringify({ timezone: 'Asia/Tokyo', ingest }) } });
  return {
    ...world,
    async drop(files: Record<string, string | Buffer>) {
      for (const [name, body] of Object.entries(files)) {
        world.clock.time++;
        await world.objects.raw.write(`${RUN}_${name}`, body);
        await world.ports.bus.publish('events', objectMessage('raw', `${RUN}_${name}`));
      }
      await world.drain();
      return (await world.jobs('p', RUN))['raw.t'];
    },
    formats: () =>
      world.warehouse.jobs.flatMap(({ step, request }: any) => (step === 'load' ? (request.format ?? 'csv') : [])),
  };
}

describe('Parquet', () => {
  const columns = {
    id: 'INT64',
    small: 'INT64',
    名前: 'STRING',
    cents: 'NUMERIC',
    wide: 'NUMERIC',
    ratio: 'FLOAT64',
    single: 'FLOAT64',
    ok: 'BOOL',
    day: 'DATE',
    at: 'TIMESTAMP',
    wall: 'DATETIME',
  };
  const query = `SELECT n::VARCHAR AS undeclared, 9223372036854775807 - n AS "ID", (n % 200 - 100)::TINYINT AS small,
    [NULL, '', ' 東京, "𠮷"\n', 'x' || n][n % 4 + 1] AS 名前, ((n - 2500) * 0.01)::DECIMAL(9, 2) AS cents,
    (12345678901234567890123456789.123456789::DECIMAL(38, 9) - n) AS wide,
    [n / 3, 'nan'::DOUBLE, '-inf'::DOUBLE, 1e300, 5e-324, NULL][n % 6 + 1] AS ratio, (n / 7)::FLOAT AS single, nullif(n % 3, 2) = 1 AS ok,
    DATE '1965-01-01' + n::INT AS day, make_timestamptz(n * 1000003 - 5000001) AS "at", make_timestamp(1798859045123456 + n) AS wall
    FROM range(5000) t(n)`;

  it.each(['snappy', 'zstd'])(
    'gives the same rows and extents copied, partly converted and decoded, with %s',
    async (codec) => {
      const file = await parquetOf(query, `, ROW_GROUP_SIZE 2048, COMPRESSION ${codec}`);
      const results: any[] = [];
      const nulls = ['never', '0000-00-00'];
      for (const settings of [{}, { nulls }, { nulls, max_bad_rows: 1 }]) {
        const world = await openIngest({ columns, ...settings, chunk_rows: 1500 });
        const job = await world.drop({ 'a.parquet': file });
        expect([job.error, world.formats()]).toEqual([null, ['max_bad_rows' in settings ? 'csv' : 'parquet']]);
        results.push({
          rows: await world.rows('SELECT * FROM raw.t ORDER BY _row'),
          extents: ((await world.records.list({ prefix: 'job|' })) as any)[0].value.extents,
        });
      }
      expect(results.slice(1)).toEqual([results[0], results[0]]);
      expect(Object.keys(results[0].extents)).toEqual(['day', 'at', 'wall']);
      expect(results[0].rows[2]).toEqual([
        ...[
          '9223372036854775805',
          -98,
          ' 東京, "𠮷"\n',
          '-24.98',
          '12345678901234567890123456787.123456789',
          '-Infinity',
        ],
        ...[Math.fround(2 / 7), null, '1965-01-03', '1969-12-31T23:59:57.000005Z', '2027-01-02T03:04:05.123458'],
        ...[`${RUN}_a.parquet`, 3, RUN],
      ]);
    },
  );
  it('keeps the sign of a zero in every format, by the fast paths and the full readers', async () => {
    const parquet = await parquetOf("SELECT '-0.0'::DOUBLE AS x, 1 AS n");
    const cases: [object, Record<string, string | Buffer>][] = [
      [{}, { 'a.csv': 'x,n\n-0.0,1\n-0e0,1\n', 'b.jsonl': '{"x":-0.0,"n":1}\n{"x":-0e0,"n":1}\n', c: parquet }],
      [{}, { 'a.parquet': parquet }],
      [{ nulls: ['NaN'] }, { 'a.parquet': parquet }],
    ];
    for (const [settings, files] of cases) {
      const world = await openIngest({ columns: { x: 'FLOAT64', n: 'INT64' }, ...settings });
      expect((await world.drop(files)).error).toBeNull();
      expect(await world.rows('SELECT DISTINCT IEEE_DIVIDE(1, x) < 0 FROM raw.t')).toEqual([[true]]);
    }
  });

  it.each([
    ['in a dictionary', "'s' || n % 3", ''],
    ['among distinct texts', "nullif('東' || n, '東7')", ', COMPRESSION zstd'],
    ['that is not packed', "'s' || n", ', COMPRESSION uncompressed'],
  ])('names the row of a NUL %s, copied, converted or decoded', async (_, text, options) => {
    const query = `SELECT if(n = 2500, 'a' || chr(0), ${text}) AS s, n FROM range(3000) t(n)`;
    const files = { 'a.parquet': await parquetOf(query, `, ROW_GROUP_SIZE 2048${options}`) };
    const columns = { s: 'STRING', n: 'INT64' };
    const absent = { columns: { ...columns, absent: { type: 'STRING', optional: true } } };
    for (const settings of [{}, { max_bad_rows: 1 }, { nulls: ['NA'] }, absent]) {
      const world = await openIngest({ columns, ...settings });
      expect((await world.drop(files)).error).toMatch(/a.parquet:2501: row 2501, column s: .* holds a NUL/);
    }
  });

  it('fails a file whose page has changed, and keeps the rows that it had', async () => {
    const world = await openIngest({ columns: { id: 'INT64', s: 'STRING' } });
    const { file } = checksummedParquet();
    await world.drop({ 'a.parquet': file });
    file.write('B', file.indexOf('bb'));
    expect((await world.drop({ 'a.parquet': file })).error).toMatch(
      /a.parquet: .*column "s" of row group 1, rows 1 to 4: a page's checksum is wrong/,
    );
    expect(world.formats()).toEqual(['parquet']);
    expect(await world.rows('SELECT s FROM raw.t ORDER BY _row LIMIT 2')).toEqual([['a'], ['bb']]);
  });

  it('converts a column to the values that decoding the whole file gives', async () => {
    const spellings = {
      INT64: ['-9223372036854775808', '1,234', '007', '-0', '(5)'],
      FLOAT64: ['-0.0', '1e300', '5e-324', 'inf', '-Infinity', 'nan', '0.1', '12%'],
      NUMERIC: ['-0.5', '-99999999999999999999999999999.999999999', '18446744073.709551616', '1e3', '0'],
      BOOL: ['TRUE', 'n', 'false', '1', 'True'],
      DATE: ['0001-01-01', '1969-12-31', '2027/1/2', '9999-12-31'],
      DATETIME: ['0001-01-01 00:00:00', '1969-12-31T23:59:59.999999', '9999-12-31 23:59:59.5', '2027/1/2 3:04'],
      TIMESTAMP: ['1880-01-02 03:04:05', '1969-12-31 23:59:59.000001Z', '2027-01-02T03:04:05.25-03:30', '2027/1/2'],
      STRING: [' 東京, "𠮷"\n', 'x', '="01"'],
    };
    const fromText = Object.entries(spellings).map(([type, texts]) => {
      const all = [...texts, '', 'NA'].map((text) => `'${text}'`);
      return [`[${all.join()}, NULL][(hash(n, '${type}') % ${all.length + 1})::INT + 1]`, type];
    });
    const selected = [
      ['n', 'INT64'],
      ...fromText,
      ['make_timestamp_ns(1798859045123456789 - n * 1000000000007)', 'TIMESTAMP'],
      ['nullif(n % 9, 4)::UINTEGER', 'INT64'],
      ['n / 8', 'NUMERIC'],
      ['(n - 9)::INT', 'STRING'],
      ["[n / 3, 'nan'::DOUBLE][n % 2 + 1]", 'FLOAT64'],
      ["DATE '9999-12-30' + (n % 2)::INT", 'DATE'],
    ];
    const select = selected.map(([sql], at) => `${sql} AS c${at}`).join();
    const file = await parquetOf(`SELECT ${select} FROM range(2100) t(n)`, ', ROW_GROUP_SIZE 2048');
    const columns = Object.fromEntries(selected.map(([, type], at) => [`c${at}`, type]));
    const results: any[] = [];
    for (const max_bad_rows of [0, 1]) {
      const world = await openIngest({ columns, nulls: ['NA', 'NaN', '9999-12-31'], max_bad_rows });
      const job = await world.drop({ 'a.parquet': file });
      expect([job.error, world.formats()]).toEqual([null, [max_bad_rows ? 'csv' : 'parquet']]);
      const [{ value }]: any = await world.records.list({ prefix: 'job|' });
      results.push([await world.rows('SELECT * FROM raw.t ORDER BY _row'), value.extents]);
    }
    expect(results[0][0]).toHaveLength(2100);
    expect(results[0]).toEqual(results[1]);
  });

  it.each(['UTC', 'Asia/Tokyo'])('cuts nanoseconds as the readers do, in %s', async (timezone) => {
    const ns = 'make_timestamp_ns(nullif(n, 7) * [1, 333, 999999, 45000000000000001][n % 4 + 1] * (n // 4 % 3 - 1))';
    const file = await parquetOf(`SELECT n AS id, ${ns} AS a, ${ns} AS b FROM range(200) t(n)`);
    const results: any[] = [];
    for (const max_bad_rows of [0, 1]) {
      const world = await openIngest({
        columns: { id: 'INT64', a: 'TIMESTAMP', b: 'DATETIME' },
        timezone,
        max_bad_rows,
      });
      expect([(await world.drop({ 'a.parquet': file })).error, world.formats()]).toEqual([
        null,
        [max_bad_rows ? 'csv' : 'parquet'],
      ]);
      const [{ value }]: any = await world.records.list({ prefix: 'job|' });
      results.push([await world.rows('SELECT * FROM raw.t ORDER BY _row'), value.extents]);
    }
    expect(results[0]).toEqual(results[1]);
    expect(results[0][0][1][2]).toBe('1969-12-31T23:59:59.999999');
  });

  it('converts a row group of many pages, and names the row of a bad value', async () => {
    const world = await openIngest({ columns: { id: 'INT64', v: 'INT64', ok: 'BOOL' } });
    const file = (bad: number) =>
      parquetOf(`SELECT n AS id, if(n = ${bad}, 'x', n::VARCHAR) AS v, n % 3 // 2 AS ok FROM range(90000) t(n)`);
    await world.drop({ 'a.parquet': await file(-1) });
    expect((await world.drop({ 'a.parquet': await file(89_000) })).error).toMatch(
      /a.parquet:89001: row 89001, column v: "x" is not an INT64/,
    );
    expect(world.formats()).toEqual(['parquet']);
    const isRight = 'v = id AND _row = id + 1 AND ok = (MOD(id, 3) = 2)';
    expect(await world.rows(`SELECT COUNTIF(${isRight}) FROM raw.t`)).toEqual([[90_000]]);
  });

  it.each([{}, { chunk_rows: 2048 }, { chunk_rows: 2048, max_bad_rows: 1 }])(
    'fails a column of text whose currency changes between row groups, with %j',
    async (settings) => {
      const world = await openIngest({ columns: { id: 'INT64', v: 'INT64' }, ...settings });
      const query = "SELECT n AS id, if(n < 2048, '$5', '€5') AS v FROM range(2050) t(n)";
      const job = await world.drop({ 'a.parquet': await parquetOf(query, ', ROW_GROUP_SIZE 2048') });
      expect(job.error).toContain('has € where a row above has $');
    },
  );

  it('is decoded where a value must be read, or the files differ, and a correction replaces its rows', async () => {
    const world = await openIngest({ columns: { id: 'INT64', at: 'TIMESTAMP' } });
    const file = (id: string, at = "TIMESTAMPTZ '2027-01-02 00:00:00Z'") =>
      parquetOf(`SELECT ${id} AS id, ${at} AS "at"`);
    await world.drop({ 'a.parquet': await file('1'), 'b.parquet': await file('2::BIGINT') });
    await world.drop({ 'a.parquet': await file("'3'", "TIMESTAMP_NS '2027-01-02 09:00:00.123456789'") });
    await world.drop({ 'b.parquet': await file('4') });
    expect(world.formats()).toEqual(['csv', 'csv', 'parquet']);
    expect(await world.rows('SELECT id, `at` FROM raw.t ORDER BY id')).toEqual([
      [3, '2027-01-02T00:00:00.123456Z'],
      [4, '2027-01-02T00:00:00Z'],
    ]);
    await world.drop({ 'a.parquet': await parquetOf('SELECT 1 AS id, now() AS "at" LIMIT 0') });
    expect(await world.rows('SELECT id FROM raw.t')).toEqual([[4]]);
  });

  it.each<[string, string, RegExp]>([
    ['0.1234567891 AS v', 'NUMERIC', /a.parquet:1: row 1, column v: .*more digits than a NUMERIC keeps/],
    ['18446744073709551615::UBIGINT AS v', 'INT64', /does not fit in an INT64/],
    ['9007199254740994::DOUBLE AS v', 'INT64', /digits/],
    ["DATE '12000-01-01' AS v", 'DATE', /is not a DATE/],
    ["'infinity'::TIMESTAMPTZ AS v", 'TIMESTAMP', /is not a TIMESTAMP/],
    ["'\\xff'::BLOB AS v", 'STRING', /column "v" holds bytes that are not UTF-8/],
    ['INTERVAL 1 DAY AS v', 'STRING', /type INTERVAL, which noroshi does not read/],
    ['1 AS w', 'INT64', /it has no v; it has "w"/],
    ['1 AS w LIMIT 0', 'INT64', /it has no v; it has "w"/],
  ])('refuses %s as %s', async (select, v, message) => {
    const world = await openIngest({ columns: { v } });
    const job = await world.drop({ 'a.parquet': await parquetOf(`SELECT ${select}`) });
    expect(job.error).toMatch(message);
    const beside = await openIngest({ columns: { v, id: 'INT64' } });
    const other = await beside.drop({ 'a.parquet': await parquetOf(`SELECT 1 AS id, ${select}`) });
    expect(other.error.replace('"id", ', '')).toBe(job.error);
  });
});

it('each member of a zip must have the columns', async () => {
  const world = await openIngest({ columns: { id: 'INT64', n: 'INT64' }, member: '*' });
  const job = await world.drop({
    'a.zip': zipOf({ 'a.json': '[{"id": 1, "n": 1}]', 'b.json': '[{"id": 2, "m": 2}]' }),
  });
  expect(job.error).toContain('a.zip/b.json: no row has n');
});

describe('ARRAY and STRUCT columns', () => {
  const columns = {
    id: 'INT64',
    note: 'STRING',
    extra: 'JSON',
    tags: 'array<string>',
    o: 'STRUCT<at TIMESTAMP, items ARRAY<STRUCT<n INT64, price NUMERIC, ok BOOL, f FLOAT64>>>',
  };
  const item = { n: '9007199254740993', price: '12345678901234567.89', ok: true, f: '-Infinity' };
  const rows = [
    [1, ' "a",\n', '{"k":[1]}', ['x', ''], { at: '2027-01-02T00:00:00.000001Z', items: [item] }],
    [2, '', null, [], null],
  ];
  const o =
    '{"AT": "2027-01-02 09:00:00.000001", "other": 1, "items": [{"n": 9007199254740993, "price": 12345678901234567.89, "ok": true, "f": "-inf"}]}';

  it('take the same values from JSON, CSV and Parquet', async () => {
    const files = {
      'a.json': `[{"id": 1, "note": " \\"a\\",\\n", "extra": {"k": [1]}, "tags": ["x", ""], "o": ${o}}, {"id": 2, "note": ""}]`,
      'b.csv': `id,note,extra,tags,o\n1," ""a"",\n","{""k"":\n[1]}","[""x"",""""]","${o.replaceAll('"', '""')}"\n2,"",,,\n`,
      'c.parquet':
        await parquetOf(`FROM (VALUES (1, ' "a",\n', MAP {'k': [1]}, ['x', ''], {"at": TIMESTAMPTZ '2027-01-02 00:00:00.000001Z',
        items: [{n: 9007199254740993, price: 12345678901234567.89, ok: true, f: '-inf'::DOUBLE}]}), (2, '', NULL, NULL, NULL)) t(id, note, extra, tags, o)`),
    };
    const world = await openIngest({ columns });
    expect((await world.drop(files)).error).toBeNull();
    expect(await world.rows('SELECT id, note, extra, tags, o FROM raw.t ORDER BY _file, _row')).toEqual([
      ...rows,
      ...rows,
      ...rows,
    ]);
    await world.drop({ 'a.json': '[]' });
    expect(await world.rows('SELECT COUNT(*) FROM raw.t')).toEqual([[4]]);
  });

  it.each<[string, RegExp]>([
    ['{"items": [{"n": 1}, {"n": "x"}]}', /:1: row 1, column o: .* has a value at items\[1\].n that is not an INT64/],
    ['{"items": [null]}', /items\[0\] that is NULL/],
    ['{"items": {"n": 1}}', /items that is not a list/],
    ['{"itms": []}', /has none of the fields at, items/],
    ['3', /is not an object/],
  ])('refuse %s', async (value, message) => {
    const world = await openIngest({ columns: { o: columns.o } });
    expect((await world.drop({ 'a.jsonl': `{"o": ${value}}` })).error).toMatch(message);
  });

  it.each([
    'ARRAY<ARRAY<INT64>>',
    'ARRAY<JSON>',
    'STRUCT<INT64>',
    'STRUCT<a INT64, A BOOL>',
    'ARRAY<INT64',
    'ARRAY<BYTES>',
  ])('cannot be %s', (type) => expect(() => specOf({ columns: { v: type } })).toThrow(`v has the type ${type}; `));
});
