// Any text must give a result or placed problems, and never an exception. `npx tsx test/sql/analysis/fuzz-main.ts`
// runs many more seeds than the tests do.
import { readdirSync } from 'node:fs';
import type { Statement } from '../../../lib/sql/analysis/statement-tree.ts';
import { nodesOf, outerColumns, statementsIn, walk } from '../../../lib/sql/analysis/walk.ts';
import { lineageOfScript } from '../../../lib/sql/lineage/index.ts';
import { parseScript } from '../../../lib/sql/syntax/parse.ts';
import { Random } from '../../simulator/random.ts';
import { mutatorOf } from '../mutations.ts';
import { analyse, readText, sectionsOf, TABLES_SQL } from './cases.ts';

const inFolder = (folder: URL) => readdirSync(folder).map((name) => new URL(name, folder));
const FILES = [
  ...inFolder(new URL('answers/', import.meta.url)),
  ...inFolder(new URL('../../local/duckdb/answers/', import.meta.url)),
  new URL('../lineage/cases.txt', import.meta.url),
];
const SAMPLES = [
  ...FILES.flatMap((file) => sectionsOf(readText(file)).flatMap(({ cases }) => cases.map(({ sql }) => sql))),
  ...TABLES_SQL.split(/;\n(?=CREATE)/),
];

const piecesOf = (sql: string) => sql.match(/'[^']*'|[\w@]+|\|>|=>|\S/g) ?? [];
const PIECES = SAMPLES.flatMap(piecesOf);
const NOISE = ["'", '"""', '`', '/*', '--', '\\', '\0', '\n', '\uFEFF', '\uD800', '𠮷', '1e999', '9'.repeat(30), '0x'];

/** From the first piece to the one that closes it, if that is a bracket. */
function groupAt(pieces: string[], start: number) {
  let end = start;
  for (let depth = 0; end < pieces.length; end++) {
    depth += Number('(['.includes(pieces[end])) - Number(')]'.includes(pieces[end]));
    if (depth <= 0) break;
  }
  return pieces.slice(start, end + 1);
}

function editPieces(sql: string, random: Random) {
  const pieces = piecesOf(sql);
  const at = random.between(0, pieces.length - 1);
  const other = piecesOf(random.pick(SAMPLES));
  const from = random.between(0, other.length - 1);
  const inserted = random.pick([
    [],
    [random.pick(PIECES)],
    [random.pick(pieces)],
    groupAt(other, from),
    other.slice(from, from + 5),
    [random.pick(NOISE)],
  ]);
  return pieces
    .toSpliced(at, random.pick([0, 1, groupAt(pieces, at).length]), ...inserted)
    .join(' ')
    .replaceAll(' . ', '.');
}

const WRAPPERS = [
  (sql: string) => `SELECT * FROM (${sql})`,
  (sql: string) => `SELECT ARRAY(SELECT AS STRUCT * FROM (${sql})) FROM d.t GROUP BY a`,
  (sql: string) => `CREATE TEMP TABLE x AS ${sql}; INSERT x ${sql}; SELECT * FROM x`,
  (sql: string) => `CREATE VIEW d.w AS ${sql}; SELECT DISTINCT * FROM d.w ORDER BY 1`,
  (sql: string) => `LOOP IF TRUE THEN ${sql}; END IF; END LOOP`,
  (sql: string) => `(${sql}) UNION ALL (${sql})`,
  (sql: string) => sql.replace(/d\.(t|u|narrow)\b/, 'e.raw $1'),
];

export function textFor(seed: number) {
  const random = new Random(seed);
  let sql = random.pick(SAMPLES);
  for (let edits = random.between(1, 3); edits > 0; edits--) {
    const how = random.next();
    if (how < 0.35) sql = editPieces(sql, random);
    else if (how < 0.55) sql = random.pick(WRAPPERS)(sql);
    else {
      const whole = { start: 0, end: sql.length, statements: parseScript(sql).statements };
      sql = mutatorOf(sql, whole, random)()?.sql ?? sql;
    }
  }
  return sql;
}

/** Throws if the text makes anything else throw, or gives a problem with no place or a tree that is not whole. */
export function checkText(sql: string) {
  const { tree, problems, unknown } = analyse(sql);
  for (const { message, span } of problems) {
    const isPlaced = span.start >= 0 && span.start <= span.end && span.end <= sql.length;
    if (!isPlaced || /undefined|\[object/.test(message))
      throw new Error(`Bad problem: ${message} at ${span.start}-${span.end}`);
  }
  lineageOfScript(tree);
  const isSure = problems.length === 0 && unknown.length === 0;
  const visit = (statement: Statement) => {
    for (const root of nodesOf(statement)) {
      walk(root, () => true, { bodies: true });
      const free = isSure && statement.kind === 'query' ? outerColumns(root) : [];
      if (free.length > 0) throw new Error(`The column ${free[0].name} is read but never defined`);
    }
    statementsIn(statement).forEach(visit);
  };
  tree.forEach(visit);
  return problems;
}
