// Turns each action into its jobs. `order.ts` then gives them their order.
import { isSelect, leavesNothing } from '../../lib/compiler/jobs/sql-file.ts';
import type { Header } from '../../lib/compiler/schemas.ts';
import { isWrite } from '../../lib/sql/effects/effect.ts';
import { readScript, referencesOf, type Script } from '../../lib/sql/effects/script.ts';
import { checksOf } from './checks.ts';
import { columnFinder, type ColumnFinder } from './columns.ts';
import { JobNames } from './job-names.ts';
import { oneOrList, type Job, unlessEmpty } from './job.ts';
import { type Hooks, scriptOf } from './model-script.ts';
import {
  type Action,
  keepsRows,
  type Model,
  type Operation,
  type Original,
  type Seed,
  Unconvertible,
} from './original.ts';
import { needsIdempotent } from './repeats.ts';
import type { Branches } from './sql/branches.ts';
import { combinedQuery, queriesSideBySide } from './sql/queries.ts';
import { isNameOf, readingThis, withoutRunColumn } from './sql/reads.ts';
import { areSame, combinedStatements, textsOf } from './sql/statements.ts';
import { fullName, nameIn, shortName, type TableName } from './sql/table-name.ts';
import {
  block,
  codeOf,
  type Piece,
  piecesOf,
  selfContained,
  terminated,
  tidy,
  withoutSemicolon,
  wordsOf,
} from './sql/text.ts';
import { tableSettingsOf } from './table-settings.ts';

/** BigQuery's limits, in characters. */
const MAX_DESCRIPTION = { table: 16_384, column: 1024 };

const joined = (pieces: Piece[]): string => textsOf(pieces).join('\n');

const givesNoRows = (sql: string): boolean =>
  /\b(?:LIMIT 0|(?:WHERE|AND) (?:FALSE|1 = [02]|0 = 1))(?![\w.])/i.test(codeOf(sql));

function piecesIn({ first, later }: Branches<string[]>): Branches<Piece[]> {
  return { first: first.flatMap(piecesOf), later: later.flatMap(piecesOf) };
}

/**
 * Dataform sends a table's query at the end of its script, so the query's text may go on with more statements. These
 * become hooks.
 */
function withQueryAlone(model: Model): Model {
  const query = { ...model.query, first: withoutSemicolon(tidy(model.query.first)) };
  query.later = model.query.later === model.query.first ? query.first : withoutSemicolon(tidy(model.query.later));
  const [own, ...rest] = !keepsRows(model.strategy) && query.first.includes(';') ? piecesOf(query.first) : [];
  if (rest.length === 0 || own!.statement?.kind !== 'query') return { ...model, query };
  const after = [joined(rest), ...model.after.first];
  const alone = withoutSemicolon(own!.text);
  return { ...model, query: { first: alone, later: alone }, after: { first: after, later: after } };
}

/** Whether the later statements need what the earlier ones declare or set. */
function sharesScope(before: Script, after: string): boolean {
  const words = wordsOf(after);
  return before.steps.some(({ statement, temporary, target }) => {
    if (statement.kind === 'declare') return statement.names.some(({ name }) => words.has(name.toLowerCase()));
    return (
      statement.kind === 'set system' ||
      (temporary && words.has(target!.name.replace(/^_SESSION\./i, '').toLowerCase()))
    );
  });
}

/** Wraps SQL that ends in a SELECT, since noroshi would take such a file for a table's query. */
function asScript(sql: string): string {
  const script = readScript(sql);
  if (script.steps.length === 0) return `${sql || '-- There is nothing to run.'}\nBEGIN\nEND;`;
  return isSelect(script) ? block([terminated(sql)]) : sql;
}

class Converter {
  private readonly original: Original;
  private readonly names: JobNames;
  private findColumns: ColumnFinder | undefined;
  private inserted: string[] | undefined;

  constructor(original: Original) {
    this.original = original;
    this.names = new JobNames(original);
  }

  private addTodo({ table }: Action, reason: string): void {
    this.original.left.push({ name: shortName(table), reason });
  }

  private script(action: Action, name: string, sql: string, settings: Header = {}): Job {
    const { path, id, dataset } = this.names.place(action, name);
    this.names.take(id);
    return { id, path, action, settings: { dataset, ...settings }, sql, isScript: true, files: new Map() };
  }

  private described(action: Action, columns: Record<string, string>): Header {
    const cut = (text: string, limit: number, what: string): string => {
      const characters = text.length > limit ? Array.from(text.trim()) : [];
      if (characters.length <= limit) return text.trim();
      this.addTodo(action, `The description of ${what} is cut to BigQuery's ${limit} characters.`);
      return characters.slice(0, limit).join('');
    };
    const entries = Object.entries(columns).map(([name, text]) => [name, cut(text, MAX_DESCRIPTION.column, name)]);
    return {
      description: cut(action.description ?? '', MAX_DESCRIPTION.table, 'the table') || undefined,
      column_descriptions: unlessEmpty(Object.fromEntries(entries)),
    };
  }

