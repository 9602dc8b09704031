// Every command with its arguments and options. `--help` and the manual's reference are both made from these.
import * as o from './options.ts';
import { command, group } from './program.ts';

group('Write');
command(
  'init',
  'Start a project with a small pipeline and its test',
  [o.argument('[folder]', 'where to put it').default('.'), o.format],
  () => import('./commands/init.ts'),
);
command(
  'import',
  'Start a project from what dbt or Dataform has compiled',
  [
    o.argument('<tool>', 'the tool that compiled it').choices(['dbt', 'dataform']),
    o.argument('<file>', "dbt's manifest.json, or the output of `dataform compile --json`"),
    o.argument('<folder>', 'where to put the project'),
    o.option('--catalog <file>', "dbt's catalog.json, for the sources' columns (default: the one beside the manifest)"),
    o.option('--full-refresh <file>', 'a second manifest, from `dbt compile --full-refresh`'),
    o.format,
  ],
  () => import('./commands/import.ts'),
);
command(
  'check',
  'Validate the pipelines and their SQL, offline',
  [
    o.path,
    o.option('--env <name>', 'also against this Google environment, with a dry run of each job'),
    o.option('--watch', 'check again when a file changes'),
    o.dataset,
    o.formats('text', 'json', 'github'),
  ],
  () => import('./commands/check.ts'),
);
command(
  'lineage',
  "Show the tables' columns, and what each comes from",
  [
    o.path,
    o.argument('[table]', 'dataset.table or dataset.table.column, to follow only that'),
    o.option('--downstream', 'follow it to what it reaches'),
    o.dataset,
    o.format,
  ],
  () => import('./commands/lineage.ts'),
);
command(
  'catalogue',
  'Write a static site of the tables, their columns and their lineage',
  [
    o.path,
    o.option('-o, --output <folder>', 'where to write it').default('catalogue'),
    o.option('--env <name>', "use this environment's names for the tables"),
    o.dataset,
    o.format,
  ],
  () => import('./commands/catalogue.ts'),
);
command(
  'graph',
  'Show the jobs and what each waits for',
  [
    o.path,
    o.select,
    o.base,
    o.option('--env <name>', 'for `--select changed`: compare with what is deployed there'),
    o.dataset,
    o
      .option('--format <format>', "what to print (default: the output's extension, or text)")
      .choices(['text', 'json', 'dot', 'mermaid', 'svg', 'pdf']),
    o.option('-o, --output <file>', 'write to this file'),
  ],
  () => import('./commands/graph.ts'),
);
command(
  'render',
  "Print a job's SQL as it is sent",
  [o.requiredPath, o.job, o.forRun, o.dataset, o.format],
  () => import('./commands/render.ts'),
);
command(
  'schedule',
  'List the runs that are due on some days',
  [
    o.path,
    o.option('--from <day>', 'the first local day (default: today)'),
    o.option('--to <day>', 'the last day (default: a week in all)'),
    o.dataset,
    o.format,
  ],
  () => import('./commands/schedule.ts'),
);
command(
  'test',
  "Run the tests in the pipelines' tests/ folders",
  [
    o.path,
    o.option('--only <text>', 'only tests whose name or file holds this'),
    o.option('--if-any', 'succeed when there are no tests'),
    o.option('--watch', 'run again when a file changes'),
    o.option('--junit <file>', 'also write a JUnit report'),
    o.env,
    o.dataset,
    o.formats('text', 'json', 'junit'),
  ],
  () => import('./commands/test.ts'),
);

