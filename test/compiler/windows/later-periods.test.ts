import { describe, expect, it } from 'vitest';
import { compileAll, header, jobsOf } from '../compiled.ts';
import { DAYS, partition } from './inferred.ts';

const CUT = "(SELECT * FROM m.a WHERE `day` <= DATE '2027-01-02' OR `day` IS NULL)";
const sum = (from, more = '') => partition(`SELECT @run_date AS day, SUM(amount) AS amount FROM ${from}`, more);
const readerOf = (sql, files = {}, options = {}) =>
  jobsOf({ 'm/a.sql': DAYS, 'm/r.sql': sql, ...files }, options)['m.r'];
const BY_KEY = header('write: merge\nkey: shop', 'SELECT shop, day, amount FROM raw.sales WHERE day = @run_date');

describe('a cutoff', () => {
  it('keeps the name, the alias and every line of the read', () => {
    const sql = 'SELECT @run_date AS day\nFROM m.a\n  AS x FOR SYSTEM_TIME AS OF @run_time\nJOIN m.v USING (shop)';
    const { sent } = readerOf(partition(sql), { 'm/v.sql': header('write: view', 'SELECT shop -- only\nFROM m.a;') });
    expect(sent.split('\n').slice(-3)).toEqual([
      'FROM (SELECT * FROM m.a',
      "  AS x FOR SYSTEM_TIME AS OF TIMESTAMP '2027-01-02 00:00:00+00' WHERE `day` <= DATE '2027-01-02' OR `day` IS NULL) AS `x`",
      `JOIN (SELECT shop FROM ${CUT} AS \`a\`) AS \`v\` USING (shop)`,
    ]);
  });

  it("has the environment's names", () => {
    const environment = { name: 'dev', project: 'acme', datasets: { m: 'dev_m' } };
    const { sent } = readerOf(sum('m.v'), { 'm/v.sql': header('write: view', 'SELECT * FROM m.a') }, { environment });
    expect(sent).toMatch(/FROM \(SELECT \* FROM \(SELECT \* FROM \S*dev_m\S*a`? WHERE /);
  });

  it.each([
    ['-6..0', true],
    ['-1..1', false],
  ])('with a wait for the runs %s: %s', (runs, isCut) => {
    const p = { 'r/r.sql': sum('m.a WHERE day > @run_date - 7', `wait: [{job: q/m.a, runs: ${runs}}]`) };
    const [, { jobs }] = compileAll({ q: { 'm/a.sql': DAYS }, p }).manifests;
    expect(JSON.stringify(jobs[0].action).includes('(SELECT * FROM m.a WHERE')).toBe(isCut);
  });

  it('is noted at the read', () => {
    const { notes } = compileAll({ p: { 'm/a.sql': DAYS, 'm/r.sql': sum('\nm.a') } });
    expect(notes.filter(({ kind }) => kind === 'later-periods')).toMatchObject([
      { line: 7, message: expect.stringContaining('windows: {m.a: present}') },
    ]);
  });

  it('has each run of a job with `lookback` wait for the one before', () => {
    const sql =
      'SELECT day, (SELECT SUM(amount) FROM m.a) AS n FROM raw.days WHERE day BETWEEN @start_date AND @end_date';
    expect(readerOf(partition(sql, 'lookback: 2')).waits).toEqual([{ kind: 'previous' }]);
  });

  it.each([
    ['its own day', sum('m.a WHERE day = @run_date')],
    ['an upper bound', sum('m.a WHERE day < @run_date')],
    ['a bound on another time', sum('m.a WHERE DATE(shop) = @run_date')],
    ['a look ahead', sum('m.a WHERE day <= @run_date + 7')],
    ['only days to come', sum('m.a WHERE day > @run_date')],
    ['a fixed day', sum("m.a WHERE day = '2028-01-01'")],
    ['a stated window', sum('m.a', 'windows: {m.a: all}')],
    ['the live clock', sum('m.a', 'clock: wall')],
    ['a table that knows no period', 'SELECT * FROM m.a'],
    ['a check', sum('raw.sales', 'checks: {references: {amount: m.a.amount}}')],
    [
      'a script that replaces later days too',
      'DELETE m.r WHERE day >= @run_date - 3; INSERT m.r SELECT * FROM m.a WHERE day >= @run_date - 3',
    ],
    [
      'an overwrite that does',
      header('write: overwrite\nreplaces: day >= @run_date - 3', 'SELECT * FROM m.a WHERE day >= @run_date - 3'),
    ],
  ])('is not for %s', (_, sql) => {
    const { sent, overtakers } = readerOf(sql);
    expect([sent.includes('IS NULL'), overtakers]).toEqual([false, undefined]);
  });

  it('is not for a test, whose tables are as the run finds them', () => {
    expect(readerOf(sum('m.a'), {}, { noCutoffs: true }).sent).toMatch(/FROM m\.a$/);
  });

  it.each([
    [
      'may have days to come',
      { 'm/w.sql': 'SELECT day, amount FROM m.a UNION ALL SELECT day, amount FROM raw.budget' },
    ],
    ['has months', { 'm/w.sql': 'SELECT DATE_TRUNC(day, MONTH) AS day, SUM(amount) AS amount FROM m.a GROUP BY 1' }],
    ['keeps versions', { 'm/w.sql': header('write: history\nkey: shop', 'SELECT * FROM m.a WHERE day = @run_date') }],
    ['moves its rows on', { 'm/w.sql': 'UPDATE m.w SET day = @run_date WHERE day < @run_date' }],
    ['keeps the last of each key', { 'm/w.sql': BY_KEY }],
  ])('would lose rows of a table that %s, so its reader refuses old periods', (_, files) => {
    const { sent, overtakers } = readerOf(sum('m.w WHERE day > @run_date - 7'), files);
    expect([sent.includes('IS NULL'), overtakers]).toMatchObject([false, [{ table: 'm.w' }]]);
  });
});

describe('a filter that ends after the period', () => {
  const TIMES = header(
    'write: partition\npartition_by: ts',
    'SELECT * FROM raw.sales WHERE ts >= @period_start AND ts < @period_end',
  );
  const WESTERN = "m.a WHERE DATE(ts, 'America/Los_Angeles') = @run_date";
  const notesOf = (pipelines) =>
    compileAll(pipelines).notes.flatMap(({ kind, message }) => (kind === 'later-periods' ? message : []));

  it('is noted with what is missing, and what to set', () => {
    expect(notesOf({ p: { 'm/a.sql': TIMES, 'm/r.sql': sum(WESTERN) } })).toEqual([
      expect.stringMatching(/The rest come with a later run.*give the pipeline the `timezone`/),
    ]);
  });

  it.each([
    ['UTC', '0 * * * *', /neither waits nor runs again.*put q\/m.a under `wait`/],
    ['UTC', '0 1 * * *', /leaves them out.*put q\/m.a under `wait`/],
    ['America/Los_Angeles', '0 1 * * *', /^$/],
  ])('is cut off only if it could find no more when it is due: a writer in %s at %s', (timezone, schedule, note) => {
    const q = { 'pipeline.yaml': `timezone: ${timezone}\nschedule: ${schedule}\nlag: 1`, 'm/a.sql': TIMES };
    const p = { 'pipeline.yaml': 'schedule: 0 10 * * *\nlag: 1', 'r/r.sql': sum(WESTERN) };
    expect(notesOf({ q, p }).join()).toMatch(note);
  });

  it.each([
    ['a whole table', 'SELECT DATE_TRUNC(day, MONTH) AS month, SUM(amount) AS amount FROM m.a GROUP BY 1'],
    [
      'a merge',
      header(
        'write: merge\nkey: month',
        'SELECT DATE_TRUNC(@run_date, MONTH) AS month, SUM(amount) AS amount FROM m.a WHERE day <= @run_date',
      ),
    ],
  ])("stops for the run's month in %s of months, and not for the month before", (_, writer) => {
    const stops = (month) => readerOf(sum(`m.w WHERE month = ${month}`), { 'm/w.sql': writer }).overtakers?.length;
    expect(stops('DATE_TRUNC(@run_date, MONTH)')).toBe(1);
    expect(stops('DATE_SUB(DATE_TRUNC(@run_date, MONTH), INTERVAL 1 MONTH)')).toBeUndefined();
  });

  it.each([
    ['0 6 * * 1', false],
    ['0 0 * * 1', true],
  ])("leaves a week at %s the Sunday that Monday's run writes, if that is due by then", (schedule, isCut) => {
    const behind = header('write: append', 'SELECT day, amount FROM raw.sales WHERE day = @run_date - 1');
    const q = { 'pipeline.yaml': 'schedule: 0 1 * * *', 'm/a.sql': behind };
    const p = {
      'pipeline.yaml': `schedule: ${schedule}\nlag: 1`,
      'r/r.sql': sum('m.a WHERE day BETWEEN @start_date AND @end_date'),
    };
    const { jobs } = compileAll({ q, p }).manifests.find(({ pipeline }) => pipeline === 'p')!;
    expect(jobs[0].asWritten !== undefined).toBe(isCut);
  });

  it.each([
    [3, /^$/],
    [2, /a `lookback` of as many periods/],
  ])('is noted unless the days that it looks ahead are written again: lookback %s', (lookback, note) => {
    const sql = `SELECT d AS day, COUNT(*) AS n FROM UNNEST(GENERATE_DATE_ARRAY(@start_date, @end_date)) AS d
      JOIN m.a ON a.day BETWEEN d AND d + 3 GROUP BY d`;
    expect(notesOf({ p: { 'm/a.sql': DAYS, 'm/r.sql': partition(sql, `lookback: ${lookback}`) } }).join()).toMatch(
      note,
    );
  });

  it("is cut off where it ends with the next week's first day", () => {
    const q = { 'pipeline.yaml': 'lag: 1', 'm/a.sql': DAYS };
    const p = { 'pipeline.yaml': 'period: week\nlag: 1', 'r/r.sql': sum('m.a WHERE day <= @run_date + 7') };
    expect(notesOf({ q, p }).join()).toMatch(/leaves them out/);
  });

  it('stops for a whole table that is made from one that is a day behind', () => {
    const files = {
      'm/a.sql': header('write: append', 'SELECT day, amount FROM raw.sales WHERE day = @run_date - 1'),
      'm/w.sql': 'SELECT CAST(day AS DATE) AS day, SUM(amount) AS amount FROM m.a GROUP BY 1',
    };
    expect(readerOf(sum('m.w WHERE day <= @run_date'), files).overtakers).toMatchObject([{ table: 'm.w' }]);
    expect(readerOf(sum('m.w WHERE day < @run_date'), files).overtakers).toBeUndefined();
  });
});

describe('a read that can have no cutoff', () => {
  const overtakersOf = (sql) => readerOf(sql, { 'm/a.sql': BY_KEY }).overtakers?.map(({ job }) => job);

  it('is not refused in a job that keeps the last row of each key', () => {
    expect(
      overtakersOf(header('write: merge\nkey: shop', 'SELECT * FROM m.a WHERE day >= @run_date - 3')),
    ).toBeUndefined();
  });

  it.each([
    ['DATE_TRUNC(day, QUARTER) = DATE_TRUNC(@run_date, QUARTER)', true],
    [
      'EXTRACT(YEAR FROM day) = EXTRACT(YEAR FROM @run_date) AND EXTRACT(MONTH FROM day) = EXTRACT(MONTH FROM @run_date)',
      false,
    ],
  ])('stops an old month for %s: %s', (filter, stops) => {
    const p = { 'pipeline.yaml': 'period: month', 'm/a.sql': BY_KEY, 'm/r.sql': sum(`m.a WHERE ${filter}`) };
    expect(compileAll({ p }).manifests[0].jobs.some(({ overtakers }) => overtakers)).toBe(stops);
  });

  it('is noted where it stands, and not at a lookup of the same table', () => {
    const sql = `SELECT o.day, a.amount,
      (SELECT COUNT(*) FROM m.a) AS n
      FROM raw.orders AS o JOIN m.a AS a USING (shop) WHERE o.day = @run_date`;
    const { notes } = compileAll({ p: { 'm/a.sql': BY_KEY, 'm/r.sql': partition(sql) } });
    expect(notes.filter(({ kind }) => kind === 'later-periods')).toMatchObject([
      { line: 7, message: expect.stringContaining('does not run for an old period once m.a has a later one') },
    ]);
  });

  it.each([
    ['a count', 'SELECT @run_date AS day, COUNT(*) AS n FROM m.a', '', 'SELECT * FROM m.held', ['m.a']],
    ['rows', 'SELECT @run_date AS today, * FROM m.a', '', 'SELECT today AS day, shop FROM m.held', ['m.a']],
    [
      'a count that is read by its label',
      'SELECT @run_date AS day, COUNT(*) AS n FROM m.a',
      '',
      'SELECT day, n FROM m.held WHERE day = @run_date',
      ['m.a'],
    ],
    [
      'rows that are looked up',
      'SELECT @run_date AS today, * FROM m.a',
      '',
      'SELECT o.day, amount FROM raw.orders AS o JOIN m.held USING (shop) WHERE o.day = @run_date',
      undefined,
    ],
    [
      'rows that are bounded later',
      'SELECT @run_date AS today, shop, day FROM m.a',
      '',
      'SELECT today AS day, shop FROM m.held AS h WHERE h.day <= h.today',
      undefined,
    ],
    ['`present` for the source', 'SELECT @run_date AS day FROM m.a', 'windows: {m.a: present}', 'FROM m.held'],
    ['`present` in the reader', 'SELECT @run_date AS day FROM m.a', 'windows: {m.held: present}', 'FROM m.held'],
    [
      '`present` in the writer',
      header('windows: {m.a: present}', 'SELECT @run_date AS day FROM m.a'),
      '',
      'FROM m.held',
    ],
  ])('goes through a table that holds one period, to the job that keeps it: %s', (_, held, more, sql, tables?) => {
    const jobs = jobsOf({ 'm/a.sql': BY_KEY, 'm/held.sql': held, 'm/r.sql': partition(sql, more) });
    expect(jobs['m.a'].overtakers).toBeUndefined();
    expect(jobs['m.r'].overtakers?.map(({ table }) => table)).toEqual(tables);
  });

  it("refuses old periods behind another pipeline's view or dated master file, deployed or not", () => {
    const q = {
      'pipeline.yaml': "ingest: {m.rates: {files: '{date}.csv', write: table, columns: {amount: INT64}}}",
      'm/a.sql': DAYS,
      'm/v.sql': header('write: view', 'SELECT * FROM m.a'),
    };
    const p = { 'r/r.sql': partition('SELECT @run_date AS day, COUNT(*) AS n FROM m.v, m.rates') };
    const [ofQ, beside] = compileAll({ q, p }).manifests;
    expect(beside.jobs[0].overtakers!.map(({ job }) => job).sort()).toEqual(['m.a', 'm.rates']);
    expect(compileAll({ p }, { catalogue: [ofQ] }).manifests[0].revision).toBe(beside.revision);
  });
});
