// A project as its files, in the several ways that people write each thing.
import { holdingOf, jobOf, pipelineOf, SOURCE, type Job, type Pipeline, type Project } from './project.ts';

export function filesOf(project: Project): Map<string, string> {
  const files = new Map(project.pipelines.map((one) => [`${one.name}/pipeline.yaml`, settingsOf(project, one)]));
  for (const job of project.jobs.filter(({ way }) => way !== 'ingest'))
    files.set(`${job.pipeline}/${job.pipeline}/${job.name}.sql`, fileOf(project, job));
  return files;
}

const linesOf = (settings: object) =>
  Object.entries(settings).flatMap(([key, value]) => (value === undefined ? [] : `${key}: ${value}`));

function settingsOf(project: Project, { name, ...settings }: Pipeline) {
  const ingests = project.jobs
    .filter(({ way, pipeline }) => way === 'ingest' && pipeline === name)
    .map(({ key, table, column, hasExtra, header }) => {
      const columns = `{t: ${project.time}, k: INT64, ${column}: {type: INT64, header: value}${hasExtra ? ', extra: INT64' : ''}}`;
      return `${table}: {${linesOf({ files: `'${key}/{date}.csv'`, columns, ...header }).join(', ')}}`;
    });
  return linesOf({ ...settings, ingest: ingests.length > 0 ? `{${ingests.join(', ')}}` : undefined }).join('\n');
}

const choose = (job: Job, ...spellings: string[]) => spellings[job.spelling % spellings.length];

/** A condition for the rows of the period, with those of `back` days before it. */
function rowsOf(project: Project, job: Job, back: number | 'all' = 0) {
  if (project.time === 'TIMESTAMP') {
    if (back === 'all') return choose(job, 't < @period_end', 'NOT t >= @period_end');
    if (back === 0) return 't >= @period_start AND t < @period_end';
    const from = choose(
      job,
      `t >= TIMESTAMP_SUB(@period_start, INTERVAL ${back} DAY)`,
      `t >= @period_start - INTERVAL ${24 * back} HOUR`,
      `TIMESTAMP_ADD(t, INTERVAL ${back} DAY) >= @period_start`,
    );
    return `${from} AND t < @period_end`;
  }
  if (job.range) return 't BETWEEN @start_date AND @end_date';
  const { timezone } = pipelineOf(project, job.pipeline);
  const last = project.spansDays ? `DATE(@period_end, '${timezone}') - 1` : '@run_date';
  if (back === 'all') return choose(job, `t <= ${last}`, `DATE_DIFF(${last}, t, DAY) >= 0`);
  if (back === 0) return project.spansDays ? `t BETWEEN @run_date AND ${last}` : 't = @run_date';
  return choose(
    job,
    `t BETWEEN DATE_SUB(@run_date, INTERVAL ${back} DAY) AND ${last}`,
    `t > @run_date - ${back + 1} AND t <= ${last}`,
    `DATE_DIFF(@run_date, t, DAY) <= ${back} AND t <= ${last}`,
    `t IN UNNEST(GENERATE_DATE_ARRAY(@run_date - ${back}, ${last}))`,
    `t + ${back} >= @run_date AND NOT t > ${last}`,
  );
}

/** Elsewhere even a run in order may see later rows: another pipeline's periods may be longer, and files hold other days. */
function mayLeaveEndOpen(project: Project, job: Job) {
  let input = jobOf(project, job.input);
  for (; input?.way === 'view' && input.pipeline === job.pipeline; input = jobOf(project, input.input));
  return input?.pipeline === job.pipeline && holdingOf(input) === 'periods' && !input.spill;
}

/** A condition with no upper bound, which is to give the same rows as `rowsOf`. */
function rowsSince(project: Project, back: number | 'all') {
  if (back === 'all') return 'TRUE';
  return project.time === 'DATE' ? `t >= @run_date - ${back}` : `t >= @period_start - INTERVAL ${24 * back} HOUR`;
}

/** Whether its SQL stops for an old period. Only a job that keeps each period's rows does. */
export const takesSnapshot = (project: Project, job: Job) =>
  job.isSnapshot === true &&
  (job.way === 'partition' || job.way === 'appending') &&
  job.reach !== 'copy' &&
  job.reach !== 'last total' &&
  !job.range &&
  !job.isIncremental &&
  mayLeaveEndOpen(project, job);

