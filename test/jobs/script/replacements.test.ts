import { describe, expect, it } from 'vitest';
import { openWorld, withHeader } from '../../engine/world.ts';
import { openSteps, step } from '../code/step-world.ts';

const RUN = '2027-01-01';
const policy = (table = 'm.a', name = 'r') =>
  `CREATE ROW ACCESS POLICY ${name} ON ${table} GRANT TO ('user:a@example.com') FILTER USING (x = 1)`;
const REPLACE = 'CREATE OR REPLACE TABLE m.a AS SELECT 2 x';
const declared = (sql: string) => withHeader('writes: m.a', sql);
const procedure = (body: string, name = 'm.go') => `CREATE OR REPLACE PROCEDURE ${name}() BEGIN ${body}; END`;

async function runOn(setUp: string, files: string | Record<string, string>) {
  const world = await openWorld({ p: typeof files === 'string' ? { 'm/a.sql': files } : files });
  await world.rows(setUp);
  await world.run('p', RUN);
  const { state, error } = (await world.jobs('p', RUN))['m.a']!;
  return { state, error, table: await world.ports.warehouse.describe('m.a'), rows: world.rows };
}

describe('a table with a row policy', () => {
  const PROTECTED = `CREATE TABLE m.a AS SELECT 1 x; ${policy()}; CREATE TABLE s.open AS SELECT 2 x;
    CREATE TABLE s.closed AS SELECT 2 x; ${policy('s.closed')}`;

  it.each<[string, string | Record<string, string>]>([
    ['CREATE OR REPLACE', `CREATE TABLE m.first AS SELECT 1 x;\n${REPLACE}`],
    ['DROP and CREATE', 'DROP TABLE IF EXISTS m.a; CREATE TABLE m.a AS SELECT 2 x'],
    ['a view in its place', 'DROP TABLE m.a; CREATE VIEW m.a AS SELECT 2 x'],
    ['a swap', 'CREATE TABLE m.first AS SELECT 2 x; ALTER TABLE m.a RENAME TO old; ALTER TABLE m.first RENAME TO a'],
    ['a default dataset', "SET @@dataset_id = 'm'; CREATE OR REPLACE TABLE a AS SELECT 2 x"],
    ['COPY', 'CREATE OR REPLACE TABLE m.a COPY s.open'],
    ['LIKE', 'CREATE OR REPLACE TABLE m.a LIKE s.closed'],
    ['LOAD DATA', "LOAD DATA OVERWRITE m.a FROM FILES (format = 'CSV', uris = ['gs://raw/a.csv'])"],
    ['its dataset', 'DROP SCHEMA m CASCADE; CREATE TABLE m.a AS SELECT 2 x'],
    ['reset', withHeader('reset: DROP TABLE m.a', 'CREATE TABLE IF NOT EXISTS m.a (x INT64); INSERT m.a VALUES (2)')],
    [
      'a procedure',
      { 'm/a.sql': 'CALL m.go()', 'm/go.sql': procedure('CALL m.in2()'), 'm/in2.sql': procedure(REPLACE, 'm.in2') },
    ],
    [
      'dynamic SQL in a procedure',
      { 'm/a.sql': 'CALL m.go()', 'm/go.sql': procedure(`EXECUTE IMMEDIATE '${REPLACE}'`) },
    ],
    ['dynamic SQL', `EXECUTE IMMEDIATE '${REPLACE}'`],
    [
      'a name in pieces',
      "DECLARE t STRING DEFAULT 'a'; EXECUTE IMMEDIATE FORMAT('CREATE OR REPLACE TABLE m.%s AS SELECT 2 x', t)",
    ],
    [
      'a name from a query',
      declared(
        "FOR t IN (SELECT 'a' n) DO EXECUTE IMMEDIATE 'CREATE OR REPLACE TABLE m.' || t.n || ' AS SELECT 2 x'; END FOR",
      ),
    ],
    [
      'a name of two',
      declared(
        "DECLARE t STRING DEFAULT 'a'; IF FALSE THEN SET t = 'b'; END IF; EXECUTE IMMEDIATE 'CREATE OR REPLACE TABLE m.' || t || ' AS SELECT 2 x'",
      ),
    ],
    [
      'a query from a variable',
      "FOR q IN (SELECT 'SELECT 2 x' t) DO EXECUTE IMMEDIATE 'CREATE OR REPLACE TABLE m.a AS ' || q.t; END FOR",
    ],
    ['a policy of another name', `${REPLACE}; ${policy('m.a', 'other')}`],
    ['a policy under a condition', `${REPLACE}; IF FALSE THEN ${policy()}; END IF`],
    ['a policy in the other branch', `IF TRUE THEN ${REPLACE}; ELSE ${policy()}; END IF`],
    ['a policy after what may fail', `${REPLACE}; ASSERT FALSE; ${policy()}`],
  ])('is not replaced through %s', async (_, files) => {
    const { state, error, table, rows } = await runOn(PROTECTED, files);
    expect(error).toMatch(
      /m\/a\.sql:\d+: .* would replace m\.a and so drop its row policy r\. Write TRUNCATE TABLE m\.a;/,
    );
    expect([state, table?.rowPolicies, await rows('SELECT x FROM m.a')]).toEqual(['failed', ['r'], [[1]]]);
    await expect(rows('SELECT * FROM m.first')).rejects.toThrow(/not found/i);
  });

  it.each([
    [
      'a procedure that runs its argument',
      {
        'm/a.sql': declared('CALL m.go((SELECT q FROM s.texts))'),
        'm/go.sql': 'CREATE OR REPLACE PROCEDURE m.go(q STRING) BEGIN EXECUTE IMMEDIATE q; END',
      },
      'the procedure m.go',
    ],
    ['a procedure that no file holds', declared('CALL s.theirs()'), 'the procedure s.theirs'],
    [
      'SQL from a table',
      declared('DECLARE q STRING DEFAULT (SELECT q FROM s.texts); EXECUTE IMMEDIATE q'),
      'its dynamic SQL',
    ],
  ])('is not left to %s', async (_, sql, named) => {
    expect((await runOn(PROTECTED, sql)).error).toContain(`${named} can't be read`);
  });

  it.each([
    ['the script', { 'm/a.sql': 'CALL s.theirs()' }],
    ["one of the pipeline's own", { 'm/a.sql': 'CALL m.go()', 'm/go.sql': procedure('CALL s.theirs()') }],
  ])('is not replaced by a procedure that only the warehouse has, called by %s', async (_, files) => {
    const stored = `${procedure(REPLACE, 's.in2')}; ${procedure('CALL s.in2()', 's.theirs')}`;
    const { error, table } = await runOn(`${PROTECTED}; ${stored}`, files);
    expect(error).toContain('the procedure s.in2 would replace m.a and so drop its row policy r');
    expect(table?.protected).toBe(true);
  });

  const WITH_ARGUMENTS = `
    CREATE PROCEDURE s.copy(source STRING, name STRING) BEGIN
      EXECUTE IMMEDIATE FORMAT('CREATE OR REPLACE TABLE %s AS SELECT * FROM %s', name, source); END;
    CREATE PROCEDURE s.in_dataset(dataset STRING, name STRING) BEGIN
      SET name = dataset || '.' || name; CALL s.copy('s.open', name); END;
    CREATE PROCEDURE s.run(q STRING) BEGIN EXECUTE IMMEDIATE q; END`;

  it.each([
    "CALL s.copy('s.open', 'm.a')",
    "DECLARE t STRING DEFAULT 'a'; CALL s.copy('s.open', CONCAT('m.', t))",
    "CALL s.in_dataset('m', 'a')",
    `CALL s.run('${REPLACE}')`,
  ])('is not replaced where only an argument names it: %s', async (sql) => {
    const { error, table } = await runOn(`${PROTECTED}; ${WITH_ARGUMENTS}`, sql);
    expect(error).toContain('would replace m.a and so drop its row policy r');
    expect(table?.protected).toBe(true);
  });

  it('may be named by an argument that is only read', async () => {
    const { error } = await runOn(`${PROTECTED}; ${WITH_ARGUMENTS}`, "CALL s.copy('m.a', 'm.b')");
    expect(error).toBeNull();
  });

  it('may be refilled by a procedure that only the warehouse has', async () => {
    const refill = procedure('TRUNCATE TABLE m.a; INSERT m.a VALUES (2)', 's.theirs');
    expect((await runOn(`${PROTECTED}; ${refill}`, declared('CALL s.theirs()'))).state).toBe('succeeded');
  });

  it.each<[string, string | Record<string, string>]>([
    ['TRUNCATE and INSERT', 'TRUNCATE TABLE m.a; INSERT m.a VALUES (2)'],
    [
      'temporary tables',
      'CREATE OR REPLACE TEMP TABLE a AS SELECT 2 x; UPDATE m.a SET x = (SELECT x FROM a) WHERE TRUE; DROP TABLE a',
    ],
    ['dynamic DML', declared("EXECUTE IMMEDIATE FORMAT('UPDATE m.a SET x = %d WHERE TRUE', 2)")],
    ['replacing another table', 'CREATE OR REPLACE TABLE m.b AS SELECT 2 x; UPDATE m.a SET x = 2 WHERE TRUE'],
    ['its policy made again', `${REPLACE}; ${policy()}`],
    [
      'its policy made again in a block',
      `IF TRUE THEN DROP TABLE m.a; CREATE TABLE m.a AS SELECT 2 x; BEGIN ${policy()}; END; END IF`,
    ],
    ['its policy made again by the caller', { 'm/a.sql': `CALL m.go(); ${policy()}`, 'm/go.sql': procedure(REPLACE) }],
    ['its policy made again in dynamic SQL', `${REPLACE}; EXECUTE IMMEDIATE """${policy()}"""`],
    [
      'a swap with a table that has the policy',
      `CREATE TABLE m.b AS SELECT 2 x; ${policy('m.b')}; DROP TABLE m.a; ALTER TABLE m.b RENAME TO a`,
    ],
  ])('is written by %s', async (_, files) => {
    const { error, table, rows } = await runOn(PROTECTED, files);
    expect([error, table?.rowPolicies, await rows('SELECT x FROM m.a')]).toEqual([null, ['r'], [[2]]]);
  });

  it('is replaced by a script that drops the policy by name', async () => {
    const { state, table } = await runOn(PROTECTED, `DROP ROW ACCESS POLICY r ON m.a; ${REPLACE}`);
    expect([state, table?.protected]).toEqual(['succeeded', false]);
  });
});

