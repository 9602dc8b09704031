// The project that the release runs on a laptop and on Google, and what a person does with it before and after.
import { setTimeout as sleep } from 'node:timers/promises';
import { start, type Terminal } from '../commands.ts';

export const STARTED_AT = Date.parse('2027-01-10T12:00Z');
export const DATASETS = ['raw', 'sales', 'slow', 'source'];

const PARTITION = '/* noroshi\nwrite: partition\npartition_by: day\n*/\n';
const append = (table: string, select: string) =>
  `CREATE TABLE IF NOT EXISTS ${table} (day DATE, n INT64);\nINSERT INTO ${table} ${select}`;

export const FILES = {
  'pipelines/sales/pipeline.yaml':
    "ingest:\n  raw.sales: {files: 'sales/{date}.csv', columns: {day: DATE, n: INT64}, chunk_rows: 2}",
  'pipelines/sales/sales/daily.sql': `${PARTITION}SELECT day, SUM(n) AS n FROM raw.sales WHERE day = @run_date GROUP BY day`,
  'pipelines/sales/sales/send.job.ts': `/* noroshi
reads: sales.daily
*/
export default async function ({ query }) {
  await query(\`${append('sales.sent', 'SELECT day, n FROM sales.daily WHERE day = @run_date')}\`);
}`,
  'pipelines/slow/pipeline.yaml': '',
  'pipelines/slow/slow/log.sql': append('slow.log', 'SELECT @run_date, 1'),
  // On a laptop it takes for ever on a day whose size is large.
  'pipelines/slow/slow/cube.sql': `/* noroshi\nwrite: partition\npartition_by: day\nafter: slow.log\n*/
    WITH numbers AS (SELECT n FROM source.size, UNNEST(GENERATE_ARRAY(1, IF(day = @run_date, most, 1))) AS n)
    SELECT @run_date AS day, COUNTIF(MOD(x.n + y.n + z.n, 7) < 7) AS n FROM numbers AS x, numbers AS y, numbers AS z`,
  'pipelines/once/pipeline.yaml': '',
  'pipelines/once/sales/once.sql': append('sales.once', 'SELECT @run_date, 1'),
  'first/2027-01-01.csv': 'day,n\n2027-01-01,1\n2027-01-01,2\n2027-01-01,3\n',
  'first/2027-01-02.csv': 'day,n\n2027-01-02,10\n',
  'first/2027-01-03.csv': 'day,n\n2027-01-03,many\n',
  'second/2027-01-02.csv': 'day,n\n2027-01-02,20\n',
  'second/2027-01-03.csv': 'day,n\n2027-01-03,30\n',
  'second/2027-01-04.csv': 'day,n\n2027-01-04,40\n',
  'third/2027-01-01.csv': 'day,n\n2027-01-01,7\n',
};

const words = (line: string) => line.split(' ');
export const BACKFILL = words('backfill pipelines/slow --from 2027-01-01 --to 2027-01-03 --parallel 1');
export const RUN_ONCE = words('run pipelines/once --for 2027-01-01');
export const sizeOfCube = (most: number) => [
  'query',
  `CREATE SCHEMA IF NOT EXISTS source; CREATE OR REPLACE TABLE source.size AS SELECT DATE '2027-01-02' AS day, ${most} AS most`,
];

/** Leaves the days of January succeeded, stale, failed, cancelled and marked, in that order. */
export async function runSales(terminal: Terminal) {
  const commands: [string, number][] = [
    ['drop pipelines/sales first/2027-01-01.csv first/2027-01-02.csv', 0],
    ['drop pipelines/sales second/2027-01-02.csv', 3],
    ['drop pipelines/sales first/2027-01-03.csv', 1],
    ['run pipelines/sales --for 2027-01-04', 3],
    ['cancel pipelines/sales --for 2027-01-04', 0],
    ['run pipelines/sales --for 2027-01-05', 3],
    ['mark pipelines/sales sales.send --for 2027-01-05', 0],
  ];
  for (const [line, code] of commands) await succeed(terminal, words(line), code);
}

export async function succeed(terminal: Terminal, command: string[], expected = 0) {
  const { code, printed } = await start(terminal, command).ended;
  if (code !== expected) throw new Error(`${command.join(' ')} gave ${code}: ${JSON.stringify(printed)}`);
  return printed;
}

export async function untilJobIs(terminal: Terminal, state: string, job: string, run: string) {
  for (let tries = 0; tries < 100; tries++) {
    const { jobs } = await succeed(terminal, ['status', '--for', run]);
    if (jobs.some((found) => found.id === job && found.state === state)) return;
    await sleep(100);
  }
  throw new Error(`${job} never became ${state}.`);
}

export const LOOKS = [words('status'), words('status --for 2027-01'), words('why'), words('why --for 2027-01')];

const TABLES = ['raw.sales', 'sales.daily', 'sales.sent', 'sales.once', 'slow.log', 'slow.cube'];

export const RECOVERY = [
  BACKFILL,
  words('retry pipelines/once'),
  words('drop pipelines/sales second/2027-01-03.csv'),
  words('drop pipelines/sales second/2027-01-04.csv'),
  words('retry pipelines/sales --for 2027-01-04'),
  words('rerun pipelines/sales sales.send --for 2027-01-02'),
  words('rerun pipelines/sales sales.send --for 2027-01-01'),
  words('drop pipelines/sales third/2027-01-01.csv'),
  words('status --for 2027-01'),
  [
    'query',
    `${TABLES.map((table) => `SELECT '${table}' AS name, day, n FROM ${table}`).join(' UNION ALL ')} ORDER BY 1, 2, 3`,
  ],
];