function selectOf(project: Project, job: Job) {
  const { reach, column, add, table } = job;
  const input = jobOf(project, job.input);
  const [from, value] = [job.staleInput ?? input?.table ?? SOURCE, input?.column ?? 'v'];
  const start = project.time === 'DATE' ? '@run_date' : '@period_start';
  const values = (sum: string) => `${sum} + ${add} AS ${column}${job.hasExtra ? `, ${sum} + ${add} AS extra` : ''}`;
  if (holdingOf(job) === 'everything') return `SELECT t, k, ${values(value)} FROM ${from}`;

  const back = typeof reach === 'number' || reach === 'all' ? reach : 0;
  if (takesSnapshot(project, job)) {
    // A read in a function can have no cutoff.
    const sums = `SELECT AS STRUCT k, SUM(${value}) AS total FROM ${from} WHERE t >= since GROUP BY k`;
    const days = back === 'all' ? 1000 : back;
    const since = project.time === 'DATE' ? `@run_date - ${days}` : `@period_start - INTERVAL ${24 * days} HOUR`;
    const own = `SELECT COUNT(*) AS n FROM ${from} WHERE ${rowsOf(project, job)}`;
    return (
      `CREATE TEMP FUNCTION sums(since ${project.time}) AS (ARRAY(${sums}));\n` +
      `SELECT ${start} AS t, k, ${values('total + 0 * n')} FROM UNNEST(sums(${since})), (${own})`
    );
  }
  const isOpen = job.isOpenEnded && !job.range && mayLeaveEndOpen(project, job);
  const conditions = [
    input && holdingOf(input) === 'one period'
      ? 'TRUE'
      : isOpen
        ? rowsSince(project, back)
        : rowsOf(project, job, back),
    // Without this, the rows would depend on whether the next day's file has come.
    ...(input?.spill === -1 ? ['_run <= CAST(@run_date AS STRING)'] : []),
    ...(job.isIncremental
      ? [job.way === 'appending' ? `@incremental = EXISTS (SELECT 1 FROM ${table})` : '@incremental IS NOT NULL']
      : []),
  ].join(' AND ');
  if (reach === 'copy') return `SELECT t, k, ${values(value)} FROM ${from} WHERE ${conditions}`;
  if (job.range && reach === 'own')
    return `SELECT t, k, ${values(`SUM(${value})`)} FROM ${from} WHERE ${conditions} GROUP BY t, k`;
  if (job.range) {
    const days = 'UNNEST(GENERATE_DATE_ARRAY(@start_date, @end_date)) AS d';
    const window = `s.t BETWEEN d - ${reach} AND d AND s.t BETWEEN @start_date - ${reach} AND @end_date`;
    return `SELECT d AS t, k, ${values(`SUM(${value})`)} FROM ${days} JOIN ${from} AS s ON ${window} GROUP BY d, k`;
  }
  const rank = job.order && { period: start, constant: '0', parity: 'MOD(UNIX_DATE(@run_date), 2)' }[job.order];
  // With the period in it, every row would be a new version.
  const period = job.way === 'history' ? '' : `${start} AS t, `;
  const head = `SELECT ${period}k, ${values(`SUM(${value})`)}${rank ? `, ${rank} AS rank` : ''}`;
  if (reach === 'last total') {
    const last = `SELECT k, ${column} FROM ${table} WHERE t = (SELECT MAX(t) FROM ${table} WHERE t < ${start})`;
    return `${head} FROM (SELECT k, ${value} FROM ${from} WHERE ${conditions} UNION ALL ${last}) GROUP BY k`;
  }
  return [
    `${head} FROM ${from} WHERE ${conditions} GROUP BY k`,
    `WITH picked AS (SELECT * FROM ${from} WHERE ${conditions}) ${head} FROM picked GROUP BY k`,
    `WITH every AS (SELECT * FROM ${from}) ${head} FROM every WHERE ${conditions} GROUP BY k`,
  ][Math.floor(job.spelling / 30) % 3];
}

const createOf = ({ time }: Project, { table, column }: Job) =>
  `CREATE TABLE IF NOT EXISTS ${table} (t ${time}, k INT64, ${column} INT64)`;

function statementsOf(project: Project, job: Job): string[] {
  const { table } = job;
  const select = selectOf(project, job);
  const create = createOf(project, job);
  const insert = `INSERT ${table} ${select}`;
  const merge = (value: string) =>
    `MERGE ${table} AS d USING (${select}) AS s ON d.k = s.k ` +
    `WHEN MATCHED THEN UPDATE SET t = s.t, v = ${value} WHEN NOT MATCHED THEN INSERT ROW`;
  switch (job.way) {
    case 'refill':
      return [create, `DELETE ${table} WHERE ${rowsOf(project, job)}`, insert];
    case 'append':
      return [create, insert];
    case 'emptying': {
      const conditions = ['TRUE', '1 = 1', 't IS NOT NULL', 'k IS NOT NULL OR k IS NULL'];
      const deletes = conditions.map((condition) => `DELETE ${table} WHERE ${condition}`);
      return [create, choose(job, `TRUNCATE TABLE ${table}`, ...deletes), insert];
    }
    case 'overwrite':
      return [create, choose(job, merge('s.v'), `DELETE ${table} WHERE k IN (SELECT k FROM (${select}));\n${insert}`)];
    case 'streak':
      return [create, merge('DIV(d.v, 2) + s.v')];
    default:
      return [select];
  }
}

function fileOf(project: Project, job: Job) {
  const ways = {
    partition: { write: 'partition', partition_by: project.time === 'DATE' ? 't' : '{column: t, unit: hour}' },
    merge: { write: 'merge', key: 'k', order_by: job.order && (job.order === 't' ? 't' : 'rank') },
    view: { write: 'view' },
    appending: { write: 'append' },
    history: { write: 'history', key: 'k' },
  };
  const lines = linesOf({ ...ways[job.way], ...job.range, ...job.header });
  const opening = job.isMisspelt ? choose(job, '/* noroshy', '/* Noroshi:', '/*', '/** norosi') : '/* noroshi';
  return `${lines.length > 0 ? `${opening}\n${lines.join('\n')}\n*/\n` : ''}${statementsOf(project, job).join(';\n')}\n`;
}