group('Run');
const where = [o.state, o.env, o.dataset];
const ofInterest = o.option('--for <run>', 'the run (default: the latest, and any that is unfinished or in trouble)');
const namedRun = o.required('--for <run>', 'the run, such as 2027-01-02');
const force = o.option('--force', 'repeat even what is not safe to repeat');
const price = o.option('--price-per-tib <dollars>', 'the price behind estimates of cost').default('6.25');
const anyJob = o.argument('[job]', "a job's id (default: all)");
command(
  'run',
  'Run a period with the current SQL, again if it ran before',
  [
    o.path,
    o.forRun,
    o.select,
    o.base,
    o.option('--upstream', 'also run what it waits for in other pipelines'),
    force,
    ...where,
    o.sandbox,
    o.format,
  ],
  () => import('./commands/run.ts'),
);
command(
  'status',
  "Show each job's state",
  [o.path, ofInterest, ...where, o.sandbox, o.format],
  () => import('./commands/status.ts'),
);
command(
  'cost',
  'Show the jobs that billed most lately, their trend, and what reuse saved',
  [
    o.path,
    o.count('--days <count>', 'how many days, up to today (default: 7)'),
    o.count('--top <jobs>', 'how many jobs to list as text (default: 20)'),
    price,
    o.state,
    o.env,
    o.sandbox,
    o.format,
  ],
  () => import('./commands/cost.ts'),
);
command(
  'backfill',
  'Run a range of periods, oldest first',
  [
    o.path,
    o.required('--from <run>', 'the first run'),
    o.required('--to <run>', 'the last run'),
    o.select,
    o.base,
    o.count('--parallel <runs>', 'how many runs at a time (default: 4); with batches, how many jobs (default: 16)'),
    o.option('--missing', 'leave what has succeeded as it is'),
    o.option('--dry-run', 'count the attempts, and with --env their bytes, and start nothing'),
    o.option('--full-refresh', 'build the tables anew, aside, and swap them in at the end'),
    force,
    ...where,
    o.sandbox,
    o.format,
  ],
  () => import('./commands/backfill.ts'),
);
command(
  'serve',
  'Keep the schedules on this machine, watching for edits and raw files',
  [o.path, o.state, o.dataset],
  () => import('./commands/serve.ts'),
);

command(
  'drop',
  'Put files in the raw bucket, and follow what they start',
  [
    o.argument('<path>', 'a pipeline, or a folder of them; may be left out for `pipelines`'),
    o.argument('[files...]', 'CSV, TSV, JSON, Excel, Parquet or zip files'),
    o.option('--as <object>', "its name in the bucket (default: the file's own, in the ingest's folder)"),
    o.option('--for <run>', 'the run, if its name does not say'),
    o.option('--suggest', 'only print an ingest: block that reads the file'),
    o.option('--encoding <name>', "with --suggest, the file's encoding"),
    o.state,
    o.env,
    o.sandbox,
    o.dataset,
    o.format,
  ],
  () => import('./commands/drop.ts'),
);
command(
  'query',
  'Run GoogleSQL, and print the rows',
  [
    o.argument('[sql]', 'a statement or a script'),
    o.option('--file <file>', 'read the SQL from this file'),
    o.state,
    o.env,
    o.sandbox,
    o.format,
  ],
  () => import('./commands/query.ts'),
);

group('Try');
command(
  'plan',
  'Show which jobs, tables and history a change reaches',
  [
    o.path,
    o.option('--base <ref>', 'compare with a git ref, or a folder with the earlier files'),
    o.option('--env <name>', 'compare with what is deployed there; with --base, only use its names and vars'),
    o.state,
    o.dataset,
    o.formats('text', 'json', 'markdown'),
  ],
  () => import('./commands/plan.ts'),
);
command(
  'pull',
  'Declare the tables that the jobs read, as an environment has them',
  [
    o.path,
    o.required('--env <name>', 'an environment of noroshi.yaml; nothing need be deployed there'),
    o.count('--rows <count>', "also copy so many rows of each into the laptop's warehouse"),
    o.option('--max-bytes <size>', 'with --rows, read nothing if more than this would be billed').default('100GB'),
    o.state,
    o.dataset,
    o.format,
  ],
  () => import('./commands/pull.ts'),
);
command(
  'diff',
  "Compare a sandbox's tables with the real ones",
  [
    o.path,
    o.argument('[table]', 'dataset.table (default: all that the sandbox has built)'),
    o.requiredSandbox,
    o.option('--key <columns>', "match rows by these, separated by commas (default: the job's key or unique check)"),
    o.option('--ignore <columns>', 'do not compare these, such as the time of the run, separated by commas'),
    o.option('--examples', 'show some rows that differ (default: yes, but with --env only on a terminal)'),
    o.option('--no-examples', 'show no rows'),
    o.state,
    o.env,
    o.formats('text', 'json', 'markdown'),
  ],
  () => import('./commands/diff.ts'),
);
command(
  'remove',
  'Delete a sandbox: its datasets, and its records on this machine',
  [o.requiredSandbox, o.state, o.env, o.format],
  () => import('./commands/remove.ts'),
);