describe('a required partition filter', () => {
  const ROW = "SELECT DATE '2027-01-01' d, DATE '2027-01-02' e";
  const FILTERED = `CREATE TABLE m.a PARTITION BY d OPTIONS (require_partition_filter = TRUE) AS ${ROW}`;

  it.each([
    `CREATE OR REPLACE TABLE m.a PARTITION BY d AS ${ROW}`,
    `CREATE OR REPLACE TABLE m.a PARTITION BY d -- AS\nAS (${ROW})`,
    `CREATE OR REPLACE TABLE m.a (d DATE OPTIONS (description = 'x')) PARTITION BY d OPTIONS (description = 'y')`,
    'CREATE OR REPLACE TABLE m.a (d DATE) PARTITION BY d OPTIONS ()',
    withHeader('reset: DROP TABLE m.a', 'CREATE TABLE m.a (d DATE) PARTITION BY d -- the end'),
    `CREATE OR REPLACE TABLE m.a PARTITION BY d AS ${ROW}; SELECT * FROM m.a; ALTER TABLE m.a SET OPTIONS (require_partition_filter = TRUE)`,
  ])('is kept by %s', async (sql) => {
    const { error, table } = await runOn(FILTERED, sql);
    expect([error, table?.requiredFilter]).toEqual([null, 'd']);
  });

  it('goes if the statement says so', async () => {
    const { error, table } = await runOn(
      FILTERED,
      FILTERED.replace('CREATE', 'CREATE OR REPLACE').replace('TRUE', 'FALSE'),
    );
    expect([error, table?.requiredFilter]).toEqual([null, undefined]);
  });

  it.each([
    [`DROP TABLE m.a; CREATE TABLE m.a PARTITION BY e AS ${ROW}`, 'Partition it by d as before'],
    [
      "EXECUTE IMMEDIATE 'CREATE OR REPLACE TABLE m.a (d DATE) PARTITION BY d'",
      'OPTIONS (require_partition_filter = TRUE)',
    ],
  ])('stops %s', async (sql, advice) => {
    const { error, table } = await runOn(FILTERED, sql);
    expect(error).toContain(advice);
    expect(table?.requiredFilter).toBe('d');
  });
});

