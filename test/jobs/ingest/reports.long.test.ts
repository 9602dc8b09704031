import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { load as parse } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { split } from '../../../lib/jobs/ingest/reading/cuts.ts';
import { layoutOf } from '../../../lib/jobs/ingest/reading/layout.ts';
import { markRows } from '../../../lib/jobs/ingest/reading/row-marks.ts';
import { suggest, suggestionAsYaml } from '../../../lib/jobs/ingest/reading/suggest.ts';
import { BadRow } from '../../../lib/jobs/ingest/values/bad-row.ts';
import { valueReader } from '../../../lib/jobs/ingest/values/read.ts';
import { UserError } from '../../../lib/user-error.ts';
import { workbookOf } from './formats/make.ts';
import { readFile, rowsOf, specOf } from './read-file.ts';

const seeded = (numRuns: number) => ({
  seed: Number(process.env.SEED ?? 16),
  numRuns: numRuns * Number(process.env.TIMES ?? 1),
});
const columns = { shop: 'STRING', paid: 'INT64' };
const blockFor = (content: string): any =>
  Object.values((parse(suggestionAsYaml(suggest('in.csv', Buffer.from(content), 'utf-8'))) as any).ingest)[0];
/** Lines that start with ! are not data. */
const fileOf = (lines: string) => lines.replaceAll('!', '').replaceAll('|', '\n');

describe.each([
  'shop,paid|a,1|b,2|!Subtotal,3|c,4|d,5|!Subtotal,9|!Total,12',
  'shop,paid|a,1|b,2|!Total,3|!Made by X,',
  'shop,paid|a,5|!Total,5',
  'shop,paid|a,1|b,2|!,3',
  'shop,paid|!総数,30|a,10|b,20',
  'shop,paid|!,50,Grand total|a,30|b,20',
  'shop,paid|a,120|b,85|c,41|d,9|!Kanto,255',
  'shop,paid,visits|a,120,17|b,85,31|!Kanto total,205,48|c,410,66|d,93,70|!Kansai total,503,136|!Japan,708,184',
  'area,shop,paid|n,a,120|n,b,85|!n,,205|s,c,41|s,d,90|!s,,131|!,,336',
  'area,shop,paid|!,,336|!n,,205|n,a,120|n,b,85|!s,,131|s,c,41|s,d,90',
  'state,shop,paid,rate|on,a,30,1.5%|on,b,20,2%|!Total: Search, --,20,2%|!Total: Account, --,75,1.7%',
  'shop,paid|!,[JPY]|a,1|b,5',
  'shop,paid|a,1|b,5||!Figures are provisional,|!Source: the tills',
  'shop,paid|a,1|b,5|!(2 rows)',
  'shop,paid|a,12|b,7|c,31|!Total,51',
  'shop,paid|a,-5|b,5|!Total,0',
  'shop,paid|a,5|b,7|!Average,6',
  'shop,paid|!,pcs|a,5|b,7',
  'shop,paid,qty|a,1000,12|b,2500,25|!Company,3500,37',
  'shop,paid,qty|a,5,1|b,7,1|!Generated at,2027-01-02,|!Rows: 2,,',
  'shop,paid|a,1|b,5|!________|!As of today|!© The shop',
  'shop,paid|a,120|b,85|c,41|!Kanto,246|d,77',
  'shop,paid|a,10|b,20|!East,30|c,5|d,15|!West,20',
  'shop,paid|a,120|b,85|!East,205|c,41|!North,41|d,90|e,33|!West,123|!Japan,369',
  'shop,paid|!East,205|a,120|b,85|!West,131|c,41|d,90|e,7',
  'day,shop,paid|2027-01-01,a,120|2027-01-01,b,87|!2027-01-01,Tag,207|2027-01-02,a,41|2027-01-02,b,90|!2027-01-02,Tag,131',
  'shop,paid|x,77|y,9|a,1203457|b,850113|c,41009|!Kanto,2094579|d,78',
  'shop,paid|Akita,9595|Gifu,19787|!Japan,69857|Kyoto,25780|Nara,13244|Saga,1451',
  'shop,paid|!Japan,69857|!East,29382|!West,40475|Akita,9595|Kyoto,25780|Gifu,19787|Nara,13244|Saga,1451',
  'shop,paid,visits|!10,69857,41233|!20,29382,18201|!30,9595,7110|!30,19787,11091|!20,40475,23032|!30,25780,9021|!30,14695,14011|40,5003,3000|40,4592,4110|40,9787,6000|40,10000,5091|40,25780,9021|40,14695,14011',
  'shop,paid|Food,50|!  Rice,12|Drink,30|!  Tea,4|!    Green,3|!  Beer,9|Other,8',
  'shop,paid|!Food,50|  Rice,12|  Fish,38|!Drink,30|..Tea,21|..Beer,9|Other,8',
  'shop,paid|Food,50|!of which rice,12|Drink,30|!of which tea,4',
  'shop,paid|食料,50|!うち米,12|飲料,30',
  'shop,paid,visits|a,50,9|b,40,7|c,30,5|d,20,3|e,10,1|!,975,88',
  'shop,unit,kind,paid|a,EUR,x,0|b,EUR,x,0|!Total: Account,EUR,,0',
  'day,shop,paid|2027-01-01,a,5|2027-01-02,b,7|!Transactions Total,,0',
  'day,shop,paid|2027-01-01,a,5|2027-01-02,b,7|!Closing balance,,912',
  'shop,paid,qty|!,Persons,|a,5,1|b,7,1||!Footnotes:|!1,These are the figures of the tills.',
  'shop,paid|!全国,30|a,10|b,20|!全国,12|a,5|b,7|!全国,99|a,1|b,8',
])('the report %s', (lines) => {
  const [header, ...body] = lines.split('|');
  const clean = [header, ...body.filter((line) => !line.startsWith('!'))].join('\n');

  it.each([1, 99])('fails with a setting that gives the clean rows, in chunks of %i', async (chunk_rows) => {
    const options = { columns, chunk_rows };
    const message: string = await readFile(fileOf(lines), options).then(String, (error) => error.message);
    // A message has no value of a row, so the user fills in the names.
    const names = body.flatMap((line) => /^![ .]*(?:[\d-]+,)?(\p{L}[^,]*),/u.exec(line)?.[1] ?? []);
    const setting = /set skip_rows: (\{.*\});/.exec(message)![1];
    const skip_rows: any = parse(setting.replace('"<its text>"', JSON.stringify(names)));
    expect(await rowsOf(fileOf(lines), { ...options, skip_rows })).toEqual(await rowsOf(clean, options));
  });

  it('gives the clean rows with the block that is suggested', async () => {
    expect(await rowsOf(fileOf(lines), blockFor(fileOf(lines)))).toEqual(await rowsOf(clean, blockFor(clean)));
  });
});

