// What a seed stands for: a project, its data, and what happens to them.
import { DAY, HOUR } from '../../lib/time/duration.ts';
import { Random } from '../simulator/random.ts';
import { holdingOf, isScript, jobOf, type Job, type Pipeline, type Project, type Row, type Way } from './project.ts';

/** A Friday, so that a few days span two weeks. */
export const FIRST_DAY = Date.parse('2027-01-01');
export const ZONES = ['UTC', 'Asia/Tokyo', 'America/Los_Angeles'];

/** How often each kind of event comes, against the others. */
const WEIGHTS = {
  'run the next day': 5,
  'run a day': 4,
  backfill: 3,
  /** It takes the place of some backfills and reruns. */
  'backfill one job': 0,
  rerun: 2,
  retry: 1,
  correct: 7,
  fail: 3,
  'fail the newest day, and run an old one': 1,
  skip: 2,
  kill: 1,
  cancel: 2,
  'drop a table': 2,
  'change SQL': 2,
  'change write': 2,
  'change the calendar': 2,
  'misspell a header': 1,
  'rename a job': 2,
  'delete a job': 1,
  'rename a column': 1,
  'remove a column': 1,
  'edit during a backfill': 2,
  /** It ends each history that has such a table. */
  'backfill a whole table again': 0,
};

export interface Event {
  kind: keyof typeof WEIGHTS;
  /** For all of its choices, so that it stays the same when other events are taken out. */
  seed: number;
  /** The key of the job that it is about, if that job suits it. */
  job: string;
  day: number;
  /** Whether the operator then sees to all that is wrong. */
  settles: boolean;
}

export interface Plan {
  project: Project;
  days: number;
  /** The source's rows, by day. A day that is late has none yet. */
  rows: Row[][];
  events: Event[];
}

export function periodsFor({ time, spansDays }: Pick<Project, 'time' | 'spansDays'>) {
  return time === 'TIMESTAMP' ? ['720 minutes', 'day', 'week'] : spansDays ? ['day', 'week'] : ['day'];
}

export function newRow(random: Random, { time }: Project, day: number): Row {
  const hour = time === 'DATE' ? 0 : random.pick([2, 10, 20]);
  return { t: FIRST_DAY + day * DAY + hour * HOUR, k: random.between(1, 3), v: random.between(1, 99) * 100 };
}

function planPipelines(random: Random, periods: string[]): Pipeline[] {
  const zone = random.pick(ZONES);
  return ['a', 'b'].slice(0, random.chance(0.4) ? 2 : 1).map((name) => {
    // The second reads the first, so its periods are no shorter.
    const period = random.chance(0.75)
      ? 'day'
      : random.pick(periods.filter((one) => (name === 'a' ? one !== 'week' : !/\d/.test(one))));
    const start = period === 'day' && random.chance(0.5) ? '2027-01-01' : undefined;
    return { name, period, timezone: random.chance(0.6) ? zone : random.pick(ZONES), start };
  });
}

const ROOTS: Way[] = ['partition', 'partition', 'partition', 'refill', 'append', 'ingest', 'ingest', 'table'];
const READERS: Way[] = [
  'partition',
  'partition',
  'partition',
  'partition',
  'refill',
  'append',
  'table',
  'table',
  'emptying',
  'whole',
  'view',
  'merge',
  'merge',
  'overwrite',
  'streak',
];

function planJob(random: Random, key: string, pipeline: Pipeline, before: Job[]): Job {
  const mayRead = (job: Job) =>
    holdingOf(job) !== 'keys' &&
    (job.pipeline === pipeline.name || (holdingOf(job) !== 'one period' && job.spill !== -1));
  const inputs = before.filter(mayRead);
  const input = inputs.length > 0 && random.chance(0.95) ? random.pick([...inputs, inputs.at(-1)!]) : undefined;
  const keepsPeriods = input !== undefined && holdingOf(input) === 'periods' && input.spill !== -1;
  const way = random.pick(
    input
      ? READERS.filter((one) => keepsPeriods || (one !== 'whole' && one !== 'view'))
      : ROOTS.filter((one) => one !== 'ingest' || pipeline.period === 'day'),
  );
  const job: Job = {
    ...{ key, pipeline: pipeline.name, name: key, table: `${pipeline.name}.${key}`, way, input: input?.key },
    ...{ reach: 'own', spelling: random.between(0, 89), add: 0, column: 'v', hasExtra: false },
  };
  // Nothing tells noroshi when the source changes, so only its own period is read of it.
  const reaches: Job['reach'][] = input && holdingOf(input) !== 'one period' ? ['own', 1, 2, 3, 'all'] : ['own'];
  if (holdingOf(job) === 'periods' && (!input || holdingOf(input) !== 'one period')) reaches.push('copy');
  if ((way === 'refill' || way === 'partition') && input) reaches.push('last total');
  return {
    ...job,
    reach: random.pick(reaches),
    hasExtra: !isScript(job) && random.chance(0.4),
    order: way === 'merge' ? random.pick([undefined, 't', 'constant', 'constant', 'parity'] as const) : undefined,
    header:
      isScript(job) && way !== 'append' && way !== 'streak' && random.chance(0.6) ? { idempotent: 'true' } : undefined,
    spill: way === 'ingest' ? random.pick([-1, 0, 1, 1]) : undefined,
  };
}