  /** Whether an operation or a hook inserts into the table, which may go by the position of its columns. */
  private isInsertedInto(table: TableName): boolean {
    this.inserted ??= this.original.actions
      .flatMap((one) =>
        one.kind === 'operation' ? one.scripts : one.kind === 'model' ? [...one.before.later, ...one.after.later] : [],
      )
      .flatMap((sql) => referencesOf(readScript(sql)))
      .flatMap(({ name, effect }) => (effect === 'accumulate' ? name : []));
    return this.inserted.some((name) => isNameOf(table, name));
  }

  private fitsHeader(model: Model): boolean {
    const { strategy, table } = model;
    if (!this.names.ownsTableId(model)) return false;
    // A SELECT job takes an empty table for one that is not built yet, so it would repeat for ever a first build that
    // gives no rows.
    if (keepsRows(strategy) && givesNoRows(model.query.first) && !givesNoRows(model.query.later)) return false;
    if (strategy.write === 'append') return !this.isInsertedInto(table);
    if ('only' in strategy && strategy.only?.length) return false;
    if (strategy.write !== 'merge') return true;
    return !strategy.updates && !strategy.keeps && strategy.key.every((column) => !column.includes('.'));
  }

  /** The statements that can go before its SELECT. Undefined if its hooks need to share a script with the write. */
  private preambleOf({ strategy }: Model, { before, after }: Hooks): string | undefined {
    if (!areSame(after) || after.later.some(({ statement }) => !statement)) return undefined;
    const preamble = combinedStatements(before)?.join('\n');
    if (!preamble) return preamble;
    const script = readScript(preamble);
    if (strategy.write.endsWith('view') || script.errors.length > 0 || !script.steps.every(leavesNothing))
      return undefined;
    return after.later.length > 0 && sharesScope(script, joined(after.later)) ? undefined : `${preamble}\n\n`;
  }

  private select(model: Model, hooks: Hooks): Job | undefined {
    const { strategy, table, layout } = model;
    const settings = this.fitsHeader(model) ? tableSettingsOf(model) : undefined;
    const preamble = settings && this.preambleOf(model, hooks);
    if (preamble === undefined) return undefined;
    const query = model.query.either ?? combinedQuery(model.query) ?? queriesSideBySide(model.query);
    if (query === undefined) return undefined;
    const { path, id, dataset } = this.names.place(model, table.name);
    const name = nameIn(this.original.project, table);
    const header: Header = {
      ...(id === name ? { dataset } : { table: name }),
      write: strategy.write === 'table' && preamble === '' ? undefined : strategy.write,
      key: 'key' in strategy ? oneOrList(strategy.key) : undefined,
      replaces: 'replaces' in strategy ? strategy.replaces : undefined,
      idempotent: needsIdempotent(model, [], false) || undefined,
      full_refresh: model.isProtected && keepsRows(strategy) ? false : undefined,
      ...settings,
      ...this.described(model, layout.columnDescriptions),
    };
    const adopts =
      'key' in strategy
        ? { merge: header.key! }
        : strategy.write.endsWith('view')
          ? undefined
          : (strategy.write as 'table');
    this.names.take(shortName(table));
    return {
      id: shortName(table),
      path,
      action: model,
      settings: header,
      sql: preamble + query,
      files: new Map(),
      adopts,
    };
  }

  private modelScript(model: Model, hooks: Hooks): Job {
    const { table, strategy, layout } = model;
    const { description, column_descriptions: columns } = this.described(model, layout.columnDescriptions);
    const sql = scriptOf({ ...model, description }, hooks, () =>
      (this.findColumns ??= columnFinder(this.original))(model),
    );
    const job = this.script(model, table.name, sql, {
      idempotent: needsIdempotent(model, model.after.later, true) || undefined,
    });
    if (job.id === shortName(table)) job.settings.column_descriptions = columns;
    else if (keepsRows(strategy))
      throw new Unconvertible(
        `It needs a script of its own name, and ${shortName(table)} can't be a file's here. Convert it by hand, in another pipeline.`,
      );
    else if (columns) this.addTodo(model, 'The descriptions of its columns are left out. Set them with ALTER TABLE.');
    if (model.addsColumns && keepsRows(strategy))
      this.addTodo(
        model,
        'It became a script, which adds no new column to its table. When its query gains one, add that with ALTER TABLE.',
      );
    return { ...job, adopts: keepsRows(strategy) ? 'script' : strategy.write === 'table' ? 'table' : undefined };
  }

