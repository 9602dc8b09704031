// Calls every built-in function and operator with many types of arguments, and compares the verdict and the type with
// ZetaSQL's. It prints each function that differs, with a few of its calls:
//
//   npx tsx test/sql/zetasql/compare-signatures.ts [PATTERN_OF_NAMES]
import { builtIn, builtInNames } from '../../../lib/sql/builtins/index.ts';
import { typeName } from '../../../lib/sql/types.ts';
import { Random } from '../../simulator/random.ts';
import { analyse, CATALOG } from '../analysis/cases.ts';
import { startOracle } from './oracle.ts';

const COLUMNS = `i INT64, n NUMERIC, bn BIGNUMERIC, f FLOAT64, s STRING, y BYTES, b BOOL, d DATE, dt DATETIME, ts TIMESTAMP,
  tm TIME, iv INTERVAL, j JSON, g GEOGRAPHY, ai ARRAY<INT64>, at_ ARRAY<STRING>, st STRUCT<x INT64>`;
const LITERALS = [
  '1',
  '1.5',
  "'2027-01-01'",
  "'10:00:00'",
  'NULL',
  'INTERVAL 1 HOUR',
  'INTERVAL 1 MONTH',
  'HOUR',
  'MONTH',
];
const VALUES = [...COLUMNS.split(/,\s+/).map((column) => column.split(' ')[0]), ...LITERALS];
const SAMPLES = 250;

const table = analyse(`CREATE TABLE d.x (${COLUMNS})`).tables.get('d.x')!;
const catalog = { ...CATALOG, table: () => table };
const random = new Random(1);

function queryFor(name: string, args: string[]) {
  const { kind } = builtIn(name)!;
  let call = `${name}(${args.join(', ')})${kind === 'window' ? ` OVER (${name.startsWith('PERCENTILE') ? '' : 'ORDER BY i'})` : ''}`;
  if (name === 'EXTRACT') call = `EXTRACT(${args[0]} FROM ${args[1]})`;
  else if (kind === 'operator') call = args.map((arg) => `(${arg})`).join(` ${name} `);
  return `SELECT ${call} FROM d.x`;
}

function ownVerdict(sql: string) {
  const { tree, problems } = analyse(sql, catalog);
  return problems.length === 0 && tree[0].kind === 'query' ? typeName(tree[0].query.columns[0].type) : 'refused';
}

/** All lists of one argument, and of two if the function takes two. Longer ones start as a list that is accepted. */
function argumentLists(name: string) {
  const { kind, signatures } = builtIn(name)!;
  const most = Math.max(
    ...signatures.map(({ parameters }) => parameters.length + Number(parameters.some((p) => p.repeats))),
  );
  const lists = kind === 'operator' ? [] : [[], ...VALUES.map((value) => [value])];
  if (most >= 2) lists.push(...VALUES.flatMap((first) => VALUES.map((second) => [first, second])));
  const drawn = Array.from({ length: most > 2 && kind !== 'operator' ? 6000 : 0 }, () =>
    [0, 1, 2].map(() => random.pick(VALUES)),
  );
  const accepted = drawn.filter((args) => ownVerdict(queryFor(name, args)) !== 'refused');
  for (let i = 0; i < SAMPLES && accepted.length > 0; i++)
    lists.push(random.pick(accepted).with(random.between(0, 2), random.pick(VALUES)));
  return lists;
}

const operators = builtInNames('operator').filter((name) => !/^(unary|\[|IS [NTFU]\w+$|NOT|BETWEEN)/.test(name));
const names = [...operators, ...builtInNames('scalar', 'aggregate', 'window')].filter((name) =>
  new RegExp(process.argv[2] ?? '').test(name),
);
const counts = { functions: 0, calls: 0, falseErrors: 0, missed: 0, otherTypes: 0 };
const oracle = await startOracle();
await oracle.withCatalog({ tables: new Map([['d/x', table]]) }, async (judge) => {
  for (const name of names) {
    if (/not found/.test((await judge(queryFor(name, ['i', 'i'])))?.error ?? '')) continue;
    counts.functions++;
    const differences = { falseErrors: [] as string[], missed: [] as string[], otherTypes: [] as string[] };
    for (const args of argumentLists(name)) {
      const sql = queryFor(name, args);
      const verdict = await judge(sql);
      const [ours, theirs] = [ownVerdict(sql), verdict?.columns ? typeName(verdict.columns[0].type) : 'refused'];
      counts.calls++;
      if (!verdict || ours === theirs) continue;
      const outcome = ours === 'refused' ? 'falseErrors' : theirs === 'refused' ? 'missed' : 'otherTypes';
      counts[outcome]++;
      differences[outcome].push(`(${args.join(', ')})${outcome === 'otherTypes' ? ` ${ours}, not ${theirs}` : ''}`);
    }
    for (const [outcome, calls] of Object.entries(differences)) {
      if (calls.length > 0) console.log(outcome, name, calls.length, [...new Set(calls)].slice(0, 5).join(' '));
    }
  }
});
console.log(counts);
oracle.stop();