/** Some SELECTs write the same rows in another way. */
function withOtherWay(job: Job): Job {
  const random = new Random(job.spelling);
  if (job.way !== 'partition' && job.way !== 'merge') return job;
  const way = job.way === 'partition' ? 'appending' : 'history';
  const isIncremental = random.chance(0.25);
  return random.chance(0.3) ? { ...job, way, order: undefined, isIncremental } : { ...job, isIncremental };
}

/** Some jobs whose SQL can be written for a range of periods say `lookback`, `batch` or both. */
function withRange(random: Random, project: Project, job: Job): Job {
  const input = jobOf(project, job.input);
  const goesByDays = project.time === 'DATE' && !project.spansDays;
  const suits =
    ['partition', 'refill', 'merge'].includes(job.way) &&
    (job.reach === 'copy' || (goesByDays && (job.reach === 'own' || typeof job.reach === 'number'))) &&
    !(input && (holdingOf(input) === 'one period' || input.spill === -1));
  if (!suits || !random.chance(0.6)) return job;
  const [lookback, batch] = [random.between(1, 2), random.pick([2, 3, 10])];
  const range = random.pick([{ lookback }, { batch }, { batch }, { lookback, batch }]);
  return { ...job, range, order: job.way === 'merge' ? 't' : undefined };
}

export function planOf(seed: number): Plan {
  const random = new Random(seed);
  const kind = { time: random.chance(0.7) ? 'DATE' : 'TIMESTAMP', spansDays: random.chance(0.4) } as const;
  const project: Project = { ...kind, pipelines: planPipelines(random, periodsFor(kind)), jobs: [] };
  for (const pipeline of project.pipelines) {
    for (let left = project.pipelines.length === 1 ? random.between(2, 4) : random.between(1, 2); left > 0; left--)
      project.jobs.push(planJob(random, `j${project.jobs.length}`, pipeline, project.jobs));
  }
  project.jobs = project.jobs.map(withOtherWay);
  const days = random.between(4, project.pipelines[0].period === 'day' ? 6 : 4);
  const rows = Array.from({ length: days }, (_, day) =>
    Array.from({ length: random.chance(0.1) ? 0 : random.between(1, 3) }, () => newRow(random, project, day)),
  );
  const kinds = Object.entries(WEIGHTS).flatMap(([name, weight]) => Array<Event['kind']>(weight).fill(name as any));
  const eventOf = (kind: Event['kind']): Event => ({
    kind,
    seed: random.between(0, 1e9),
    job: random.pick(project.jobs).key,
    day: random.between(0, days - 1),
    settles: random.chance(0.7),
  });
  const opening = random.pick<Event['kind'][]>([
    ['backfill'],
    ['backfill'],
    ['run the next day', 'run the next day'],
    ['run a day'],
  ]);
  const rest = Array.from({ length: random.between(3, 6) }, () => random.pick(kinds));
  const events = [...opening, ...rest].map(eventOf);
  project.jobs = project.jobs.map((job) => withRange(random, project, job));
  for (const event of events.slice(1))
    if ((event.kind === 'backfill' || event.kind === 'rerun') && random.chance(0.3)) event.kind = 'backfill one job';
  for (const { key } of project.jobs.filter(({ way }) => way === 'whole'))
    events.push({ ...eventOf('backfill a whole table again'), job: key });
  project.jobs = project.jobs.map((job) => ({ ...job, isOpenEnded: random.chance(0.4) }));
  project.jobs = project.jobs.map((job) => ({ ...job, isSnapshot: random.chance(0.7) }));
  return { project, days, rows, events };
}