it.each([
  'shop,paid|a,1|b,2|c,3',
  'shop,paid|a,100|b,250|c,125|d,475',
  'shop,paid|c,300|a,100|b,200',
  'shop,paid,qty|a,100,1|b,200,2|c,300,3',
  'shop,paid|Total Wine,7|a,2|Total,40|Total Gas,3',
  'shop,paid|a,5|Total Wine,5',
  'shop,paid|a,5|b,',
  'shop,paid|a,123|b,456|c,579|d,20',
  'shop,paid|a,1|b,2|c,3|d,1|e,2|f,3',
  'shop,paid|a,100|b,250|c,125|d,475|e,50',
  'shop,paid|a,50| b,7|c,9',
  'shop,paid|Ann Lee,900|Davon Reed,524|Ed Poe,31',
  'shop,paid|a,6137|b,3863|c,10000|d,10000|e,10000|f,7211|g,2789|h,10000|i,5501|j,4499|k,10000|l,10000',
  'shop,paid,indexed|x,7,8|a,20000000,21645126|b,130000000,140693321|c,150000000,162338447|d,9,10',
  'shop,paid|Java,50|.NET,7|Go,9',
  'shop,paid|Kitami,50|  Nara,7|   Tsu,4',
  'shop,paid|a,5|  b,70|c,9|  d,11',
  'shop,paid|扇子,50|うちわ,7|dont stop,3',
  'shop,paid|,5000|a,30|b,20|c,9|d,4|e,1',
  'shop,paid|debit,12345|credit,2340|credit,10005|debit,7|credit,7',
  'shop,paid|a,21490654|b,2|All Saints,21490593',
  'shop,paid|a,1|b,2|they are all closed,3',
  'day,shop,paid|2027-01-01,a,1234|2027-01-02,b,871|2027-01-03,c,4410|2027-01-04,payment,6515',
])('loads every row of %s', async (lines) => {
  expect(await rowsOf(fileOf(lines), { columns })).toHaveLength(lines.split('|').length - 1);
});