  private hookJobs(action: Action, statements: string): Job[] {
    return statements === '' ? [] : [this.script(action, `${action.table.name}_after`, asScript(statements))];
  }

  private model(written: Model): Job[] {
    const model = withQueryAlone(written);
    const hooks = { before: piecesIn(model.before), after: piecesIn(model.after) };
    const select = this.select(model, hooks);
    const jobs = select
      ? [select, ...this.hookJobs(written, joined(hooks.after.later))]
      : [this.modelScript(model, hooks)];
    return jobs.map((job) => ({ ...job, action: written }));
  }

  private operation(operation: Operation): Job[] {
    const { scripts, table, hasOutput } = operation;
    const sql = asScript(scripts.length > 1 ? scripts.map(selfContained).join('\n\n') : tidy(scripts[0] ?? ''));
    const isShown = (): boolean =>
      referencesOf(readScript(sql)).some((one) => isWrite(one) && one.kind === 'table' && isNameOf(table, one.name));
    const isWritten = hasOutput && isShown();
    const writes = hasOutput && !isWritten && wordsOf(sql).has('execute') ? fullName(table) : undefined;
    const job = this.script(operation, table.name, sql, { writes });
    const isOwn = (isWritten || writes !== undefined) && job.id === shortName(table);
    Object.assign(job.settings, this.described(operation, (isOwn && operation.columnDescriptions) || {}));
    return [job];
  }

  private seed(seed: Seed): Job[] {
    const { table, settings, after } = seed;
    const path = this.names.freePath('seeds', table.name, '.csv');
    const described = this.described(seed, settings.column_descriptions ?? {});
    this.names.take(shortName(table));
    const own: Job = {
      id: shortName(table),
      path,
      action: seed,
      settings: { file: `./${path}`, ...settings, ...described },
      sql: undefined,
      files: new Map(),
      adopts: 'table',
    };
    return [own, ...this.hookJobs(seed, after.join('\n'))];
  }

  jobsOf(action: Action): Job[] {
    try {
      if (action.kind === 'omitted') return [];
      return action.kind === 'model'
        ? this.model(action)
        : action.kind === 'seed'
          ? this.seed(action)
          : this.operation(action);
    } catch (error) {
      if (!(error instanceof Unconvertible)) throw error;
      this.addTodo(action, error.message);
      return [];
    }
  }

  /** The tools test a table after its hooks, so its tests go with those if they change its rows. */
  addTests([main, hook]: Job[], appended: TableName[]): void {
    const { action } = main!;
    const { table, tests } = action;
    if (tests.length === 0) return;
    const changesRows = (sql: string): boolean =>
      readScript(sql).steps.some(({ target }) => target && target.effect !== 'ensure' && isNameOf(table, target.name));
    const job = hook && changesRows(hook.sql!) ? hook : main!;
    const isScript = job.isScript === true;
    const isPartial = !isScript && action.kind === 'model' && keepsRows(action.strategy);
    const checks = checksOf(tests, ({ group, query }) => {
      const own =
        group.table === undefined
          ? {
              table: isScript && action.kind !== 'operation' ? nameIn(this.original.project, table) : undefined,
              rows: isPartial ? ('all' as const) : undefined,
            }
          : {};
      if (!query) return { ...group, ...own };
      const path = this.names.freePath('tests', query.name, '.sql');
      const sql = withoutRunColumn(tidy(query.sql), appended);
      job.files.set(path, `${group.table === undefined ? readingThis(sql, table) : sql}\n`);
      return { sql: [path], ...group, ...own };
    });
    Object.assign(job.settings, checks);
  }
}

/** In the order of the actions, with each hook's job after its table's. */
export function convert(original: Original): Job[] {
  const converter = new Converter(original);
  const byAction = original.actions.map((action) => converter.jobsOf(action)).filter((jobs) => jobs.length > 0);
  const all = byAction.flat();
  const appended = all.flatMap(({ settings, action }) => ((settings as Header).write === 'append' ? action.table : []));
  for (const jobs of byAction) converter.addTests(jobs, appended);
  for (const job of all) {
    job.sql &&= withoutRunColumn(job.sql, appended);
    job.settings.tags = unlessEmpty([
      ...new Set(job.action.tags.map((tag) => tag.trim().replace(/,|^\+|\+$/g, '_')).filter(Boolean)),
    ]);
  }
  if (appended.length > 0) {
    const names = appended.map(shortName).join(', ');
    original.notes.push(
      `\`write: append\` adds the column \`_run\` to ${names}. Where a job reads one with \`*\`, that leaves it out.`,
    );
  }
  return all;
}