describe('an expiry', () => {
  const EXPIRING = `CREATE TABLE m.a (d DATE) PARTITION BY d
    OPTIONS (expiration_timestamp = TIMESTAMP '2099-01-01 00:00:00+00', partition_expiration_days = 9000)`;

  it('is kept, but for the option that the statement sets', async () => {
    const sql = 'CREATE OR REPLACE TABLE m.a (d DATE) PARTITION BY d OPTIONS (partition_expiration_days = 8000)';
    const { table } = await runOn(EXPIRING, sql);
    expect(table?.options).toMatchObject({ expiresAt: Date.parse('2099-01-01Z'), partitionExpiryDays: 8000 });
  });

  it.each([
    ['', 'm.make would make it again without its expiration_timestamp'],
    ["OPTIONS (expiration_timestamp = TIMESTAMP '2099-01-01', partition_expiration_days = 9000)", undefined],
  ])('is not lost between a job that drops the table and one that makes it %s', async (options, problem) => {
    const make = withHeader('after: [m.a]', `CREATE TABLE m.a (d DATE) PARTITION BY d ${options}`);
    const { error, table } = await runOn(EXPIRING, { 'm/a.sql': 'DROP TABLE IF EXISTS m.a', 'm/make.sql': make });
    expect(error).toEqual(problem ? expect.stringContaining(problem) : null);
    expect(table?.options?.partitionExpiryDays).toBe(9000);
  });

  it('is not moved to the partitions of another column', async () => {
    const { error } = await runOn(EXPIRING, 'DROP TABLE m.a; CREATE TABLE m.a (d DATE, e DATE) PARTITION BY e');
    expect(error).toContain('Partition it by d as before');
  });
});