it('finds no total among random rows with empty cells', async () => {
  let seed = 16;
  const below = (limit: number) => (seed = (seed * 48271) % 2147483647) % limit;
  for (let file = 0; file < 60; file++) {
    const [length, limit] = [[20, 200, 1200][file % 3], [10, 100, 1000, 50][file % 4]];
    const row = () => `${below(5) ? `s${below(9)}` : ''},${below(9) ? below(limit) : ''},${below(3) ? 'x' : ''},y`;
    const content = `shop,paid,note,kind\n${Array.from({ length }, row).join('\n')}`;
    expect(await rowsOf(content, { columns })).toHaveLength(length);
  }
});

it('asks about under one in a hundred tables of random amounts', async () => {
  let seed = 16;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const draws = [() => 1 + random() * 9, () => random() * 1000, () => 1 / random(), () => random() * 200 - 100];
  let asked = 0;
  for (let file = 0; file < 400; file++) {
    const row = (_: unknown, at: number) => `s${at},${Math.floor(draws[file % 4]())}`;
    const content = `shop,paid\n${Array.from({ length: [6, 12, 150][file % 3] }, row).join('\n')}`;
    await readFile(content, { columns }).catch(() => asked++);
  }
  expect(asked).toBeLessThan(4);
});

it('still finds a second breakdown, or a new subtotal, once the rows around it are left out', async () => {
  const regions = 'shop,paid|Japan,69857|East,29382|West,40475|Akita,9595|Kyoto,25780|Gifu,19787|Nara,14695';
  await expect(readFile(fileOf(regions), { columns, skip_rows: { first: 1 } })).rejects.toThrow('row 2: breaks down');
  const outline = 'shop,paid|Food,50|  Rice,12|    Brown,5|  Fish,9';
  const without = (...shop: string[]) => rowsOf(fileOf(outline), { columns, skip_rows: { where: { shop } } });
  await expect(without('Rice', 'Fish')).rejects.toThrow('row 3: breaks down');
  expect(await without('Food', 'Brown')).toHaveLength(2);
});

describe('a report longer than the rows that are sampled', () => {
  const rows = Array.from({ length: 1500 }, (_, at) => `s${at},${(at % 7) + 1}`);
  const sum = (some: string[]) => some.reduce((total, row) => total + Number(row.split(',')[1]), 0);

  it.each([
    ['last', [...rows, `,${sum(rows)}`, 'Source: tills'], 1501, { last: 2 }],
    ['first', [`Japan,${sum(rows)}`, ...rows], 1, { first: 1 }],
    [
      'far from both ends',
      [
        ...rows.slice(0, 1100),
        `小計,${sum(rows.slice(0, 1100))}`,
        ...rows.slice(1100),
        `小計,${sum(rows.slice(1100))}`,
      ],
      1101,
      { where: { shop: '小計' } },
    ],
  ])('has its total found when that is %s, wherever it is cut', async (_, lines, row, skip_rows) => {
    const content = ['shop,paid', ...lines].join('\n');
    for (const [chunk_rows, bytes] of [
      [79, content],
      [1501, gzipSync(content)],
    ] as const) {
      await expect(readFile(bytes, { columns, chunk_rows })).rejects.toThrow(new RegExp(`row ${row}:? is the total`));
      expect(await rowsOf(bytes, { columns, chunk_rows, skip_rows })).toHaveLength(1500);
    }
  });
});

it('lets totals through when they are declared data, dropped by the transform or bad anyway', async () => {
  const content = fileOf('shop,paid|1,1|2,2|Subtotal,3|3,4|4,5|Subtotal,9');
  expect(await rowsOf(content, { columns, keep_rows: 'totals' })).toHaveLength(6);
  expect(await rowsOf(content, { columns, transform: (row) => (row.shop === 'Subtotal' ? null : row) })).toHaveLength(
    4,
  );
  expect(await rowsOf(content, { columns: { ...columns, shop: 'INT64' }, max_bad_rows: 2 })).toHaveLength(4);
  await expect(rowsOf(content, { columns, max_bad_rows: 2 })).rejects.toThrow('set skip_rows');
});

it('keeps the values of a row out of its message, and refuses a column that the file lacks', async () => {
  const content = fileOf('shop,paid|a,1|b,2|Acme: total,3|c,9');
  await expect(readFile(content, { columns })).rejects.toThrow(/^(?!.*Acme).*set skip_rows/);
  await expect(readFile(content, { columns, skip_rows: { where: { shp: 'a' } } })).rejects.toThrow(
    'skip_rows names shp',
  );
});

