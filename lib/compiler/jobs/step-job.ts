import { isWrite } from '../../sql/effects/effect.ts';
import { mayBeSameName } from '../../sql/paths.ts';
import { UserError } from '../../user-error.ts';
import { textOf } from '../files.ts';
import { Findings, placesIn } from '../problems.ts';
import type { ContainerBlock, Header } from '../schemas.ts';
import type { PlacedScript } from '../sql-text.ts';
import {
  type Context,
  declaredUses,
  type ParsedJob,
  newJob,
  type FileOrigin,
  isPinned,
  type Origin,
  refuseKeys,
} from './parsed-job.ts';
import { circumstancesOf } from './partition-column.ts';
import { SELECT_KEYS } from './select-job.ts';
import { mayBeSpeltAs, readsBack, spelledOut } from './stated-writes.ts';
import { stepClockOf } from './step-clock.ts';
import { stepSqlOf } from './step-sql.ts';
import { asReplacement, hidesTables, type Use, usesOf } from './uses.ts';

const DEFAULT_PARALLEL = 4;

/** Whether the SQL adds rows to the table, and nothing in it may empty that. */
function keepsRows(table: string, uses: Use[]): boolean {
  const effects = uses.filter(({ name }) => mayBeSameName(name, table)).map(({ effect }) => effect);
  return effects.includes('accumulate') && !effects.includes('replace');
}

/** The uses up to the first that makes the table anew. Later ones find only this run's rows there. */
function beforeReplacement(uses: Use[], table: string): Use[] {
  const at = uses.findIndex(({ name, effect, scope }) => effect === 'replace' && scope && mayBeSameName(name, table));
  return at === -1 ? uses : uses.slice(0, at + 1);
}

const runsDynamicSql = ({ steps }: PlacedScript): boolean => steps.some(({ kind }) => kind === 'dynamic');

/**
 * Whether the query names all the tables that it touches. One that defines a view or routine does not, because each
 * query is analysed alone and the next may read through it.
 */
function showsItsTables(query: PlacedScript): boolean {
  const { hidden, definitions, uses } = usesOf(query);
  const isHidden = hidden.some(hidesTables);
  return (
    !isHidden && definitions.length === 0 && query.errors.length === 0 && !uses.some(({ effect }) => effect === 'call')
  );
}

/** The tables that the queries name. A name that the code puts together does not stand in `text`, and is left out. */
function namedIn(queries: PlacedScript[], text: string): Use[] {
  return spelledOut(queries.flatMap((query) => usesOf(query).uses)).filter(({ name }) => text.includes(name));
}

/** By default a step is assumed to replace its tables with the period's rows. */
function stepJob(
  origin: Origin,
  stated: Header['write'],
  { findings }: Context,
  action: ParsedJob['action'],
): ParsedJob {
  const write = stated ?? 'table';
  const { idempotent = false } = origin.settings;
  if (write !== 'table' && write !== 'partition') {
    throw new UserError(
      `\`write: ${write}\` is for SQL files. Code takes \`table\`, or \`partition\` if it keeps other periods' rows.`,
      origin.placeOf('write'),
    );
  }
  if (write !== 'partition')
    refuseKeys(
      origin,
      ['partition_by'],
      "names the column that holds a step's period. Add `write: partition`, or take the key out.",
    );
  const declared = declaredUses(origin);
  const replaced = write === 'table' ? declared.filter((use) => isWrite(use) && !use.name.endsWith('*')) : [];
  if (replaced[0] && stated === undefined && !idempotent) {
    const message = `This is taken to replace ${replaced[0].name} whole, so running an older period leaves it stale.`;
    const advice = "Write `write: partition` if it keeps other periods' rows, or else `write: table`.";
    findings.note('assumed', `${message} ${advice}`, replaced[0].place());
  }
  return {
    ...newJob(origin, 'code', action),
    uses: [...declared, ...replaced.map(asReplacement)],
    repeatable: idempotent,
    usesTime: replaced.length > 0,
  };
}

export function codeJob(text: string, origin: FileOrigin, context: Context): ParsedJob {
  refuseKeys(
    origin,
    [...SELECT_KEYS.filter((key) => key !== 'write' && key !== 'partition_by'), 'reset', 'atomic'],
    'is for SQL files. Take the key out; `writes:` names the tables that code writes.',
  );
  const { queries, passed, isComplete, sent, scripts, isUnclear } = stepSqlOf(
    text,
    origin.placeOf().file,
    context.vars,
  );
  const circumstances = { ...circumstancesOf(context.calendar.period), isPart: true };
  const uses = scripts.flatMap((script) => usesOf(script, circumstances).uses);
  const declared = declaredUses(origin).filter(isWrite);
  const isSeen = isComplete && !uses.some(({ effect }) => effect === 'call') && !queries.some(runsDynamicSql);
  const adds = isSeen && declared.length > 0 && declared.every(({ name }) => keepsRows(name, uses));
  const { write = adds ? 'partition' : undefined, secrets = {}, parallel = DEFAULT_PARALLEL } = origin.settings;
  const job = stepJob(origin, write, context, (_, module) => ({
    kind: 'code',
    module,
    secrets,
    vars: Object.fromEntries(context.vars),
    pinned: isPinned(origin, context),
    parallel,
  }));
  // Add the writes by key that its SQL shows. Taking turns is not enough for those: their periods must come in order.
  // Any value may come from the period by way of the code.
  const changesOf = (table: Use): Use[] =>
    (write === 'partition' ? uses : beforeReplacement(uses, table.name)).flatMap(({ name, effect, change }) =>
      change?.outcome && effect !== 'replace' && mayBeSpeltAs(name, table.name)
        ? { ...table, change: { ...change, isTimed: true } }
        : [],
    );
  job.uses.unshift(...declared.flatMap(changesOf));
  job.uses.unshift(...declared.flatMap((one) => readsBack(scripts[0]!, one)));
  job.serial = isUnclear || uses.some(({ change }) => change?.needsTurn || change?.mayEmpty);
  job.queryUses = namedIn(passed, text);
  const start = stepClockOf(text, origin.file, (path) => {
    job.hasOtherFiles = true;
    // A path that can't be read is only a wrong guess at the file's name, or is the bundler's to report.
    return new Findings().attempt(() => textOf(context.files, path));
  });
  if (start !== undefined) job.codeClock = placesIn(origin.placeOf().file, text)({ start, end: start });
  return { ...job, queries, allQueries: sent?.every(showsItsTables) ? sent : undefined, code: { path: origin.file } };
}

export function containerJob(
  origin: Origin,
  _name: string,
  { image, write, command = [], env = {}, secrets = {} }: ContainerBlock,
  context: Context,
): ParsedJob {
  const texts = Object.fromEntries(Object.entries(env).map(([name, value]) => [name, String(value)]));
  return stepJob(origin, write, context, () => ({
    kind: 'container',
    image,
    command: command.map(String),
    env: texts,
    secrets,
  }));
}