describe("a step's query", () => {
  const header = 'writes: m.a\nretries: 0';

  it('neither replaces nor drops a table with a row policy, unless it makes the policy again', async () => {
    const queries = [REPLACE, 'DROP TABLE m.a', `${REPLACE}; ${policy()}`];
    const body = `for (const sql of ${JSON.stringify(queries)}) ctx.log(await ctx.query(sql).then(() => 'ran', (error) => error.message))`;
    const world = await openSteps({ 'm/a.job.ts': step(body, header) });
    await world.rows(`CREATE TABLE m.a AS SELECT 1 x; ${policy()}`);
    expect((await world.run())['m.a']!.state).toBe('succeeded');
    expect(world.said).toEqual([
      expect.stringContaining('would replace m.a and so drop its row policy r'),
      expect.stringContaining('would take away m.a'),
      'ran',
    ]);
    expect((await world.ports.warehouse.describe('m.a'))?.rowPolicies).toEqual(['r']);
  });

  it.each([
    [['DROP TABLE m.a', 'CREATE TABLE m.a (d DATE) PARTITION BY d']],
    [['CREATE TABLE m.b (d DATE) PARTITION BY d', 'DROP TABLE m.a', 'ALTER TABLE m.b RENAME TO a']],
  ])('keeps the required filter of a table that an earlier query dropped: %s', async (queries) => {
    const body = queries.map((sql) => `await ctx.query('${sql}')`).join(';');
    const world = await openSteps({ 'm/a.job.ts': step(body, header) });
    await world.rows('CREATE TABLE m.a (d DATE) PARTITION BY d OPTIONS (require_partition_filter = TRUE)');
    expect((await world.run())['m.a']!.error).toBeNull();
    expect((await world.ports.warehouse.describe('m.a'))?.requiredFilter).toBe('d');
  });
});