it('leaves out just the rows that skip_rows names, whatever the chunk size', async () => {
  const setting = fc.record({ first: fc.nat(3), last: fc.nat(4), chunk_rows: fc.integer({ min: 1, max: 6 }) });
  const shops = fc.array(fc.constantFrom('a', 'x1', '', 'ax'), { maxLength: 12 });
  const property = fc.asyncProperty(shops, setting, async (names, { first, last, chunk_rows }) => {
    const content = `shop,paid\n${names.map((name) => `${name},0\n\n`).join('')}`;
    const { numbers } = await readFile(content, {
      columns,
      chunk_rows,
      skip_rows: { first, last, where: { shop: ['x*', ''] } },
    });
    expect(numbers).toEqual(
      names.flatMap((name, at) => (at >= first && at < names.length - last && name[0] === 'a' ? at + 1 : [])),
    );
  });
  await fc.assert(property, seeded(150));
});

it.each([
  ['Sales by shop,,(JPY)|shop,qty,amount|north,1,100', { columns: { shop: 'STRING', qty: 'INT64', amount: 'INT64' } }],
  ['Account,1234|Currency,JPY||day,paid|2027-01-02,5', { columns: { day: 'DATE', paid: 'INT64' } }],
  ['Sales,December 2026|shop,paid|a,5', { columns: { shop: 'STRING', paid: 'INT64' } }],
  ['2027-01-02,a,5|2027-01-03,b,7', { header: false, columns: { column_1: 'DATE', column_3: 'INT64' } }],
  ['id,code|4.68769E+17,="123"|12,="45"', { columns: { id: 'STRING', code: 'STRING' } }],
  ['Order Date,paid|46389,46389', { serial_dates: 1900, columns: { order_date: 'DATE', paid: 'INT64' } }],
  ['Bank: 1,From: May,,|Balance,,,70|day,shop,debit,credit|2027-01-02,a,5,', { columns: { day: 'DATE' } }],
  [',rate,,kind,note|2027-01-02,5,,x,y', { columns: { column_1: 'DATE', rate: 'INT64' } }],
  ['a,b|x,1000.000000|y,-5.000000', { columns: { b: 'NUMERIC' } }],
  ['day,paid|2027-01-02,5,|2027-01-03,7,', { columns: { day: 'DATE', paid: 'INT64' } }],
  ['day,paid,|2027-01-02,5|2027-01-03,7', { columns: { day: 'DATE', paid: 'INT64' } }],
  ['shop,weight|,[kg]|a,5,|b,7,|c,9,', { skip_rows: { first: 1 }, columns: { shop: 'STRING', weight: 'INT64' } }],
  ['Shops|shop,city|a,Lyon,|b,Porto,', { columns: { shop: 'STRING', city: 'STRING' } }],
  ['Account,Main|day,paid,|2027-01-02,5,', { columns: { day: 'DATE', paid: 'INT64' } }],
  ['shop,paid,note|a,"-1,099.14"\t,x|b,"-18.00"\t\t,y|c,"2.50"\t,z', { columns: { shop: 'STRING', paid: 'NUMERIC' } }],
  [
    `id,size|${'1234567890'.repeat(3)}12,${'1'.padEnd(32, '0')}|3985734,1.5`,
    { columns: { id: 'STRING', size: 'FLOAT64' } },
  ],
  [
    'a,b,c,month,year,price|1940.09,1940.1,9.2020,1940.1,1999.5,1940.10|1940.10,1940.10,10.2020,1940.2,2000.5,1940.25',
    { columns: { a: 'STRING', b: 'STRING', c: 'STRING', month: 'STRING', year: 'NUMERIC', price: 'NUMERIC' } },
  ],
  ['a;b;c|1940,09;9,2020;1940,10|1940,10;10,2020;1940,25', { columns: { a: 'STRING', b: 'STRING', c: 'NUMERIC' } }],
  ['a,b|１９４０．０９,x|１９４０．１０,y', { columns: { a: 'STRING' } }],
  ['a;b|x;1,234', { columns: { b: 'NUMERIC' } }],
  ['rate,price,mixed|5%,$3,$1|10%,$4.50,€1', { columns: { rate: 'NUMERIC', price: 'NUMERIC', mixed: 'STRING' } }],
])('suggests for %s', (lines, block) => {
  expect(blockFor(fileOf(lines))).toMatchObject(block);
});

it('takes separators that end every row for padding, although a footer lacks them', async () => {
  const options = { columns: { shop: 'STRING', paid: 'INT64' }, skip_rows: { last: 1 } };
  expect(await rowsOf(fileOf('shop,paid|a,5,|b,7,|End of report'), options)).toEqual([
    ['a', '5'],
    ['b', '7'],
  ]);
});