group('Recover');
command(
  'ui',
  'Serve a web console on this machine, to see runs and fix them',
  [
    o.path,
    ...where,
    o.sandbox,
    o.count('--port <number>', 'the port on 127.0.0.1 (default: 4650, or any that is free)'),
    price,
  ],
  () => import('./commands/ui.ts'),
);
command(
  'why',
  'Follow waits to their cause, and print the command that fixes it',
  [o.path, anyJob, ofInterest, ...where, o.sandbox, o.format],
  () => import('./commands/why.ts'),
);
command(
  'retry',
  'Run what failed, and what waited on it',
  [o.path, ofInterest, force, ...where, o.sandbox, o.format],
  () => import('./commands/retry.ts'),
);
command(
  'rerun',
  'Run a job again, and all that was built on it',
  [
    o.requiredPath,
    o.job,
    o.option('--for <run>', 'the run, such as 2027-01-02'),
    o.option('--from <run>', 'the first of a range of runs'),
    o.option('--to <run>', 'the last of them'),
    o.option('--dry-run', 'only list what would follow'),
    force,
    ...where,
    o.sandbox,
    o.format,
  ],
  () => import('./commands/rerun.ts'),
);
command(
  'cancel',
  'Stop a run, a job or a backfill',
  [o.path, anyJob, ofInterest, o.option('--backfill', 'stop the backfill'), ...where, o.sandbox, o.format],
  () => import('./commands/cancel.ts'),
);
command(
  'pause',
  'Start no new runs; those under way go on',
  [o.path, ...where, o.format],
  () => import('./commands/pause.ts'),
);
command(
  'resume',
  'Start new runs again, and the missed ones up to catch_up',
  [o.path, ...where, o.format],
  () => import('./commands/resume.ts'),
);
command(
  'mark',
  'Record how a job ended, without running it',
  [
    o.requiredPath,
    o.job,
    o.argument('[state]', 'how it ended').choices(['succeeded', 'skipped', 'failed']).default('succeeded'),
    namedRun,
    ...where,
    o.sandbox,
    o.format,
  ],
  () => import('./commands/mark.ts'),
);
command(
  'touch',
  'Write a flag by hand, so that the jobs which wait for it go on',
  [o.argument('<flag>', 'gs://bucket/path, or flags/<pipeline>/<run>/<job>'), o.state, o.env, o.sandbox, o.format],
  () => import('./commands/touch.ts'),
);
command(
  'publish',
  'Send a raw message, such as {"pipeline":"…","run":"…","job":"…"}',
  [
    o.argument('<message>', 'JSON; on a laptop, a PATH may come before it'),
    o.argument('[more]', 'the message, after a PATH'),
    ...where,
    o.format,
  ],
  () => import('./commands/publish.ts'),
);

group('Deploy');
command(
  'build',
  "Bundle the functions, and write Terraform's inputs",
  [o.path, o.option('--env <name>', 'only for this environment of noroshi.yaml'), o.dataset, o.format],
  () => import('./commands/build.ts'),
);
command(
  'deploy',
  'Publish the pipelines to a Google environment',
  [
    o.path,
    o.required('--env <name>', 'an environment of noroshi.yaml'),
    o.option('--dry-run', 'only show what would change'),
    o.option('--rollback <pipeline>', 'go back to the revision before its current one'),
    o.option('--to <target>', 'with --rollback, to this revision; with --retire, deploy this folder in its place'),
    o.option('--retire <pipeline>', 'open no more of its runs; its tables stay'),
    o.option('--take-over', 'claim pipelines that another repository deployed'),
    o.option('--force', 'even if jobs would be left waiting, or not waiting'),
    o.option('--by <name>', 'who goes on the record (default: you)'),
    o.dataset,
    o.format,
  ],
  () => import('./commands/deploy.ts'),
);
command(
  'smoke',
  'Try a Google environment with a throwaway pipeline',
  [
    o.required('--env <name>', 'an environment of noroshi.yaml'),
    o.count('--timeout <seconds>', 'how long to wait for any one job (default: 300)'),
    o.format,
  ],
  () => import('./commands/smoke.ts'),
);
