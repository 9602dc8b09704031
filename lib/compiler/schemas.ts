import * as z from 'zod';
import { checksSchema } from './check-schemas.ts';
import { ingestSchema } from './ingest/compile.ts';
import { grantsSchema, labelsSchema, optionsSchema, partitionSchema } from './table-schemas.ts';

/** One BigQuery job may change 4,000 partitions. */
const MAX_BATCH = 3900;
/** Bounded, because each rewritten period also reruns the downstream jobs. */
const MAX_LOOKBACK = 100;

const text = z.string().min(1);
const flag = z.boolean();
const count = z.int().min(0);
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const oneOrMore = z.union([text, z.array(text)]);
const duration = z.union([z.string(), z.number()]);

const project = z.string().regex(/^([\w.-]+:)?[\w-]+$/, 'A project has only letters, digits and `-`.');
const dataset = z.string().regex(/^\w+$/, 'A dataset has only letters, digits and `_`.');
const variable = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, 'A name has only letters, digits and `_`, and starts with a letter.');
const tag = z.string().regex(/^[^\s,+](?:[^,]*[^\s,+])?$/, 'A tag has no comma, and no `+` or space at its ends.');

const waitSchema = z.strictObject({
  job: text.optional().describe('A job, as pipeline/dataset.name.'),
  runs: z
    .union([z.string(), z.int()])
    .optional()
    .describe("Which of that job's runs: overlap, latest, none, or offsets such as -6..0."),
  flag: text.optional().describe('An object, as gs://bucket/path/{date}.'),
  table: text.optional().describe('A table that no job writes, as dataset.table or dataset.events_{date:YYYYMMDD}.'),
  fresh: flag.optional().describe('The table must have been written since the run fell due.'),
  sql: text.optional().describe('A query that gives true once the wait is over.'),
});

/** Settings of any job. In pipeline.yaml they are the defaults for all jobs. */
const limits = {
  retries: count.max(20).optional().describe('Automatic retries after a transient error. Default: 3.'),
  timeout: duration.optional().describe('How long one attempt may take, such as 30m. Default: 6h.'),
  max_bytes: z
    .union([z.string(), z.int().min(1)])
    .optional()
    .describe('Fail rather than bill more, such as 500GB.'),
  labels: labelsSchema.optional().describe('Labels for its BigQuery jobs.'),
  dedicated: z
    .union([flag, z.string().regex(/^[\w.-]{1,200}$/, 'A name has only letters, digits, `_`, `.` and `-`.')])
    .optional()
    .describe('true or a name: on Google it runs in a function of its own.'),
  clock: z
    .enum(['pinned', 'wall'])
    .optional()
    .describe(
      'wall leaves CURRENT_DATE live, and turns off cutoffs, so an old period reads later ones too. Default: pinned.',
    ),
  check_sql: flag.optional().describe('false lets SQL through that `check` would refuse.'),
  wait: z.array(waitSchema).optional().describe('What else it waits for: jobs, tables, queries or objects.'),
};

/** Settings of any job that pipeline.yaml gives no default for. */
const own = {
  enabled: flag.optional().describe('false turns it off, and with it the jobs downstream.'),
  tags: z
    .union([tag, z.array(tag)])
    .optional()
    .describe('Names by which to pick it, as in `--select tag:finance`.'),
  checks: checksSchema.optional().describe('What its rows must pass before the jobs downstream start.'),
  warn: checksSchema.optional().describe('The same kinds as checks. They alert, and stop nothing.'),
  after: oneOrMore.optional().describe('Jobs that must succeed first, where no table shows it.'),
  formerly: text.optional().describe('Its old name after a rename, as dataset.name or pipeline/dataset.name, or none.'),
};

const hidden = {
  windows: z
    .record(text, z.union([z.string(), z.int()]))
    .optional()
    .describe('Tables, each with the periods that it reads of it: own, all, offsets such as -6..0, or present.'),
  reads: oneOrMore.optional().describe('Tables that it reads, besides those that its SQL shows.'),
  writes: oneOrMore.optional().describe('Tables that it writes, besides those that its SQL shows. Not for a SELECT.'),
  idempotent: flag.optional().describe('Running it twice leaves what running it once would.'),
};

const layout = {
  renamed: z
    .record(text, text)
    .optional()
    .describe('Old column names, each with its new one. The history moves with it.'),
  partition_by: partitionSchema.optional().describe('The column that partitions the table.'),
  cluster_by: z
    .union([text, z.array(text).min(1).max(4)])
    .optional()
    .describe('Up to four columns to cluster by.'),
  description: z.string().optional().describe('What the table holds, or what the job does.'),
  column_descriptions: z
    .record(z.string(), z.string())
    .optional()
    .describe('Descriptions by column, or by a path such as address.city.'),
  options: optionsSchema.optional().describe("BigQuery's own table options. null takes one off."),
  grants: grantsSchema.optional().describe('Roles on the table, each with all its members.'),
};

const secret = z
  .string()
  .regex(/^[\w-]{1,255}(:\w+)?$/, 'Write the name of a secret, or name:version, and never its value.');
const secrets = z
  .record(variable, secret)
  .optional()
  .describe('Secrets for a step or a container, as NAME: secret-name.');

const WAYS = ['table', 'view', 'materialized_view', 'partition', 'merge', 'overwrite', 'append', 'history'] as const;

const adoptedWay = z.enum(['table', 'overwrite', 'append', 'script']);
const adopted = z.union([adoptedWay, z.strictObject({ merge: oneOrMore.describe('It was merged, by this key.') })]);

