// Breaks real queries at random, and compares the analyser's verdict with ZetaSQL's:
//
//   npx tsx test/sql/zetasql/break-queries.ts FOLDER [MUTATIONS_PER_QUERY] [SEED]
//
// Each .sql file in the folder holds CREATE TABLE and CREATE FUNCTION statements, and then one query that uses them.
// A parameter is a DATE. A query counts if both accept it as it is written.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Catalog } from '../../../lib/sql/analysis/catalog.ts';
import { analyseScript } from '../../../lib/sql/analysis/index.ts';
import { parseScript } from '../../../lib/sql/syntax/parse.ts';
import { DATE, structOf, typeName } from '../../../lib/sql/types.ts';
import { Random } from '../../simulator/random.ts';
import { mutatorOf } from '../mutations.ts';
import { knownIn } from './known.ts';
import { startOracle, type Verdict } from './oracle.ts';

const [folder, perQuery = '30', seed = '1'] = process.argv.slice(2);
const oracle = await startOracle();
const random = new Random(Number(seed));
const counts = { queries: 0, unparsed: 0, bothRefuse: 0, missed: 0, bothAccept: 0, falseErrors: 0, otherTypes: 0 };

const EMPTY: Catalog = { nameOf: (path) => path.join('.'), table: () => undefined, routine: () => undefined };

function judgeOwn(sql: string, catalog: Catalog) {
  const { statements, errors } = parseScript(sql);
  const { tree, problems } = analyseScript(statements, { catalog, parameter: () => DATE });
  const [statement] = tree;
  const verdict: Verdict = problems[0]
    ? { error: problems[0].message }
    : { columns: statement?.kind === 'query' ? statement.query.columns : [] };
  return errors.length > 0 ? undefined : { statement, verdict };
}

const describe = (verdict: Verdict) => verdict.error ?? typeName(structOf(verdict.columns ?? []));

function outcomeOf(ours: Verdict, theirs: Verdict): keyof typeof counts {
  if (theirs.error) return ours.error ? 'bothRefuse' : 'missed';
  if (ours.error) return 'falseErrors';
  return !theirs.columns || describe(ours).toLowerCase() === describe(theirs).toLowerCase()
    ? 'bothAccept'
    : 'otherTypes';
}

for (const file of readdirSync(folder).sort()) {
  const text = readFileSync(join(folder, file), 'utf8');
  const { statements } = parseScript(text);
  const query = statements.pop()!;
  const { tables, routines } = analyseScript(statements, {
    catalog: { ...EMPTY, nameOf: (path) => `.${path.join('.')}` },
  });
  const catalog: Catalog = {
    ...EMPTY,
    table: (path) => tables.get(`.${path.join('.')}`),
    routine: (path) => routines.get(`.${path.join('.')}`),
  };
  const original = text.slice(query.start, query.end);
  const own = judgeOwn(original, catalog);
  const known = own && !own.verdict.error && knownIn(own.statement!);
  if (!known) continue;
  await oracle.withCatalog(known, async (judge) => {
    const before = await judge(original);
    if (!before || before.error) return;
    counts.queries++;
    const mutate = mutatorOf(text, query, random);
    for (let made = 0, tries = 0; made < Number(perQuery) && tries < 10 * Number(perQuery); tries++) {
      const mutation = mutate();
      const ours = mutation && judgeOwn(mutation.sql, catalog)?.verdict;
      if (mutation && !ours) counts.unparsed++;
      if (!ours) continue;
      made++;
      const theirs = await judge(mutation.sql);
      if (!theirs) continue;
      const outcome = outcomeOf(ours, theirs);
      counts[outcome]++;
      if (outcome === 'bothAccept' || outcome === 'bothRefuse') continue;
      console.log(
        [outcome, file, mutation.change, describe(theirs), describe(ours)]
          .map((part) => part.slice(0, 160))
          .join(' | '),
      );
    }
  });
}
console.log(counts);
oracle.stop();
