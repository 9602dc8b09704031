// Makes a job of a script. Its own statements say what it writes.
import { isWrite } from '../../sql/effects/effect.ts';
import { surelyPrecedes } from '../../sql/effects/scopes.ts';
import { endsWithName } from '../../sql/paths.ts';
import type { Target } from '../manifest.ts';
import { inProject, realName } from '../naming.ts';
import { type PlacedScript, type SqlText, templateOf, withEdits } from '../sql-text.ts';
import { isAtomicAlready, transactionOf } from './atomic.ts';
import { dynamicUsesOf, replacedInStrings } from './dynamic-uses.ts';
import { noteSwallowedErrors } from './notes.ts';
import { type Context, declaredUses, type FileOrigin, newJob, type ParsedJob, refuseKeys } from './parsed-job.ts';
import { circumstancesOf } from './partition-column.ts';
import { SELECT_KEYS } from './select-job.ts';
import { settingSql } from './setting-sql.ts';
import { asksIfIncremental, hasTime, leavesNothing, prepareFile } from './sql-file.ts';
import { type Use, usesOf } from './uses.ts';

type OwnTable = Pick<Target, 'table' | 'columnDescriptions'>;

/** The table that has the script's own name, if it writes one. `@incremental` and `column_descriptions` apply to it. */
function ownTableOf({ uses }: ParsedJob, { id, settings }: FileOrigin, { config }: Context): OwnTable | undefined {
  const { project } = config.settings;
  const namesakes = uses.filter((use) => isWrite(use) && use.kind === 'table' && endsWithName(use.name, id));
  const write = namesakes.find(({ name }) => inProject(name, project) === inProject(id, project)) ?? namesakes[0];
  const { column_descriptions: columnDescriptions } = settings;
  return write && { table: write.name, ...(columnDescriptions && { columnDescriptions }) };
}

const nameInEnvironment = (name: string, { config, environment }: Context): string =>
  environment ? realName(name, 'table', config.settings.project, environment) : name;

function scriptAction(text: SqlText, reset: SqlText | undefined, own?: OwnTable): ParsedJob['action'] {
  return (rename, _module, edits) => ({
    kind: 'script',
    sql: templateOf(withEdits(text, edits), rename),
    ...(reset && { reset: templateOf(reset, rename) }),
    ...(own && { own: { ...own, table: rename(own.table, 'table') } }),
  });
}

/** With `write: partition`, a table that is only sometimes emptied is taken to keep other periods' rows. */
function withoutDoubtfulReplacement(use: Use): Use {
  const isSure = use.scope !== undefined && surelyPrecedes(use.scope, undefined);
  return use.effect === 'replace' && !isSure ? { ...use, effect: 'change' } : use;
}

export function scriptJob(script: PlacedScript, origin: FileOrigin, context: Context): ParsedJob {
  const { settings } = origin;
  const { steps } = script;
  const { statement } =
    steps.find((step) => !leavesNothing(step)) ??
    steps.find(({ temporary, kind }) => !temporary && kind !== 'query') ??
    steps[1] ??
    steps[0]!;
  const [word] = /^\S*/.exec(script.sql.slice(statement.start, statement.start + 40))!;
  const why = (): string =>
    `is for a file that holds one SELECT. This one is a script (see ${word} on line ${script.placeOf(statement).line}), whose statements say what it writes.`;
  const keepsPeriods = settings.write === 'partition';
  const circumstances = { ...circumstancesOf(context.calendar.period), keepsPeriods };
  const job: ParsedJob = { ...newJob(origin, 'script'), ...usesOf(script, circumstances), script };
  const declared = declaredUses(origin);
  const dynamic = dynamicUsesOf(script, job, declared, circumstances, (name) => nameInEnvironment(name, context));
  job.uses = [...dynamic.readsBack, ...job.uses, ...declared, ...dynamic.writes];
  job.queryUses = dynamic.named;
  if (settings.writes === undefined) job.uses.push(...replacedInStrings(script));
  if (keepsPeriods) job.uses = job.uses.map(withoutDoubtfulReplacement);
  const own = ownTableOf(job, origin, context);
  const allowed = [keepsPeriods && 'write', own && 'column_descriptions'];
  const refused = SELECT_KEYS.filter((key) => key in settings && !allowed.includes(key));
  if (refused.length > 0) refuseKeys(origin, refused, `${why()} Take the key out.`);
  const text = prepareFile(script, job, context, own !== undefined);
  job.usesTime = hasTime(text);
  // Runs take turns, so that a first build never overlaps with another run.
  job.serial = asksIfIncremental(script);
  const transaction = settings.atomic ? transactionOf(script) : undefined;
  if (transaction) text.edits.push(...transaction.edits);
  const reset = settings.reset === undefined ? undefined : settingSql(settings.reset, job, context, ['reset']);
  if (reset) job.repeatable = true;
  job.atomic = reset === undefined && (transaction?.whole ?? isAtomicAlready(script));
  job.action = scriptAction(text, reset, job.serial || own?.columnDescriptions ? own : undefined);

  const { findings } = context;
  noteSwallowedErrors(script, findings);
  const last = steps.at(-1)!;
  if (
    last.kind === 'query' &&
    last.statement === script.statements.at(-1) &&
    script.errors.length === 0 &&
    job.hidden.length === 0 &&
    !job.uses.some((use) => isWrite(use) || use.effect === 'call')
  ) {
    const message = `This file is a script, so its SELECT is written nowhere. To keep the rows, put CREATE OR REPLACE TABLE ${origin.id} AS before the SELECT.`;
    findings.note('no-writes', message, script.placeOf(last.statement));
  }
  return job;
}