describe('fuzzing', () => {
  const pieces = (units: string, maxLength: number) =>
    fc.string({ unit: fc.constantFrom(...units.split('|')), maxLength });

  it('gives any text a value that reads back as itself, or a bad row', () => {
    const text = pieces(
      '0|1|12|234|2027|46389|.|,|-|/|:| |(|)|%|$|円|▲|E+|e|R|元|年|月|日|時|T|Z|JST|Jan|Asia/Tokyo|2027-01-02 |15:04',
      7,
    );
    for (const type of ['INT64', 'NUMERIC', 'FLOAT64', 'DATE', 'TIME', 'DATETIME', 'TIMESTAMP'] as const) {
      const property = fc.property(text, fc.constantFrom('.', ',' as const), (written, decimal) => {
        let value;
        try {
          value = valueReader(type, { decimal, serialDates: 1900, dateOrder: 'dmy' }, 'Europe/Paris')(written);
        } catch (error) {
          return error instanceof BadRow;
        }
        return value === null || valueReader(type, { decimal: '.' }, 'UTC')(value) === value;
      });
      fc.assert(property, seeded(1500));
    }
  });

  it('suggests for any text a block that compiles, or says what is wrong', async () => {
    const text = pieces('a|Total|1|2.5|,|,|;|\n|\n|"|="|sep=|*|[kg]|__proto__|2027-01-02|a,1\n|b,2\n|,3\n', 14);
    const property = fc.asyncProperty(text, async (content) => {
      const outcome = await (async () => readFile(content, blockFor(content)))().catch((error) => error);
      if (outcome instanceof Error && !(outcome instanceof UserError)) expect(outcome.message).toMatch(/^in\.csv:/);
    });
    await fc.assert(property, seeded(400));
  });
});

it("applies to each of a workbook's sheets", async () => {
  const sheet = (paid: number) => [
    ['Sales'],
    [],
    ['shop', 'paid'],
    [null, '(JPY)'],
    ['a', paid],
    ['b', 5],
    ['Total', paid + 5],
  ];
  const [book, options] = [workbookOf({ Jan: sheet(1), Feb: sheet(2) }), { columns, name: 'in.xlsx', sheet: '*' }];
  await expect(readFile(book, options)).rejects.toThrow('skip_rows: { first: 1, where: { shop: "Total" } }');
  const rows = await rowsOf(book, { ...options, skip_rows: { first: 1, last: 1 } });
  expect(rows.map(([, paid]) => paid)).toEqual(['1', '5', '2', '5']);
});

describe('a file that is too long to add up', () => {
  const rows = Array.from({ length: 3000 }, (_, at) => `shop ${at},${100 + ((at * 37) % 91)}`);

  /** The rows that are marked as totals, when each chunk of 500 rows counts as 400 MiB. */
  async function totalsIn(lines: string[], block = {}) {
    const spec = specOf({ columns, ...block });
    const head = Buffer.from(`shop,paid\n${lines.join('\n')}\n`);
    const layout = layoutOf('in.csv', head, spec);
    async function* text() {
      yield head.subarray(layout.body.offset);
    }
    async function* read(notices?: any) {
      const options = { file: 'in.csv', syntax: layout.syntax, chunkRows: 500, keepsText: true, notices };
      let offset = 0;
      for await (const cut of split(text(), layout.body, options))
        yield { ...cut, from: { ...cut.from, offset }, to: { ...cut.to, offset: (offset += 400 * 2 ** 20) } };
    }
    const totals: number[] = [];
    for await (const { marks } of markRows({ name: 'in.csv', head, layout, read, reread: read }, spec))
      totals.push(...(marks?.suspects?.total ?? []));
    return totals;
  }

  it.each<[string, string[], number[], object?]>([
    ['a labelled total at its end', [...rows, 'Total,435000'], [3001]],
    ['a nameless one', [...rows, ',435000'], [3001]],
    ['one in the part that is added up', rows.toSpliced(1200, 0, 'Total,174000'), [1201]],
    ['one in the rest', rows.toSpliced(2200, 0, 'Total,319000'), [2201]],
    ['one at its top', ['Total,435000', ...rows], [1]],
    ['one after a first row that stood out', [',5', ...rows, 'Total,435005'], [3002]],
    ['a last shop with such a name', [...rows, 'Total Wine,435000'], []],
    ['a last row that lacks a name', [...rows, ',150'], []],
    ['a total that is left out', [...rows, 'Total,435000'], [], { skip_rows: { where: { shop: 'Total' } } }],
    ['a total that is kept', [...rows, 'Total,435000'], [], { keep_rows: ['totals'] }],
  ])('with %s', async (_, lines, totals, block) => {
    expect(await totalsIn(lines, block)).toEqual(totals);
  });
});
