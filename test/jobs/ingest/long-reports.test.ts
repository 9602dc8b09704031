// Totals that are far from both ends of a file.
import { describe, expect, it } from 'vitest';
import { openRawFile } from '../../../lib/jobs/ingest/formats/raw-file.ts';
import { isLabel, ofWhichIn } from '../../../lib/jobs/ingest/values/cells.ts';
import { hasStem } from '../../../lib/jobs/ingest/values/stems.ts';
import { readFile, rowsOf, specOf } from './read-file.ts';

const columns = { shop: 'STRING', paid: 'NUMERIC' };
let seed = 14;
const below = (limit: number) => (seed = (seed * 48271) % 2147483647) % limit;
const amounts = Array.from({ length: 1400 }, () => 1000 + below(9000));
const sum = (some: number[]) => some.reduce((total, amount) => total + amount, 0);
const [ALL, FEW] = [sum(amounts.slice(0, 1200)), sum(amounts.slice(1197, 1200))];

type Line = (shop: string, paid: number) => string;
const plain: Line = (shop, paid) => `${shop},${paid}`;

/** The `middle` lines begin at row 1201. */
function fileWith(middle: string[], header = 'shop,paid', line = plain) {
  const lines = amounts.map((paid, at) => line(`s${at}`, paid));
  return [header, ...lines.toSpliced(1200, 0, ...middle), ''].join('\n');
}

async function cutsOf(content: string, block = {}, left?: any) {
  const bytes = Buffer.from(content);
  async function* stream(_name, _generation, { start, end }: any) {
    yield bytes.subarray(start, end);
  }
  const object = { name: 'in.csv', generation: '1', size: bytes.length };
  const cuts: any[] = [];
  for await (const cut of await openRawFile({ stream }, object, specOf({ columns, ...block }), { left }))
    cuts.push(cut);
  return cuts;
}

describe('a total in the middle of a long file', () => {
  it.each([
    ['a label', [`Total,${ALL}`], 1201],
    ['no name', [`,${ALL}`], 1201],
    ['a dash for a name', [` --,${ALL}`], 1201],
    ['an ordinary name', [`Kanto,${ALL}`], 1201],
    ['its rows below it', [`Total,${sum(amounts.slice(1200))}`], 1201],
    [
      'an ordinary name and a few rows',
      ['a,51230', 'b,89071', 'c,93412', 'East,233713', 'd,77194', 'e,90355', 'f,88736', 'West,256285'],
      1204,
    ],
    ['a few small rows', ['a,120', 'b,85', '小計,205', 'c,410', 'd,93', '小計,503', 'e,71', 'f,342', '小計,413'], 1206],
    ['rows that are indented under it', ['Food,50', '  Rice,12', '  Fish,38'], 1201],
  ])('fails it, with %s', async (_, middle, row) => {
    for (const chunk_rows of [77, 5000])
      await expect(readFile(fileWith(middle), { columns, chunk_rows })).rejects.toThrow(`row ${row}: is the total`);
  });

  it.each<[string, string, Line]>([
    ['quotes', '"shop","paid"', (shop, paid) => `"${shop}","${paid.toLocaleString('en')}"`],
    ['a decimal comma', 'shop;paid', (shop, paid) => `${shop};${(paid / 100).toFixed(2).replace('.', ',')} €`],
    ['the name last', 'paid\tshop', (shop, paid) => `${-paid}\t${shop}`],
    ['groups before the name', 'year,area,note,shop,paid', (shop, paid) => `2027,n,"a, ""b""",${shop},${paid}`],
  ])('fails it, with %s', async (_, header, line) => {
    const content = fileWith([line('Kanto total', ALL)], header, line);
    await expect(readFile(content, { columns })).rejects.toThrow('row 1201: is the total');
  });

  it('is left out as one in a short file is', async () => {
    const content = fileWith([`Total,${ALL}`]);
    const transform = (row: any) => (row.shop === 'Total' ? null : row);
    for (const settings of [{ skip_rows: { where: { shop: 'Total' } } }, { max_bad_rows: 1 }, { transform }])
      expect(await rowsOf(content, { columns, chunk_rows: 500, ...settings })).toHaveLength(1400);
    expect(await rowsOf(content, { columns, keep_rows: 'totals' })).toHaveLength(1401);
  });

  it('is marked wherever a later call takes over', async () => {
    const content = fileWith([`Total,${ALL}`, 'a,1', 'b,2', 'Total,3']);
    const marksOf = (cuts: any[]) => cuts.map(({ marks }) => marks?.suspects.total);
    const cuts = await cutsOf(content, { chunk_rows: 601 });
    expect(marksOf(cuts)).toEqual([undefined, [1201], [1204]]);
    for (const at of [1, 2])
      expect(marksOf(await cutsOf(content, { chunk_rows: 601 }, cuts[at - 1].opened))).toEqual(marksOf(cuts).slice(at));
  });
});

it.each([
  ['plain rows', []],
  ['a missing name and a missing amount', [',5000', 'a,']],
  ['a shop called Total Wine', ['Total Wine,5000']],
  ['a large sale', [`a,${FEW * 9 + 1}`]],
])('does not add up a long file with %s', async (_, middle) => {
  expect(await cutsOf(fileWith(middle))).toMatchObject([{ lastFound: undefined, noticed: [] }]);
});

it('sees a stem in every kind of label', () => {
  const labels =
    'Total|TOTALES|East subtotal|** Sum **|Sous-total|I alt|Ogółem|ÖSSZESEN|Итого|ВСЕГО|Avg.|Moyenne|平均|東京都合計額|総数|' +
    '全国|汇总|소계|of which tea|в том числе чай|из них чай|うち米|内訳|再掲|其中';
  const missed = labels.split('|').filter((label) => {
    const bytes = Buffer.from(label);
    return !((isLabel(label) || ofWhichIn(label)) && hasStem(bytes, 0, bytes.length));
  });
  expect(missed).toEqual([]);
});