export const headerSchema = z.strictObject({
  dataset: dataset.optional().describe("Its dataset. Default: its folder's name."),
  table: text.optional().describe("The table to write, with or without dataset and project. Default: the file's name."),
  write: z.enum(WAYS).optional().describe('How its rows reach the table. Default: table.'),
  key: z
    .union([text, z.array(text).min(1)])
    .optional()
    .describe('The columns that identify a row, in a merge or a history.'),
  order_by: text.optional().describe('In a merge, the column whose greater value wins.'),
  replaces: text.optional().describe('In an overwrite, a SQL condition for the old rows to delete.'),
  full_refresh: flag.optional().describe('false keeps its rows in a full refresh, even with --force.'),
  ...layout,
  lookback: count.max(MAX_LOOKBACK).optional().describe('How many periods before its own a run writes again.'),
  batch: z.int().min(1).max(MAX_BATCH).optional().describe('How many periods a backfill may do in one query.'),
  reset: text.optional().describe("SQL that undoes a script's earlier attempt, which makes it safe to repeat."),
  atomic: flag.optional().describe("Run a script's DML in one transaction."),
  secrets,
  parallel: z.int().min(1).max(32).optional().describe('How many items of a TypeScript step run at once. Default: 4.'),
  ...hidden,
  ...own,
  ...limits,
});

const containerSchema = z.strictObject({
  image: z
    .string()
    .regex(/^\w\S*@sha256:[0-9a-f]{64}$/, 'Pin the image by its digest, as name@sha256:…, since a tag can move.')
    .describe('The image, pinned by its digest as name@sha256:\u2026.'),
  command: z.array(scalar).optional().describe("The program and its arguments, in place of the image's entry point."),
  env: z.record(variable, scalar).optional().describe('Environment variables.'),
  secrets,
  description: layout.description,
  write: z.enum(['table', 'partition']).optional().describe("partition: its tables keep other periods' rows."),
  partition_by: text.optional().describe("With write: partition, the column that holds a row's period."),
  ...hidden,
  ...own,
  ...limits,
});

const ingestJobSchema = z.strictObject({ ...ingestSchema.shape, ...layout, ...own, ...limits });

const seedSchema = ingestJobSchema
  .omit({ files: true, key: true, expect: true, write: true, transform: true, max_bad_rows: true, chunk_rows: true })
  .partial()
  .extend({ file: text.describe('The file with the rows, relative to the YAML that names it.') });

export const pipelineSchema = z.strictObject({
  include: oneOrMore.optional().describe('Files whose settings this one starts from.'),
  description: z.string().optional().describe('What the pipeline is for.'),
  timezone: text.optional().describe('The zone of the schedule and the periods, such as Asia/Tokyo. Default: UTC.'),
  schedule: text.optional().describe('When runs fall due, as five-field cron.'),
  period: text
    .optional()
    .describe('N minutes, hour, day, week, month or since_last. Default: from the schedule, else day.'),
  lag: count
    .max(1000)
    .optional()
    .describe('How many periods back a run works: 1 is yesterday, in a daily pipeline. Default: 0.'),
  start: text.optional().describe('The first run. Earlier ones are never waited for.'),
  earlier: z
    .array(
      z.strictObject({
        until: text.describe('Where its last period ends, such as 2027-01-04.'),
        timezone: text.optional().describe("Its zone. Default: the pipeline's."),
        schedule: text.optional().describe('Its schedule.'),
        period: text.optional().describe('Its period.'),
        lag: count.max(1000).optional().describe('Its lag.'),
      }),
    )
    .optional()
    .describe('The periods and zones that the pipeline had before, oldest first.'),
  deadline: duration.optional().describe('How long after it is due an unfinished run alerts, such as 12h.'),
  catch_up: z
    .union([count, flag])
    .optional()
    .describe('How many missed runs are started after an outage or a pause. Default: 24.'),
  max_running: z.int().min(1).optional().describe('How many of its jobs may run at once.'),
  retention: duration.optional().describe('How long runs and old revisions are remembered. Default: 400d.'),
  project: project.optional().describe('The project that dataset.table stands for in the SQL.'),
  dataset: dataset.optional().describe("The jobs' dataset, in place of their folder's name."),
  exclude: oneOrMore.optional().describe('Globs of files that are not jobs. One with no / matches at any depth.'),
  sources: oneOrMore.optional().describe('Files or folders of CREATE statements for what no job writes.'),
  adopts: z.record(text, adopted).optional().describe('Tables, each with how another tool has written it so far.'),
  vars: z.record(variable, scalar).optional().describe('SQL expressions, each used as @name.'),
  ingest: z.record(z.string(), ingestJobSchema).optional().describe('Tables, each with the raw files that fill it.'),
  seeds: z
    .record(z.string(), z.union([text, seedSchema]))
    .optional()
    .describe('Tables, each with the small file that holds its rows.'),
  containers: z.record(z.string(), containerSchema).optional().describe('Jobs, each with the container that it runs.'),
  ...limits,
});

export type Header = z.infer<typeof headerSchema>;
export type PipelineSettings = z.infer<typeof pipelineSchema>;
export type ContainerBlock = z.infer<typeof containerSchema>;
export type IngestJobBlock = z.infer<typeof ingestJobSchema>;
export type SeedBlock = z.infer<typeof seedSchema>;
export type Limits = Pick<Header, keyof typeof limits>;
export type Layout = Pick<Header, keyof typeof layout>;
/** What every kind of job may say. */
export type JobSettings = Pick<
  Header,
  keyof typeof limits | keyof typeof own | keyof typeof hidden | 'lookback' | 'batch'
>;

export const LAYOUT_KEYS = Object.keys(layout) as (keyof Layout)[];

export function listOf<T>(value: T | T[] | undefined): T[] {
  return value === undefined ? [] : Array.isArray(value) ? value : [value];
}
