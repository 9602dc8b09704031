import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { compileAll, header } from '../compiled.ts';
import { DAYS, wordsOf } from './inferred.ts';

const FILES = {
  'pipeline.yaml': 'schedule: 0 3 * * *\nlag: 1\nvars: {days: 27, first: "DATE_TRUNC(@run_date, MONTH)"}',
  'm/t.sql': DAYS,
  'm/u.sql': DAYS,
  'm/e.sql': header(
    'write: partition\npartition_by: ts',
    'SELECT * FROM raw.e WHERE ts >= @period_start AND ts < @period_end',
  ),
  'm/v.sql': header('write: view', 'SELECT day AS d, SUM(amount) AS n FROM m.t GROUP BY day'),
  'm/starred.sql': header('write: view', 'SELECT s.*, t.day FROM raw.shops s JOIN m.t USING (shop)'),
  'm/recent.sql': header('write: view', 'SELECT * FROM m.t WHERE day >= CURRENT_DATE() - 1'),
  'm/routines.sql': `
    CREATE OR REPLACE TABLE FUNCTION m.since(first DATE) AS SELECT * FROM m.t WHERE day >= first;
    CREATE OR REPLACE TABLE FUNCTION m.week(d DATE) AS SELECT * FROM m.e WHERE DATE(ts) BETWEEN d - 6 AND d;
    CREATE OR REPLACE FUNCTION m.week_before(d DATE) AS (d - 7);
    CREATE OR REPLACE FUNCTION m.total(d DATE) AS ((SELECT SUM(amount) FROM m.t WHERE day = d));
    CREATE OR REPLACE PROCEDURE m.copy_since(d DATE) BEGIN INSERT m.copy SELECT * FROM m.t WHERE day >= d; END`,
};

function fileOf(text) {
  const query = text.replace(/^WHERE/, 'FROM m.t WHERE').replace(/^FROM(?!.*\|>)/, 'SELECT 1 AS x FROM');
  return /^(SELECT|WITH|FROM)/.test(query) ? `INSERT m.out SELECT @run_date FROM (${query})` : query;
}

const cases = readFileSync(new URL('filters.txt', import.meta.url), 'utf8')
  .split('\n')
  .filter((line) => line !== '' && !line.startsWith('#'))
  .map((line) => line.split(' => '));

test.each(cases)('%s reads %s', (sql, expected) => {
  const { manifests, notes } = compileAll({ p: { ...FILES, 'm/r.sql': fileOf(sql) } });
  const windows = Object.entries(wordsOf(manifests[0], 'm.r'));
  const words = windows.map(([table, periods]) => (expected.startsWith('m.') ? `${table}: ${periods}` : periods));
  const doubt = notes.some(({ kind }) => kind === 'assumed') ? ' ?' : '';
  expect((words.join('; ') || 'own') + doubt).toBe(expected);
});
